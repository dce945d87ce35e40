//! Sums that keep the digits of small terms beside a huge one.

use std::ops::{Add, Sub};

/// A running sum, with the rounding errors of its additions kept aside.
#[derive(Clone, Copy, Default)]
pub struct Total<T = f64> {
    pub sum: T,
    pub error: T,
}

impl<T: Copy + Add<Output = T> + Sub<Output = T>> Total<T> {
    #[inline(always)]
    pub fn add(&mut self, term: T) {
        let sum = self.sum + term;
        let added = sum - self.sum;
        self.error = self.error + ((self.sum - (sum - added)) + (term - added));
        self.sum = sum;
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.add(other.sum);
        self.error = self.error + other.error;
    }

    #[inline(always)]
    pub fn value(self) -> T {
        self.sum + self.error
    }
}
