//! The two reads of all rows that a batch of draws shares: one before its solves, and one after.

use taufit_linalg::kernels::{add_transposed_product, sum};
use taufit_linalg::simd::vectorised;
use taufit_linalg::{BLOCK_ROWS, Block, Strip};
use taufit_solver::band::verify::{Sides, Verify};
use taufit_solver::data::field::{HIGH, LOW};
use taufit_solver::data::pass::Pass;
use taufit_solver::data::residuals::{ZERO, residuals, weighty};
use taufit_solver::problem::Linear;

use super::band::Band;
use super::multipliers::{COST, Draw, Kind};
use super::scores::scores;
use super::wild::Wild;

/// What a run of blocks gives one draw: its part of the glob, and the multipliers of its band rows.
pub(super) type Share = (Linear, Vec<f64>);

/// The pass that lists, for each run of blocks, the share of each draw.
pub(super) struct Deal<'a> {
    pub kind: Kind,
    pub centre: &'a [f64],
    /// The rows that are on neither side make the band.
    pub sides: &'a [Sides],
    pub draws: &'a [Draw<'a>],
}

/// The whole share of the draw at `place`, from what [`Deal`] listed.
pub(super) fn joined(runs: &[Vec<Share>], place: usize) -> Share {
    let (mut glob, mut multipliers) = runs[0][place].clone();
    for (part, near) in runs[1..].iter().map(|run| &run[place]) {
        glob.add(part);
        multipliers.extend_from_slice(near);
    }
    (glob, multipliers)
}

impl Pass for Deal<'_> {
    type Summary = Vec<Vec<Share>>;

    fn cost(&self) -> usize {
        self.draws.len() * (self.centre.len() + COST)
    }

    fn start(&self, width: usize) -> Self::Summary {
        vec![vec![(Linear::zero(width), Vec::new()); self.draws.len()]]
    }

    fn visit(&self, runs: &mut Self::Summary, index: usize, block: &Block) {
        let Sides { above, below } = self.sides[index];
        let buffer = &mut [0; BLOCK_ROWS];
        let (mut highs, mut lows) = (Strip::default(), Strip::default());
        let wild = self.kind == Kind::Wild;
        for (field, side, duals) in [(HIGH, above, &mut highs), (LOW, below, &mut lows)] {
            for &row in if wild { above | below } else { side }.rows(buffer) {
                duals[usize::from(row)] = block.field(field)[usize::from(row)];
            }
        }
        let scores = match self.kind {
            Kind::Gradient => scores(block, &residuals(block, self.centre), |r| r >= 0.0),
            _ => Strip::default(),
        };
        let near = (weighty(block) & !(above | below)).rows(buffer);

        let (mut duals, mut sizes) = (Strip::default(), Strip::default());
        let given = [&highs, &lows, &scores];
        for (draw, (glob, multipliers)) in self.draws.iter().zip(&mut runs[0]) {
            draw.fill(index, &mut duals);
            multipliers.extend(near.iter().map(|&row| duals[usize::from(row)]));
            let out = [&mut duals, &mut sizes];
            match self.kind {
                Kind::Wild => {
                    convert(out, given, |m, high, low, _| if m > 0.0 { high } else { low })
                }
                Kind::Gradient => convert(out, given, |m, high, low, score| high + low - m * score),
                _ => convert(out, given, |m, high, low, _| m * (high + low)),
            }
            add_transposed_product(block, &duals, &mut glob.sum);
            glob.mass += sum(&sizes);
        }
    }

    fn merge(&self, runs: &mut Self::Summary, later: Self::Summary) {
        runs.extend(later);
    }
}

/// Replaces each multiplier by what its row adds to the glob, and notes the size of that.
#[inline(always)]
fn convert(
    [values, sizes]: [&mut Strip; 2],
    [highs, lows, scores]: [&Strip; 3],
    dual: impl Fn(f64, f64, f64, f64) -> f64,
) {
    vectorised(
        #[inline(always)]
        || {
            for row in 0..BLOCK_ROWS {
                values[row] = dual(values[row], highs[row], lows[row], scores[row]);
                sizes[row] = values[row].abs();
            }
        },
    );
}

/// The pass that says, for each draw's optimum on the band, whether a globbed row changed side.
pub(super) struct Check<'a> {
    pub band: &'a Band<'a>,
    pub wild: Option<&'a Wild<'a>>,
    pub optima: &'a [(&'a Draw<'a>, &'a [f64])],
}

impl Pass for Check<'_> {
    type Summary = Vec<bool>;

    fn cost(&self) -> usize {
        self.optima.len() * (2 * self.band.centre.len() + COST)
    }

    fn start(&self, _: usize) -> Vec<bool> {
        vec![false; self.optima.len()]
    }

    fn visit(&self, wrong: &mut Vec<bool>, index: usize, given: &Block) {
        let fixed = self.band.sides[index];
        let mut wild =
            self.wild.map(|wild| (wild.responses(given), given.clone(), Strip::default()));
        for (&(draw, coef), wrong) in self.optima.iter().zip(wrong).filter(|(_, wrong)| !**wrong) {
            let (mut block, mut sides) = (given, fixed);
            if let Some((responses, copy, multipliers)) = &mut wild {
                draw.fill(index, multipliers);
                responses.apply(multipliers, copy);
                let (drawn, far) = (Sides::from_signs(multipliers), fixed.above | fixed.below);
                (block, sides) =
                    (copy, Sides { above: drawn.above & far, below: drawn.below & far });
            }
            let verify = Verify { coef, sides: &[sides], zero: ZERO, limit: 0 };
            let mut verdict = verify.start(0);
            verify.visit(&mut verdict, 0, block);
            *wrong = verdict.wrong_count > 0;
        }
    }

    fn merge(&self, wrong: &mut Vec<bool>, later: Vec<bool>) {
        wrong.iter_mut().zip(later).for_each(|(wrong, later)| *wrong |= later);
    }
}
