//! An index with its sort key beside it, so that a comparison reads no other memory.

#[derive(Clone, Copy)]
pub struct Keyed {
    pub key: f64,
    pub index: u32,
}

impl Keyed {
    pub fn numbered(keys: impl Iterator<Item = f64>) -> Vec<Self> {
        keys.zip(0..).map(|(key, index)| Self { key, index }).collect()
    }
}
