//! A row while it is sorted, in as few bytes as its types allow.

pub(crate) trait Record: Copy + Send + Sync {
    /// Whether a response keeps every digit, so that it can be replaced by a mean.
    const EXACT: bool = true;
    const WEIGHTED: bool = false;

    fn new(x: f64, y: f64, weight: f64) -> Self;
    fn x(&self) -> f64;
    fn y(&self) -> f64;

    fn weight(&self) -> f64 {
        1.0
    }
}

/// For x and y that are single precision or boolean, with no weights.
#[derive(Clone, Copy)]
pub(crate) struct Narrow(f32, f32);

#[derive(Clone, Copy)]
pub(crate) struct Plain(f64, f64);

#[derive(Clone, Copy)]
pub(crate) struct Weighted(f64, f64, f64);

impl Record for Narrow {
    const EXACT: bool = false;

    fn new(x: f64, y: f64, _: f64) -> Self {
        Self(x as f32, y as f32)
    }

    fn x(&self) -> f64 {
        self.0.into()
    }

    fn y(&self) -> f64 {
        self.1.into()
    }
}

impl Record for Plain {
    fn new(x: f64, y: f64, _: f64) -> Self {
        Self(x, y)
    }

    fn x(&self) -> f64 {
        self.0
    }

    fn y(&self) -> f64 {
        self.1
    }
}

impl Record for Weighted {
    const WEIGHTED: bool = true;

    fn new(x: f64, y: f64, weight: f64) -> Self {
        Self(x, y, weight)
    }

    fn x(&self) -> f64 {
        self.0
    }

    fn y(&self) -> f64 {
        self.1
    }

    fn weight(&self) -> f64 {
        self.2
    }
}
