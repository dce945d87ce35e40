//! Turning the optimum of a band into the optimum of all the rows that it was cut from.

use taufit_linalg::kernels::product;
use taufit_linalg::select::quantile;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Strip};

use super::metric::Metric;
use super::screen::Split;
use super::tuning::{CONTESTS, MET};
use super::verify::{Contest, Verdict, Verify};
use crate::Result;
use crate::data::pass::{EachRow, Scan};
use crate::data::residuals::dithered;
use crate::data::rows::Rows;
use crate::problem::{Context, Failure, Linear, Outcome, Vertex};
pub use crate::tolerances::TRUSTED;
use crate::tolerances::ZERO;

/// Solves the band of `split` with `solve`, and promotes wrongly globbed rows into it until there
/// are none. It fails if the band is unbounded, more rows are wrong than it holds, or
/// `repairs` promotions were not enough. Tied rows that decide whether the optimum is unique are
/// promoted too.
///
/// `origin` is the centre and the metric of the screen, if `rows` hold no reach of their own.
pub fn repair(
    context: &mut Context<'_>,
    rows: &impl Scan,
    linear: &Linear,
    split: &mut Split,
    origin: Option<(&[f64], &Metric)>,
    repairs: usize,
    solve: impl FnMut(&mut Context<'_>, &mut Rows, &Linear) -> Result<Outcome>,
) -> Result<Outcome> {
    let runtime = context.runtime;
    let check = |split: &Split, coef: &[f64], rival: Option<&[f64]>| {
        let verify = Verify { coef, sides: &split.sides, zero: ZERO, limit: split.near.len() };
        rows.scan(&Contest { verify, rival }, runtime)
    };
    repair_by(context, check, linear, split, origin, repairs, solve)
}

/// As [`repair`], where `check` finds the globbed rows that are wrong at some coefficients.
pub(crate) fn repair_by(
    context: &mut Context<'_>,
    mut check: impl FnMut(&Split, &[f64], Option<&[f64]>) -> Result<Verdict>,
    linear: &Linear,
    split: &mut Split,
    origin: Option<(&[f64], &Metric)>,
    repairs: usize,
    mut solve: impl FnMut(&mut Context<'_>, &mut Rows, &Linear) -> Result<Outcome>,
) -> Result<Outcome> {
    let (mut round, mut contests) = (0, 0);
    while round <= repairs {
        let mut total = linear.clone();
        total.add(&split.glob);
        let mut vertex = match solve(context, &mut split.near, &total)? {
            Ok(vertex) => vertex,
            failure => return Ok(failure),
        };

        if let Some((centre, metric)) = origin.filter(|_| round + contests == 0) {
            // A fit that stayed this close to the centre needs no second look at the rows.
            let mut change = vertex.coef.clone();
            add_scaled(&mut change, -1.0, centre);
            let mut loss = split.loss;
            loss.add(vertex.loss - dot(&split.glob.sum, &change));
            if metric.distance(change) < TRUSTED * split.clearance {
                vertex.loss = loss.value();
                return Ok(Ok(vertex));
            }
        }

        let rival = context.rival.as_deref().filter(|_| contests < CONTESTS);
        let mut verdict = check(split, &vertex.coef, rival)?;
        if verdict.wrong_count > split.near.len() {
            break;
        } else if verdict.wrong_count > 0 {
            round += 1;
        } else if let Some(blockers) = verdict.blockers {
            (verdict, contests) = (*blockers, contests + 1);
        } else {
            vertex.loss = verdict.loss.value();
            verdict.exceptions.append(&mut vertex.exceptions);
            return Ok(Ok(Vertex { exceptions: verdict.exceptions, ..vertex }));
        }
        if let Some((_, metric)) = origin {
            metric.assign(&mut verdict.wrong, context.runtime)?;
        }
        split.promote(verdict);
    }
    Ok(Err(Failure::default()))
}

/// Widens a band that is unbounded along `ray`, by the first rows that this meets from `centre`.
/// They are usually those of one small group, which Newton steps place badly.
pub(crate) fn promote_along(
    context: &Context<'_>,
    rows: &Rows,
    split: &mut Split,
    centre: &[f64],
    ray: &[f64],
) -> Result<()> {
    let lengths = |block: &Block, out: &mut [f64]| {
        let mut rises = Strip::default();
        product(block, ray, &mut rises);
        dithered(block, centre, context.dither, out);
        out.iter_mut().zip(rises.iter()).for_each(|(out, rise)| *out /= rise);
    };
    let mut lengths = rows.scan(&EachRow(lengths), context.runtime)?;
    lengths.retain(|&length| length > 0.0 && length.is_finite());
    let (share, mut coef) = (MET * split.near.len() as f64 / lengths.len() as f64, centre.to_vec());
    add_scaled(&mut coef, 1.01 * quantile(&mut lengths, share), ray);
    let pass = Verify { coef: &coef, sides: &split.sides, zero: ZERO, limit: split.near.len() };
    let verdict = rows.scan(&pass, context.runtime)?;
    if verdict.wrong_count <= pass.limit {
        split.promote(verdict);
    }
    Ok(())
}
