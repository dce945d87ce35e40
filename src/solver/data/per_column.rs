//! A count that grows with the width of the problem, as many tuning constants do.

/// `each * columns + plus`.
#[derive(Clone, Copy)]
pub struct PerColumn {
    pub each: usize,
    pub plus: usize,
}

impl PerColumn {
    pub const fn at(self, columns: usize) -> usize {
        self.each * columns + self.plus
    }
}
