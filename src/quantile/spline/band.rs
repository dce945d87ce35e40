//! Approaching the optimum of many rows through problems an eighth of the size.
//!
//! A band keeps the rows nearest the curve and a sample of the others, widened to stand for them
//! all. The rest are globbed: the dual of each is shared between the kept rows on either side of it.
//! So the band has the true gradient at the current curve, and about the true curvature anywhere.

use taufit_linalg::hash::uniform;
use taufit_linalg::{Error, Result, Runtime};

use super::chain::Chain;
use super::problem::{Costs, Reader, Row, Vertex};

/// One row in this many is kept for being near the curve, and one in this many by chance.
const THINNING: usize = 16;
/// Nearness is judged among this many neighbours in x, so that it follows the local spread.
const NEIGHBOURS: usize = 256;
/// With fewer rows for each knot, pivots on all the rows are as quick.
const ROWS_PER_KNOT: usize = 200;
/// Rows on each side of a knot that are all kept, so that it can move by single rows.
const AROUND_KNOT: usize = 8;
/// Bands at most. They converge in two or three unless they are a poor model of the rows.
const ROUNDS: usize = 6;
/// A band has settled if it moved the curve across fewer rows than this share of its rarer side.
const SETTLED: f64 = 0.02;
/// The same, where no pivots on all the rows follow.
const NEARLY_SETTLED: f64 = 0.06;
/// The cost falls by this factor from stage to stage, which about triples the knots.
const STAGE_RATIO: f64 = 6.0;
/// Stages end at this share of the first cost, since a shape can keep the knots few at any cost.
const LEAST_STAGE: f64 = 1e-8;
/// A segment with this many times the mean number of rows is long.
const UNEVEN: usize = 50;
/// A solve from a line costs about as much as this many scans of the rows.
const COLD_SCANS: usize = 400;

/// How close to the optimum a descent must end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Optimal,
    /// Well within the sampling error.
    Near,
}

fn is_worth_a_band(rows: &[Row], vertex: &Vertex) -> bool {
    rows.len() >= ROWS_PER_KNOT * (vertex.knots.len() + 4)
}

/// Whether dense knots stand beside a long segment. On data without noise they would advance into it
/// a row at a time, each for a scan of it, while a start from a line halves its way there.
fn may_crawl(rows: &[Row], vertex: &Vertex) -> bool {
    let longest = vertex.pins.windows(2).map(|two| two[1] - two[0]).max().unwrap_or(0);
    !is_worth_a_band(rows, vertex)
        && longest > UNEVEN * rows.len() / vertex.knots.len()
        && longest.pow(2) > COLD_SCANS * rows.len()
}

/// A start for `costs`, through falling costs from `first`: a band cannot take on a great many new
/// knots at once.
pub(super) fn approach(
    rows: &[Row],
    costs: Costs,
    first: f64,
    runtime: Runtime<'_>,
) -> Result<Vertex> {
    let (mut vertex, mut cost) = (Vertex::line(rows, costs.rising), first);
    let floor = costs.up.min(costs.down).max(first * LEAST_STAGE);
    while cost > 2.0 * floor && is_worth_a_band(rows, &vertex) {
        let stage = Costs { up: costs.up.max(cost), down: costs.down.max(cost), ..costs };
        vertex = descend(rows, stage, &vertex, Goal::Near, runtime)?.vertex();
        cost /= STAGE_RATIO;
    }
    Ok(vertex)
}

/// Solves from `start`.
pub(super) fn descend<'a>(
    rows: &'a [Row],
    costs: Costs,
    start: &Vertex,
    goal: Goal,
    runtime: Runtime<'_>,
) -> Result<Chain<'a>> {
    let line = Vertex::line(rows, costs.rising);
    let mut chain = Chain::new(rows, costs, if may_crawl(rows, start) { &line } else { start })?;
    for round in 0..ROUNDS {
        let mut vertex = chain.vertex();
        if !is_worth_a_band(rows, &vertex) {
            break;
        }
        let (band, kept) = band(&chain, &vertex, round);
        vertex.pins.iter_mut().for_each(|pin| *pin = kept.partition_point(|row| row < pin));
        vertex = match descend(&band, costs, &vertex, Goal::Optimal, runtime) {
            Ok(solved) => solved.vertex(),
            Err(Error::Unproved(_)) => break,
            Err(error) => return Err(error),
        };
        vertex.pins.iter_mut().for_each(|pin| *pin = kept[*pin]);
        let before = std::mem::replace(&mut chain, Chain::new(rows, costs, &vertex)?).sides;
        let crossed = before.iter().zip(&chain.sides).filter(|(old, new)| old != new).count();
        let above = chain.sides.iter().filter(|&&side| side > 0).count();
        let share = crossed as f64 / above.min(rows.len() - above) as f64;
        match goal {
            Goal::Near if share < NEARLY_SETTLED => return Ok(chain),
            Goal::Optimal if share < SETTLED => break,
            _ => (),
        }
    }
    chain.solve(runtime)?;
    Ok(chain)
}

/// The band's rows, and their numbers among all the rows.
fn band(chain: &Chain<'_>, vertex: &Vertex, round: usize) -> (Vec<Row>, Vec<usize>) {
    let rows = chain.rows;
    let mut needed = vec![false; rows.len()];
    for knot in &vertex.knots {
        let at = rows.partition_point(|row| row.x < knot.x);
        needed[at.saturating_sub(AROUND_KNOT)..rows.len().min(at + AROUND_KNOT)].fill(true);
    }
    vertex.pins.iter().for_each(|&pin| needed[pin] = true);
    needed[rows.len() - 1] = true;

    let (mut band, mut kept) = (Vec::<Row>::new(), Vec::new());
    let (mut curve, mut distances, mut ranked) =
        (Reader { knots: &vertex.knots }, Vec::new(), Vec::new());
    // The sum of the duals since the last kept row, and their moment about it.
    let (mut load, mut moment, mut last_x) = (0.0, 0.0, rows[0].x);
    for (chunk, neighbours) in rows.chunks(NEIGHBOURS).enumerate() {
        distances.clear();
        distances
            .extend(neighbours.iter().map(|row| (row.y - curve.at(row.x).value).abs().to_bits()));
        ranked.clone_from(&distances);
        let near = *ranked.select_nth_unstable(neighbours.len() / THINNING).1;
        // At an extreme level, the few rows on one side are all that holds the curve that way.
        let sides = &chain.sides[chunk * NEIGHBOURS..][..neighbours.len()];
        let above = sides.iter().filter(|&&side| side > 0).count();
        let thinnings = [sides.len() - above, above]
            .map(|count| (2 * THINNING * count).div_ceil(NEIGHBOURS).clamp(1, THINNING) as f64);
        for (offset, (row, &distance)) in neighbours.iter().zip(&distances).enumerate() {
            let at = chunk * NEIGHBOURS + offset;
            let mut row = *row;
            if distance >= near && !needed[at] {
                let thinning = thinnings[usize::from(sides[offset] > 0)];
                if uniform((at + (round + 1) * rows.len()) as u64) * thinning >= 1.0 {
                    load += chain.duals[at];
                    moment += chain.duals[at] * (row.x - last_x);
                    continue;
                }
                let added = (row.high - row.low) * (thinning - 1.0);
                if sides[offset] > 0 {
                    row.low -= added;
                } else {
                    row.high += added;
                }
            }
            let share = if row.x > last_x { moment / (row.x - last_x) } else { 0.0 };
            band.last_mut().into_iter().for_each(|last| last.carry(load - share));
            row.carry(share);
            (load, moment, last_x) = (0.0, 0.0, row.x);
            band.push(row);
            kept.push(at);
        }
    }
    (band, kept)
}
