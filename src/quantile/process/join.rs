//! From the vertices of each range to the pieces of the process, in the caller's units.

use taufit_linalg::Runtime;

use super::range::{Range, Shared};
use super::{Process, RESOLUTION, Scores};
use crate::problem::field::ID;
use crate::rank::terms;
use crate::simplex::parametric::Position;
use crate::{Error, Result};

/// Coefficients within this share of each other are the same. Rows that are tied in decimal are
/// only nearly tied in binary, and planes through some of them differ by a few hundred roundings.
const SAME: f64 = 1024.0 * f64::EPSILON;

fn same(a: &[f64], b: &[f64], sizes: &[f64]) -> bool {
    let noise = SAME * terms(a, sizes);
    a.iter().zip(b).zip(sizes).all(|((a, b), size)| {
        (a - b).abs() <= SAME * a.abs() || a.abs().max(b.abs()) * size <= noise
    })
}

/// Logs the changes from the scores at `from` to the sides `above`.
fn bridge(shared: &Shared, from: Option<&Position>, above: &[bool], scores: &mut Scores) {
    let mut set = |row: usize| scores.set(row, f64::from(above[row]));
    let Some(from) = from else {
        return shared.rows.field(ID).into_iter().for_each(|id| set(id as usize));
    };
    from.basis.iter().for_each(|&(row, _)| set(row));
    (0..above.len()).filter(|&row| above[row] != from.above[row]).for_each(set);
}

/// Leaves out the vertices that last for no range of levels, or that repeat the one before.
pub(super) fn join(shared: &Shared, ranges: Vec<Range>, runtime: Runtime<'_>) -> Result<Process> {
    let (frame, sizes) = (&shared.survey.frame, &shared.survey.whitening.sizes);
    let vertices: usize = ranges.iter().map(|range| range.trace.tau.len()).sum();
    let (mut taus, mut losses, mut scores) = (Vec::new(), Vec::new(), Scores::default());
    let mut coefs = Vec::with_capacity(vertices * frame.width());
    let (mut previous, mut last) = (None, Vec::new());
    let count = ranges.len() as f64;
    for (index, Range { trace, loss, above, end }) in ranges.into_iter().enumerate() {
        runtime.check()?;
        bridge(shared, previous.as_ref(), &above, &mut scores);
        let logged = scores.rows.len() as u64;
        scores.rows.extend(trace.scores.rows);
        scores.values.extend(trace.scores.values);

        // The loss rises with the level at the rate of the weighted sum of residuals.
        let (mut value, first) = (loss.at(trace.tau[0]), &trace.coef[..sizes.len()]);
        for (vertex, &tau) in trace.tau.iter().enumerate() {
            let coef = &trace.coef[vertex * sizes.len()..][..sizes.len()];
            let span = trace.tau.get(vertex + 1).unwrap_or(&((index + 1) as f64 / count)) - tau;
            if span > RESOLUTION && (taus.is_empty() || !same(&last, coef, sizes)) {
                taus.push(if taus.is_empty() { 0.0 } else { tau });
                losses.push(value);
                coefs.extend(frame.coefficients(coef));
                scores.ends.push(logged + trace.scores.ends[vertex]);
                coef.clone_into(&mut last);
            }
            let moves = coef.iter().zip(first).zip(&shared.sums);
            let lift: f64 = moves.map(|((coef, first), sum)| (coef - first) * sum).sum();
            value += span * (loss.above + loss.below - lift);
        }
        previous = Some(end);
    }
    previous.iter().flat_map(|end| &end.basis).for_each(|&(row, score)| scores.set(row, score));
    scores.ends.push(scores.rows.len() as u64);
    taus.push(1.0);
    losses.push(shared.loss(&last, |_, _, _| ()).at(1.0));

    losses.iter_mut().for_each(|loss| *loss = frame.dual(frame.residual(*loss)));
    if !losses.iter().chain(&coefs).all(|value| value.is_finite()) {
        return Err(Error::Overflow);
    }
    let loss = losses.into_iter().map(|loss| loss.max(0.0) + 0.0).collect();
    Ok(Process { tau: taus, coef: coefs, loss, scores, aliased: frame.aliased() })
}
