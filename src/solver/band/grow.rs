//! Solving on a band that grows until it holds the optimum.

use taufit_linalg::Block;
use taufit_linalg::kernels::product;
use taufit_linalg::square::dot;

use super::metric::Metric;
use super::repair::repair;
use super::screen::Split;
use crate::data::field::{HIGH, LOW};
use crate::data::pass::{EachRow, Scan};
use crate::data::rows::Rows;
use crate::problem::{Context, Failure, Linear, Outcome};
use crate::tolerances::FALLING;
use crate::{Error, Result};

/// A band's size, and how it grows.
#[derive(Clone, Copy)]
pub struct Growing {
    /// Its share of the rows.
    pub share: f64,
    /// The factor on that share after a failure.
    pub growth: f64,
    /// From this share on, it is quicker to take all the rows.
    pub widest: f64,
    /// Rounds of promoting wrongly globbed rows before a band counts as failed.
    pub repairs: usize,
}

impl Growing {
    /// Cuts a band with `cut`, solves it with `solve` and repairs it, wider after each failure.
    ///
    /// The outcome is that of all the rows. `None` tells the caller to take them all. `origin` is
    /// as in [`repair`].
    pub fn solve(
        &mut self,
        context: &mut Context<'_>,
        rows: &Rows,
        linear: &Linear,
        origin: Option<(&[f64], &Metric)>,
        mut cut: impl FnMut(&Context<'_>, f64) -> Result<Split>,
        mut solve: impl FnMut(&mut Context<'_>, &mut Rows, &Linear) -> Result<Outcome>,
    ) -> Result<Option<Outcome>> {
        while self.share < self.widest {
            let split = &mut cut(context, self.share)?;
            match doubtful(repair(context, rows, linear, split, origin, self.repairs, &mut solve))?
            {
                Err(failure) if !is_endless(context, rows, linear, &failure)? => {
                    self.share *= self.growth
                }
                outcome => return Ok(Some(outcome)),
            }
        }
        Ok(None)
    }
}

/// Whether the objective of `rows` and any pinned rows falls for ever along the failure's ray.
pub fn is_endless(
    context: &Context<'_>,
    rows: &Rows,
    linear: &Linear,
    failure: &Failure,
) -> Result<bool> {
    let Some(ray) = &failure.ray else { return Ok(false) };
    let each_fall = EachRow(|block: &Block, out: &mut [f64]| {
        product(block, ray, out);
        let intervals = block.field(LOW).iter().zip(block.field(HIGH));
        for (rate, (low, high)) in out.iter_mut().zip(intervals) {
            *rate = (*rate * low).min(*rate * high);
        }
    });
    let mut falls = rows.scan(&each_fall, context.runtime)?;
    if let Some(pinned) = context.pinned {
        falls.extend(pinned.rows.scan(&each_fall, context.runtime)?);
    }
    falls.push(dot(&linear.sum, ray));
    Ok(falls.iter().sum::<f64>() > FALLING * falls.iter().map(|fall| fall.abs()).sum::<f64>())
}

/// Makes a solve that proved nothing a failure, for a caller that has more to try.
pub fn doubtful(outcome: Result<Outcome>) -> Result<Outcome> {
    match outcome {
        Err(Error::Unproved(_)) => Ok(Err(Failure::default())),
        outcome => outcome,
    }
}
