//! Pooling adjacent violators, with the caller's rule for ties.

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, Total};

use crate::observation::Observation;
use crate::sort::{Record, mean};

/// Distinct x between two checks for an interrupt: well under a millisecond.
const CHECK_EVERY: usize = 1 << 12;

/// The value of a pool, and the mean magnitude of its terms, which bounds its rounding error.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub value: f64,
    pub magnitude: f64,
}

/// Neighbouring rows that share a fitted value.
pub(super) struct Pool {
    pub rows: std::ops::Range<usize>,
    pub level: Level,
    /// Whether no violation went into it: it is one x, or a run of equal means that stays flat.
    pub flat: bool,
    weight: Total,
    sum: Total,
}

/// Pools the sorted `rows` for as long as any neighbours `violate`.
pub(super) fn pools<R: Record>(
    rows: &[R],
    violate: impl Fn(Level, Level) -> bool,
    runtime: Runtime<'_>,
) -> Result<Vec<Pool>> {
    let (mut pools, mut start) = (Vec::<Pool>::new(), 0);
    for (count, tied) in rows.chunk_by(|a, b| a.x() == b.x()).enumerate() {
        if count % CHECK_EVERY == 0 {
            runtime.check()?;
        }
        let Observation { y: value, weight } = match tied {
            [row] => Observation { y: row.y(), weight: row.weight() },
            _ => mean(tied),
        };
        let mut pool = Pool {
            rows: start..start + tied.len(),
            level: Level { value, magnitude: value.abs() },
            flat: true,
            weight: Total { sum: weight, error: 0.0 },
            sum: Total { sum: weight * value, error: 0.0 },
        };
        start = pool.rows.end;
        while let Some(left) = pools.pop_if(|left| violate(left.level, pool.level)) {
            pool.absorb(left);
            pool.flat = false;
        }
        // A later violator takes all of a flat run or none of it, so the run can be one entry.
        if let Some(left) = pools.pop_if(|left| pool.flat && left.flat && left.level.value == value)
        {
            pool.absorb(left);
        }
        if pools.len() == pools.capacity() {
            ensure_room((2 * pools.len() * size_of::<Pool>() / size_of::<f64>()) as f64)?;
        }
        pools.push(pool);
    }
    Ok(pools)
}

impl Pool {
    pub fn weight(&self) -> f64 {
        self.weight.value()
    }

    #[inline(always)]
    fn absorb(&mut self, left: Self) {
        let (a, b) = (left.level, self.level);
        self.rows.start = left.rows.start;
        self.weight.merge(left.weight);
        self.sum.merge(left.sum);
        let mean = self.sum.value() / self.weight();
        self.level = Level {
            // Rounding must not carry the mean outside its terms: equal values stay as they are.
            value: mean.max(a.value.min(b.value)).min(a.value.max(b.value)),
            magnitude: b.magnitude + (a.magnitude - b.magnitude) * (left.weight() / self.weight()),
        };
    }
}
