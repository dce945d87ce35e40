//! Interpolation in either direction along a non-decreasing broken line.

/// Where a value falls in a non-decreasing sequence: `share` of the way on from entry `before`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub before: usize,
    pub share: f64,
}

impl Place {
    /// `None` outside the range. Of several entries equal to `value`, the last is taken.
    pub fn find(sequence: &[f64], value: f64) -> Option<Self> {
        let before = sequence.partition_point(|&entry| entry <= value).checked_sub(1)?;
        let past = value - sequence[before];
        let share =
            if past == 0.0 { 0.0 } else { past / (sequence.get(before + 1)? - sequence[before]) };
        Some(Self { before, share })
    }

    /// As [`Place::find`], with values outside the range moved to its ends.
    pub fn nearest(sequence: &[f64], value: f64) -> Self {
        let end = if value < sequence[0] { 0 } else { sequence.len() - 1 };
        Self::find(sequence, value).unwrap_or(Self { before: end, share: 0.0 })
    }

    /// The value at this place in another non-decreasing sequence.
    pub fn of(self, sequence: &[f64]) -> f64 {
        let from = sequence[self.before];
        match sequence.get(self.before + 1) {
            Some(&to) if self.share > 0.0 => (from + (to - from) * self.share).min(to),
            _ => from,
        }
    }
}

pub(super) fn is_constant(monotone: &[f64]) -> bool {
    monotone.first() == monotone.last()
}

/// Makes lower and upper bounds on a non-decreasing curve non-decreasing, by tightening them.
pub(super) fn tighten(lower: &mut [f64], upper: &mut [f64]) {
    for i in 1..lower.len() {
        lower[i] = lower[i].max(lower[i - 1]);
    }
    for i in (1..upper.len()).rev() {
        upper[i - 1] = upper[i - 1].min(upper[i]);
    }
}
