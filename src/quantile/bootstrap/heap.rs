//! Draws whose optimum is the fit itself, as most are when a heap of rows lies on it.
//!
//! The fit is a draw's only optimum if the tied rows span X, and have duals strictly inside their
//! intervals that balance those of the other rows. Such duals are sought in the form
//! `low + (high - low) logistic(x'a)`. Newton's method finds `a` as in a logistic regression, and
//! its last step is taken along the tangent, where it balances the duals exactly.

use std::borrow::Cow;

use taufit_linalg::kernels::{add_gram, add_transposed_product, product, sum};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::dot;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Square, Strip, Triangle};
use taufit_solver::RowSource;
use taufit_solver::band::verify::Sides;
use taufit_solver::data::field::{self, HIGH, LOW};
use taufit_solver::data::pass::{Pass, Scan, triangle_cost};
use taufit_solver::data::residuals::{Judged, ZERO, judge, weighty};
use taufit_solver::data::rows::Rows;
use taufit_solver::data::whitening::Whitening;
use taufit_solver::problem::Linear;

use super::fitted::{Fitted, Sink, numbers};
use super::multipliers::{Draw, Kind, Scheme};
use super::passes::{Deal, joined};
use super::scores::scores;
use crate::{Error, Result};

/// With fewer tied rows than this for each column, few draws stay at the fit.
const LEAST_TIES: usize = 4;
/// The draws that are tried first, and the share of a batch that must stay for the next to be tried.
const FIRST_DRAWS: usize = 8;
const LEAST_STAYING: f64 = 0.25;
/// Newton steps for the fit itself, which end once no logit moves by `SETTLED`, and for a draw.
const FIT_STEPS: usize = 10;
const SETTLED: f64 = 0.1;
const DRAW_STEPS: usize = 3;
/// The last step may take a dual this share of the way to an end. The rest allows for rounding.
const INSIDE: f64 = 0.9;
/// A step is not trusted if it can magnify the rounding of the duals' sum more than this.
const MOST_MAGNIFIED: f64 = 1e9;

/// Gives `sink` the draws that are proved to stay at the fit, and returns the numbers of the others.
pub(super) fn draws(
    fitted: &Fitted<'_, impl RowSource>,
    scheme: &Scheme<'_>,
    count: usize,
    sink: &mut Sink<'_>,
    runtime: Runtime<'_>,
) -> Result<Vec<usize>> {
    let all = Vec::from_iter(0..count);
    // A wild draw moves the responses, and so the ties.
    let heap = if scheme.kind == Kind::Wild { None } else { Heap::new(fitted, runtime)? };
    let Some(heap) = heap else { return Ok(all) };
    let (mut rest, mut moved, mut size) = (&all[..], Vec::new(), FIRST_DRAWS);
    while let Some(numbers) = rest.split_off(..size.min(rest.len())).filter(|run| !run.is_empty()) {
        let draws = scheme.batch(numbers, fitted.data.view.tau, runtime)?;
        let before = moved.len();
        for (&number, stays) in
            numbers.iter().zip(heap.run(fitted, scheme.kind, &draws, runtime)?)
        {
            if stays { sink(number, Ok(fitted.centre)) } else { moved.push(number) }
        }
        if (moved.len() - before) as f64 > (1.0 - LEAST_STAYING) * numbers.len() as f64 {
            break;
        }
        size = scheme.batch_size(heap.count);
    }
    moved.extend(rest);
    Ok(moved)
}

/// The rows on the fit.
struct Heap<'a> {
    /// Whitened, in the caller's order.
    blocks: Vec<Block>,
    count: usize,
    whitening: &'a Whitening,
    /// The side of each of the other rows, block by block.
    sides: Vec<Sides>,
    /// How far up its interval each dual is, in a dual of the fit itself.
    heights: Vec<Strip>,
}

impl<'a> Heap<'a> {
    /// `None` if there is no heap, or if the fit is not firmly held by it.
    fn new(fitted: &'a Fitted<'_, impl RowSource>, runtime: Runtime<'_>) -> Result<Option<Self>> {
        let (centre, whitening) = (fitted.centre, &fitted.survey.whitening);
        let Tied { sides, count, glob } = fitted.data.scan(&Ties(centre), runtime)?;
        if count < LEAST_TIES * centre.len() {
            return Ok(None);
        }
        ensure_room(3.0 * numbers(count as f64, centre.len()))?;
        let mut rows = Rows::new(centre.len());
        for block in fitted.data.scan(&Between(&sides), runtime)?.iter().flat_map(|run| &run.blocks)
        {
            runtime.check()?;
            rows.extend(block, weighty(block).rows(&mut [0; BLOCK_ROWS]), None);
        }
        let mut blocks = whitening.rows(&rows, field::COUNT, runtime)?;
        let mut half = Strip::default();
        half.fill(0.5);
        for (block, given) in blocks.iter_mut().zip(&rows.blocks) {
            [LOW, HIGH]
                .iter()
                .for_each(|&end| block.field_mut(end).copy_from_slice(given.field(end)));
        }
        let mut heap = Self { heights: vec![half; blocks.len()], blocks, count, whitening, sides };
        for _ in 0..FIT_STEPS {
            let Some(moves) = heap.step(&heap.heights, &glob, None, runtime)? else { break };
            advance(&mut heap.heights, &moves);
            if moves.iter().all(|moves| moves.iter().all(|step| step.abs() < SETTLED)) {
                return Ok(Some(heap));
            }
        }
        Ok(None)
    }

    /// Whether each draw stays at the fit.
    fn run(
        &self,
        fitted: &Fitted<'_, impl RowSource>,
        kind: Kind,
        draws: &[Draw<'_>],
        runtime: Runtime<'_>,
    ) -> Result<Vec<bool>> {
        let deal = Deal { kind, centre: fitted.centre, sides: &self.sides, draws };
        let (runs, width) = (fitted.data.scan(&deal, runtime)?, fitted.centre.len());
        let visit = |(): &mut (), place: usize, stays: &mut bool| {
            let (glob, multipliers) = joined(&runs, place);
            let factors = (kind != Kind::Gradient).then_some(&multipliers[..]);
            *stays = self.stays(&glob, factors, runtime)?;
            Ok::<_, Error>(())
        };
        let (mut stays, cost) =
            (vec![false; draws.len()], self.count * (20 + triangle_cost(width)));
        runtime.fold(&mut stays, cost, || (), visit, |(), ()| ())?;
        Ok(stays)
    }

    /// Whether the heap can balance `glob`, with any `factors` on its weights.
    fn stays(&self, glob: &Linear, factors: Option<&[f64]>, runtime: Runtime<'_>) -> Result<bool> {
        let mut heights = Cow::Borrowed(&self.heights[..]);
        for _ in 0..DRAW_STEPS {
            let Some(moves) = self.step(&heights, glob, factors, runtime)? else { break };
            if heights.iter().zip(&moves).all(|(heights, moves)| stay_inside(heights, moves)) {
                return Ok(true);
            }
            advance(heights.to_mut(), &moves);
        }
        Ok(false)
    }

    /// The change in each row's logit under a Newton step. `None` if the rows hardly span X.
    fn step(
        &self,
        heights: &[Strip],
        glob: &Linear,
        factors: Option<&[f64]>,
        runtime: Runtime<'_>,
    ) -> Result<Option<Vec<Strip>>> {
        let (mut total, mut mass) =
            (self.whitening.transform.transposed_times(&glob.sum), glob.mass);
        let mut gram = Square::zeros(total.len());
        let [mut duals, mut slopes, mut scales] = <[Strip; 3]>::default();
        scales.fill(1.0);
        for (index, (block, heights)) in self.blocks.iter().zip(heights).enumerate() {
            runtime.check()?;
            if let Some(factors) = factors {
                scales[..block.len()]
                    .copy_from_slice(&factors[index * BLOCK_ROWS..][..block.len()]);
            }
            let ends = block.field(LOW).iter().zip(block.field(HIGH)).take(BLOCK_ROWS);
            vectorised(
                #[inline(always)]
                || {
                    for (row, (low, high)) in ends.enumerate() {
                        let (length, height) = (scales[row] * (high - low), heights[row]);
                        duals[row] = scales[row] * low + length * height;
                        slopes[row] = length * height * (1.0 - height);
                    }
                },
            );
            add_transposed_product(block, &duals, &mut total);
            add_gram(block, &slopes, &mut gram);
            mass += sum(block.field(HIGH)) - sum(block.field(LOW));
        }
        gram.mirror();
        let Some(root) = gram.cholesky() else { return Ok(None) };
        let inverse = Triangle::diagonal(&vec![1.0; total.len()]).divided_by(&root);
        let trace: f64 = (0..total.len()).map(|j| dot(inverse.column(j), inverse.column(j))).sum();
        root.solve_normal(&mut total);
        total.iter_mut().for_each(|entry| *entry = -*entry);
        let moves = self.blocks.iter().map(|block| {
            let mut moves = Strip::default();
            product(block, &total, &mut moves);
            moves
        });
        Ok((mass * trace * self.whitening.condition <= MOST_MAGNIFIED).then(|| moves.collect()))
    }
}

/// Whether each `height + height (1 - height) step` is well within (0, 1).
fn stay_inside(heights: &[f64], moves: &[f64]) -> bool {
    let rows = heights.iter().zip(moves);
    vectorised(
        #[inline(always)]
        || {
            rows.fold(true, |inside, (height, step)| {
                inside & (height * step < INSIDE) & ((height - 1.0) * step < INSIDE)
            })
        },
    )
}

/// Adds `moves` to the logits of `heights`.
fn advance(heights: &mut [Strip], moves: &[Strip]) {
    for (heights, moves) in heights.iter_mut().zip(moves) {
        for (height, step) in heights.iter_mut().zip(moves.iter()) {
            *height /= *height + (1.0 - *height) * (-step).exp();
        }
    }
}

/// The pass that finds the sides of the rows off a fit, and globs them.
struct Ties<'a>(&'a [f64]);

struct Tied {
    sides: Vec<Sides>,
    /// The number of rows on the fit.
    count: usize,
    glob: Linear,
}

impl Pass for Ties<'_> {
    type Summary = Tied;

    fn start(&self, width: usize) -> Tied {
        Tied { sides: Vec::new(), count: 0, glob: Linear::zero(width) }
    }

    fn visit(&self, tied: &mut Tied, _: usize, block: &Block) {
        let mut judged = Judged::default();
        judge(block, self.0, ZERO, &mut judged);
        let (Judged { positive, nonzero, residuals, .. }, weighty) = (judged, weighty(block));
        let off = weighty & nonzero;
        tied.sides.push(Sides { above: off & positive, below: off & !positive });
        tied.count += (weighty & !nonzero).count();
        let mut duals = scores(block, &residuals, |residual| residual > 0.0);
        for &row in (!off).rows(&mut [0; BLOCK_ROWS]) {
            duals[usize::from(row)] = 0.0;
        }
        add_transposed_product(block, &duals, &mut tied.glob.sum);
        tied.glob.mass += sum(block.field(HIGH)) - sum(block.field(LOW));
    }

    fn merge(&self, tied: &mut Tied, later: Tied) {
        tied.sides.extend(later.sides);
        tied.count += later.count;
        tied.glob.add(&later.glob);
    }
}

/// The pass that copies out the rows that are on neither side, for each run of blocks.
struct Between<'a>(&'a [Sides]);

impl Pass for Between<'_> {
    type Summary = Vec<Rows>;

    fn start(&self, width: usize) -> Vec<Rows> {
        vec![Rows::new(width)]
    }

    fn visit(&self, runs: &mut Vec<Rows>, index: usize, block: &Block) {
        let Sides { above, below } = self.0[index];
        runs[0].extend(block, (weighty(block) & !(above | below)).rows(&mut [0; BLOCK_ROWS]), None);
    }

    fn merge(&self, runs: &mut Vec<Rows>, later: Vec<Rows>) {
        runs.extend(later);
    }
}
