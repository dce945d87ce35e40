//! The rows of each group, from a code for each row.

use crate::{Result, require};

/// The number of groups, after checking `codes` as for [`Groups::new`].
pub fn count(codes: &[i64]) -> Result<usize> {
    let valid = codes.iter().all(|&code| (0..codes.len() as i64).contains(&code));
    require(valid, || "a group's code must be at least 0 and below the number of rows".into())?;
    Ok(codes.iter().max().map_or(0, |&code| code as usize + 1))
}

pub struct Groups {
    /// The rows by group, and in their own order within a group.
    rows: Vec<usize>,
    ends: Vec<usize>,
}

impl Groups {
    /// `codes` number the groups from 0, and none exceeds the number of rows.
    pub fn new(codes: &[i64]) -> Result<Self> {
        let mut ends = vec![0; count(codes)?];
        codes.iter().for_each(|&code| ends[code as usize] += 1);
        ends.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total));
        let mut rows = vec![0; codes.len()];
        for (row, &code) in codes.iter().enumerate() {
            let place = &mut ends[code as usize];
            rows[*place] = row;
            *place += 1;
        }
        Ok(Self { rows, ends })
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        let start = |group: usize| if group == 0 { 0 } else { self.ends[group - 1] };
        (0..self.ends.len()).map(move |group| &self.rows[start(group)..self.ends[group]])
    }
}
