//! The regression rank scores, kept as a log of changes: a few for each breakpoint.

use taufit_linalg::{Runtime, require};

use crate::Result;

/// The scores at breakpoint `j` are those left by the first `ends[j]` assignments.
#[derive(Default)]
pub struct Scores {
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
    pub ends: Vec<u64>,
}

impl Scores {
    pub(super) fn set(&mut self, row: usize, score: f64) {
        self.rows.push(row as u32);
        self.values.push(score.clamp(0.0, 1.0));
    }
}

/// Fills `out` (levels by rows) from the fields of [`Scores`] and the `breakpoints` they go with.
///
/// Scores are linear between breakpoints. A row of no weight is never assigned, and gets `1 - tau`.
pub fn rank_scores(
    breakpoints: &[f64],
    (rows, values, ends): (&[u32], &[f64], &[u64]),
    levels: &[f64],
    out: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let count = out.len() / levels.len().max(1);
    let valid = count > 0
        && breakpoints.len() > 1
        && ends.len() == breakpoints.len()
        && ends.is_sorted()
        && ends.last() <= Some(&(rows.len().min(values.len()) as u64))
        && rows.iter().all(|&row| (row as usize) < count);
    require(valid, || "the rank scores do not match the breakpoints".into())?;

    let mut wanted: Vec<(f64, &mut [f64])> =
        levels.iter().copied().zip(out.chunks_exact_mut(count)).collect();
    wanted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut scores, mut replayed) = (vec![f64::NAN; count], 0);
    for (tau, out) in wanted {
        runtime.check()?;
        let piece = breakpoints[1..breakpoints.len() - 1].partition_point(|&start| start <= tau);
        let (start, end) = (ends[piece] as usize, ends[piece + 1] as usize);
        (replayed..start).for_each(|at| scores[rows[at] as usize] = values[at]);
        replayed = replayed.max(start);
        for (out, &score) in out.iter_mut().zip(&scores) {
            *out = if score.is_nan() { 1.0 - tau } else { score };
        }
        let share = (tau - breakpoints[piece]) / (breakpoints[piece + 1] - breakpoints[piece]);
        for (&row, value) in rows[start..end].iter().zip(&values[start..end]) {
            let from = scores[row as usize];
            out[row as usize] = from + share * (value - from);
        }
    }
    Ok(())
}
