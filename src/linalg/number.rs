//! The types of number that are read without a copy. `values.rs` lists them.

pub trait Number: Copy + 'static {
    fn to_f64(self) -> f64;
}
