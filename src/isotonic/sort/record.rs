//! A row while it is sorted, in as few bytes as its types allow.

pub(crate) trait Record: Copy + Default + Send + Sync {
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

macro_rules! unweighted {
    ($name:ident, $float:ty) => {
        #[derive(Clone, Copy, Default)]
        pub(crate) struct $name {
            x: $float,
            y: $float,
        }

        impl Record for $name {
            const EXACT: bool = <$float>::MANTISSA_DIGITS == f64::MANTISSA_DIGITS;

            fn new(x: f64, y: f64, _: f64) -> Self {
                Self { x: x as $float, y: y as $float }
            }

            fn x(&self) -> f64 {
                self.x.into()
            }

            fn y(&self) -> f64 {
                self.y.into()
            }
        }
    };
}
unweighted!(Plain, f64);
// For x and y that are single precision or boolean.
unweighted!(Narrow, f32);

#[derive(Clone, Copy, Default)]
pub(crate) struct Weighted {
    x: f64,
    y: f64,
    weight: f64,
}

impl Record for Weighted {
    const WEIGHTED: bool = true;

    fn new(x: f64, y: f64, weight: f64) -> Self {
        Self { x, y, weight }
    }

    fn x(&self) -> f64 {
        self.x
    }

    fn y(&self) -> f64 {
        self.y
    }

    fn weight(&self) -> f64 {
        self.weight
    }
}
