//! The pass that checks each row's true residual against the side that its dual is on.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Strip, Total};

use crate::pass::Pass;
use crate::problem::field::{HIGH, ID, LOW};
use crate::residuals::{Judged, judge};
use crate::rows::Rows;
use crate::source::wire::TotalForm;

/// The rows of a block whose residual must not be negative, and those where it must not be positive.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sides {
    pub above: Mask,
    pub below: Mask,
}

impl Sides {
    pub fn from_signs(signs: &[f64]) -> Self {
        sides_of(signs)
    }
}

#[with_simd(sides_of = arch())]
#[inline(always)]
fn sides_of_with<S: Simd>(simd: S, signs: &[f64]) -> Sides {
    let mut sides = Sides::default();
    for at in simd.steps(signs.len()) {
        sides.above.insert(at, simd.load(signs, at).above(simd.splat(0.0)).bits());
        sides.below.insert(at, simd.splat(0.0).above(simd.load(signs, at)).bits());
    }
    sides
}

pub(crate) struct Verify<'a> {
    pub coef: &'a [f64],
    pub sides: &'a [Sides],
    /// As [`crate::residuals::ZERO`].
    pub zero: f64,
    /// Wrong rows are copied out only while there are no more than this.
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Verdict {
    #[serde(with = "TotalForm")]
    pub loss: Total,
    /// As in [`crate::problem::Vertex`].
    pub exceptions: Vec<usize>,
    pub wrong_count: usize,
    /// The rows on the wrong side; where they are, by block; and what they added to the glob.
    pub wrong: Rows,
    #[serde(skip)]
    pub places: Vec<(usize, Mask)>,
    pub wrong_sum: Vec<f64>,
}

impl Verify<'_> {
    /// Takes in a block that has been judged.
    pub fn record(&self, verdict: &mut Verdict, index: usize, block: &Block, judged: &Judged) {
        verdict.loss.merge(judged.loss);
        let Sides { above, below } = self.sides[index];
        let opposed = above & !judged.positive | below & judged.positive;
        if opposed.is_empty() {
            return;
        }
        let buffer = &mut [0; BLOCK_ROWS];
        let tied = (opposed & !judged.nonzero & !(above & below)).rows(buffer);
        verdict
            .exceptions
            .extend(tied.iter().map(|&row| block.field(ID)[usize::from(row)] as usize));

        let wrong = opposed & judged.nonzero;
        let rows = wrong.rows(buffer);
        verdict.wrong_count += rows.len();
        if !rows.is_empty() && verdict.wrong_count <= self.limit {
            let mut duals = Strip::default();
            for row in rows.iter().map(|&row| usize::from(row)) {
                duals[row] = block.field(if above.contains(row) { HIGH } else { LOW })[row];
            }
            add_transposed_product(block, &duals, &mut verdict.wrong_sum);
            verdict.wrong.extend(block, rows, None);
            verdict.places.push((index, wrong));
        }
    }
}

impl Pass for Verify<'_> {
    type Summary = Verdict;

    fn start(&self, width: usize) -> Verdict {
        let (wrong, wrong_sum) = (Rows::new(width), vec![0.0; width]);
        Verdict {
            loss: Total::default(),
            exceptions: Vec::new(),
            wrong_count: 0,
            wrong,
            places: Vec::new(),
            wrong_sum,
        }
    }

    fn visit(&self, verdict: &mut Verdict, index: usize, block: &Block) {
        let mut judged = Judged::default();
        judge(block, self.coef, self.zero, &mut judged);
        self.record(verdict, index, block, &judged);
    }

    fn merge(&self, verdict: &mut Verdict, later: Verdict) {
        verdict.loss.merge(later.loss);
        verdict.exceptions.extend(later.exceptions);
        verdict.wrong_count += later.wrong_count;
        if verdict.wrong_count <= self.limit {
            verdict.wrong.append(later.wrong);
            verdict.places.extend(later.places);
            add_scaled(&mut verdict.wrong_sum, 1.0, &later.wrong_sum);
        }
    }
}
