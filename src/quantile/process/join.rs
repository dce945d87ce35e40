//! From the vertices of each range to the pieces of the process, in the caller's units.

use taufit_linalg::{BLOCK_ROWS, Runtime};
use taufit_solver::data::collinearity::terms;
use taufit_solver::data::field::{ID, RESPONSE};
use taufit_solver::data::rows::Rows;
use taufit_solver::simplex::parametric::Position;
use taufit_solver::tolerances::NOISE;

use super::range::{Range, Shared};
use super::scores::Scores;
use super::solution::Process;
use crate::tolerances::{ALIKE, RESOLUTION};
use crate::{Error, Result};

/// Whether two sets of coefficients differ by no more than noise.
fn same(a: &[f64], b: &[f64], sizes: &[f64]) -> bool {
    let noise = NOISE * terms(a, sizes);
    a.iter().zip(b).zip(sizes).all(|((a, b), size)| {
        (a - b).abs() <= NOISE * a.abs() || a.abs().max(b.abs()) * size <= noise
    })
}

/// Whether the planes `a` and `b` are one but for rounding at each of the caller's rows `ids`. A
/// coefficient that is noise beside the others can be all there is to a row with small terms.
///
/// `places` has each of the caller's rows' place in `rows`, which need not keep their order.
fn alike((rows, places): (&Rows, &[usize]), ids: &[u32], a: &[f64], b: &[f64]) -> bool {
    ids.iter().map(|&id| places[id as usize]).all(|place| {
        let (block, row) = (&rows.blocks[place / BLOCK_ROWS], place % BLOCK_ROWS);
        let (mut gap, mut size) = (0.0, block.field(RESPONSE)[row].abs());
        for (x, (a, b)) in block.row(row).zip(a.iter().zip(b)) {
            (gap, size) = (gap + x * (a - b), size + (x * a).abs());
        }
        f64::abs(gap) <= ALIKE * size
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
    let (mut previous, mut last, mut checked) = (None, Vec::new(), 0);
    let (count, mut places) = (ranges.len() as f64, vec![0; shared.count]);
    for (place, id) in shared.rows.field(ID).into_iter().enumerate() {
        places[id as usize] = place;
    }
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
            // The last piece can stand for this vertex if it suits each row whose score has changed.
            let own = (logged + trace.scores.ends[vertex]) as usize - sizes.len();
            let end = trace
                .scores
                .ends
                .get(vertex + 1)
                .map_or(scores.rows.len(), |end| (logged + end) as usize);
            let repeats = || {
                same(&last, coef, sizes)
                    && alike((&shared.rows, &places), &scores.rows[checked..end], &last, coef)
            };
            if span > RESOLUTION && (taus.is_empty() || !repeats()) {
                taus.push(if taus.is_empty() { 0.0 } else { tau });
                losses.push(value);
                coefs.extend(frame.coefficients(coef));
                scores.ends.push(logged + trace.scores.ends[vertex]);
                coef.clone_into(&mut last);
            }
            if span > RESOLUTION {
                checked = own;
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
