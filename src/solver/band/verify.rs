//! The pass that checks each row's true residual against the side that its dual is on.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{add_transposed_product, product};
use taufit_linalg::simd::{Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Strip, Total};

use super::tuning::BLOCKERS;
use crate::data::field::{HIGH, ID, LOW};
use crate::data::pass::Pass;
use crate::data::residuals::{Judged, judge};
use crate::data::rows::Rows;
use crate::data::wire::TotalForm;
use crate::tolerances::RIVAL_MOVES;

/// The rows of a block whose residual must not be negative, and those where it must not be positive.
#[derive(Clone, Copy, Default)]
pub struct Sides {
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

pub struct Verify<'a> {
    pub coef: &'a [f64],
    pub sides: &'a [Sides],
    /// As [`crate::data::residuals::ZERO`].
    pub zero: f64,
    /// Wrong rows are copied out only while there are no more than this.
    pub limit: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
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
    /// Some tied rows that a step towards the rival would put on the wrong side.
    pub blockers: Option<Box<Verdict>>,
}

impl Verdict {
    fn new(width: usize) -> Self {
        Self {
            loss: Total::default(),
            exceptions: Vec::new(),
            wrong_count: 0,
            wrong: Rows::new(width),
            places: Vec::new(),
            wrong_sum: vec![0.0; width],
            blockers: None,
        }
    }

    /// Copies out the `wrong` rows of a block, of which those in `above` were globbed above.
    fn copy(&mut self, index: usize, block: &Block, wrong: Mask, above: Mask) {
        let (mut duals, buffer) = (Strip::default(), &mut [0; BLOCK_ROWS]);
        let rows = wrong.rows(buffer);
        for row in rows.iter().map(|&row| usize::from(row)) {
            duals[row] = block.field(if above.contains(row) { HIGH } else { LOW })[row];
        }
        add_transposed_product(block, &duals, &mut self.wrong_sum);
        self.wrong.extend(block, rows, None);
        self.places.push((index, wrong));
    }

    fn append_copies(&mut self, later: Verdict) {
        self.wrong.append(later.wrong);
        self.places.extend(later.places);
        add_scaled(&mut self.wrong_sum, 1.0, &later.wrong_sum);
    }

    fn wants_blockers(&self) -> bool {
        self.blockers.as_ref().is_none_or(|blockers| blockers.wrong.len() < BLOCKERS)
    }
}

/// [`Verify`], which also looks for tied rows that bar the way to another optimum of the band.
pub(crate) struct Contest<'a> {
    pub verify: Verify<'a>,
    /// As in [`crate::problem::Context`].
    pub rival: Option<&'a [f64]>,
}

impl Contest<'_> {
    /// Takes in a block that has been judged.
    pub fn record(&self, verdict: &mut Verdict, index: usize, block: &Block, judged: &Judged) {
        self.verify.record(verdict, index, block, judged);
        let Sides { above, below } = self.verify.sides[index];
        let tied = (above | below) & !judged.nonzero;
        let Some(rival) = self.rival.filter(|_| !tied.is_empty() && verdict.wants_blockers())
        else {
            return;
        };
        let (mut rises, mut blocking) = (Strip::default(), Mask::default());
        product(block, rival, &mut rises);
        for row in tied.rows(&mut [0; BLOCK_ROWS]).iter().map(|&row| usize::from(row)) {
            let closing = if above.contains(row) { rises[row] } else { -rises[row] };
            blocking.insert(row, (closing > RIVAL_MOVES).into());
        }
        if !blocking.is_empty() {
            let blockers = verdict.blockers.get_or_insert_with(|| Verdict::new(rival.len()).into());
            blockers.copy(index, block, blocking, above);
        }
    }
}

impl Pass for Contest<'_> {
    type Summary = Verdict;

    fn start(&self, width: usize) -> Verdict {
        Verdict::new(width)
    }

    fn visit(&self, verdict: &mut Verdict, index: usize, block: &Block) {
        let mut judged = Judged::default();
        judge(block, self.verify.coef, self.verify.zero, &mut judged);
        self.record(verdict, index, block, &judged);
    }

    fn merge(&self, verdict: &mut Verdict, later: Verdict) {
        self.verify.merge(verdict, later);
    }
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
        verdict.wrong_count += wrong.count();
        if !wrong.is_empty() && verdict.wrong_count <= self.limit {
            verdict.copy(index, block, wrong, above);
        }
    }
}

impl Pass for Verify<'_> {
    type Summary = Verdict;

    fn start(&self, width: usize) -> Verdict {
        Verdict::new(width)
    }

    fn visit(&self, verdict: &mut Verdict, index: usize, block: &Block) {
        let mut judged = Judged::default();
        judge(block, self.coef, self.zero, &mut judged);
        self.record(verdict, index, block, &judged);
    }

    fn merge(&self, verdict: &mut Verdict, mut later: Verdict) {
        verdict.loss.merge(later.loss);
        verdict.exceptions.append(&mut later.exceptions);
        if let Some(more) = later.blockers.take().filter(|_| verdict.wants_blockers()) {
            match &mut verdict.blockers {
                Some(blockers) => blockers.append_copies(*more),
                None => verdict.blockers = Some(more),
            }
        }
        verdict.wrong_count += later.wrong_count;
        if verdict.wrong_count <= self.limit {
            verdict.append_copies(later);
        }
    }
}
