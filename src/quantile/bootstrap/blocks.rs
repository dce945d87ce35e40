//! The circular blocks of one draw, and how many of them hold each unit.

use rand::Rng;

/// Ranges of units. A block that runs past the last unit goes on at the first, as a second range.
#[derive(Default)]
pub(super) struct Blocks {
    /// The first unit of each range, and the unit after its last. Each list is sorted by itself.
    starts: Vec<usize>,
    ends: Vec<usize>,
}

impl Blocks {
    /// Blocks of `length` at uniform places. The last is cut short, so that they hold `units` in all.
    pub fn draw(units: usize, length: usize, rng: &mut impl Rng) -> Self {
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for filled in (0..units).step_by(length) {
            let start = rng.random_range(0..units as u64) as usize;
            let end = start + length.min(units - filled);
            starts.push(start);
            ends.push(end);
            if end > units {
                starts.push(0);
                ends.push(end - units);
            }
        }
        starts.sort_unstable();
        ends.sort_unstable();
        Self { starts, ends }
    }

    /// Fills in the counts of the units from `first` on: the ranges begun, less those ended.
    pub fn count(&self, first: usize, out: &mut [f64]) {
        let after = first + out.len();
        let mut open = 0.0;
        out.fill(0.0);
        for (places, change) in [(&self.starts, 1.0), (&self.ends, -1.0)] {
            let earlier = places.partition_point(|&place| place < first);
            open += change * earlier as f64;
            for &place in places[earlier..].iter().take_while(|&&place| place < after) {
                out[place - first] += change;
            }
        }
        for count in out {
            open += *count;
            *count = open;
        }
    }
}
