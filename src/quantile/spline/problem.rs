//! The spline's linear programme, and a vertex of it.

/// A row, whose dual lies between `low` and `high`.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub x: f64,
    pub y: f64,
    pub low: f64,
    pub high: f64,
}

impl Row {
    /// Takes on the dual of globbed rows.
    pub fn carry(&mut self, load: f64) {
        (self.low, self.high) = (self.low + load, self.high + load);
    }

    /// The dual on a side of the curve: 1 above, -1 below. A pin, on side 0, gets nothing.
    #[inline(always)]
    pub fn dual(&self, side: i8) -> f64 {
        // A table, since a branch here is mispredicted on every other row.
        const SHARES: [[f64; 2]; 4] = [[0.0, 0.0], [0.0, 1.0], [0.0, 0.0], [1.0, 0.0]];
        let [low, high] = SHARES[(side & 3) as usize];
        self.low * low + self.high * high
    }
}

/// The cost of a unit change of slope, infinite where the shape forbids it.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub up: f64,
    pub down: f64,
    /// No slope may be negative.
    pub rising: bool,
}

impl Costs {
    /// The dual of a bend: 1 is upward, -1 downward, and 0 an end of the curve.
    pub fn moment(&self, side: i8) -> f64 {
        [-self.down, 0.0, self.up][(side + 1) as usize]
    }
}

#[derive(Clone, Copy)]
pub(super) struct Knot {
    pub x: f64,
    pub value: f64,
    /// Which way the curve bends here; see [`Costs::moment`].
    pub side: i8,
    /// The segment to the right is held at slope zero.
    pub flat: bool,
}

/// The knots in use and the rows interpolated, both in order. Pins and flats number as the knots.
#[derive(Clone)]
pub(super) struct Vertex {
    pub knots: Vec<Knot>,
    pub pins: Vec<usize>,
}

impl Vertex {
    /// A line that has every shape. `rows` are sorted by x, here and everywhere.
    pub fn line(rows: &[Row], rising: bool) -> Self {
        let last = rows.len() - 1;
        let knot = |row: usize, flat| Knot { x: rows[row].x, value: 0.0, side: 0, flat };
        if rows[0].x == rows[last].x {
            return Self { knots: vec![knot(0, false)], pins: vec![0] };
        }
        let pins = if rising { vec![last / 2] } else { vec![0, last] };
        Self { knots: vec![knot(0, rising), knot(last, false)], pins }
    }
}

/// Reads the curve through some knots at points that never decrease, all within their range.
pub(super) struct Reader<'a> {
    pub knots: &'a [Knot],
}

/// A value of the curve, and the size of the terms that make it.
pub(super) struct Reading {
    pub value: f64,
    pub size: f64,
}

impl Reader<'_> {
    #[inline(always)]
    pub fn at(&mut self, x: f64) -> Reading {
        while self.knots.len() > 1 && self.knots[1].x <= x {
            self.knots = &self.knots[1..];
        }
        match self.knots {
            [a, b, ..] if x > a.x => Reading {
                value: a.value + (b.value - a.value) * ((x - a.x) / (b.x - a.x)),
                size: a.value.abs() + b.value.abs(),
            },
            knots => Reading { value: knots[0].value, size: knots[0].value.abs() },
        }
    }
}

/// How far the chord from `a` to `c` passes above `b`, and the size of the terms that make that.
pub(super) fn sag(a: &Knot, b: &Knot, c: &Knot) -> (f64, f64) {
    let (left, right) = ((c.x - b.x) / (c.x - a.x), (b.x - a.x) / (c.x - a.x));
    let sag = (a.value - b.value) * left + (c.value - b.value) * right;
    (sag, a.value.abs() * left + b.value.abs() + c.value.abs() * right)
}

pub(super) fn check_loss(residual: f64, tau: f64) -> f64 {
    (tau * residual).max((tau - 1.0) * residual)
}

/// The sign that the slopes must have, and that of their changes. Zero leaves either free.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub monotone: i8,
    pub curvature: i8,
}

impl Shape {
    pub(super) fn costs(self, cost: f64) -> Costs {
        let unless = |forbidden| if forbidden { f64::INFINITY } else { cost };
        Costs {
            up: unless(self.curvature < 0),
            down: unless(self.curvature > 0),
            rising: self.monotone != 0,
        }
    }
}
