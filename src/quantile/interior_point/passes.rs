//! The three fused passes of an iteration.
//!
//! With `q = 1 / (over / to_high + under / from_low)`, a Newton step solves
//!
//! ```text
//! Z'QZ db = Z'(Q e + d) + c,      dd = Q (e - Z db),
//! ```
//!
//! where `e = r` for the predictor, and the corrector adds terms for `mu` and for the products
//! that the predictor left out. The rows that pad a block are zero, so they take part harmlessly.

use taufit_linalg::kernels::{add_gram, add_transposed_product, product};
use taufit_linalg::simd::{Lanes, Simd, SimdExt, arch, with_simd};
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Square, Strip};

use crate::problem::field;

/// A block's fields: `from_low`, `to_high`, `over`, `under`, `q`, the changes in the dual, `over`
/// and `under`, and `low`. Between predictor and corrector the last two changes hold the products.
pub(super) const FIELDS: usize = 9;

/// The share of the way to the boundary that a step goes, at least. Nearer leaves the central path.
const CAUTION: f64 = 0.99;

/// The lengths of a step, for the coefficients and residuals and for the duals.
#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub primal: f64,
    pub dual: f64,
}

impl Step {
    /// The longest steps up to 1 that go `share` of the way, given the largest relative decreases.
    fn within(decrease: Step, share: f64) -> Self {
        Self { primal: (share / decrease.primal).min(1.0), dual: (share / decrease.dual).min(1.0) }
    }

    fn raise(&mut self, primal: f64, dual: f64) {
        (self.primal, self.dual) = (self.primal.max(primal), self.dual.max(dual));
    }
}

/// Puts each row on its central path at `mu`, given its residual.
#[with_simd(centre = arch())]
#[inline(always)]
pub(super) fn centre_with<S: Simd>(simd: S, block: &mut Block, given: &Block, residuals: &[f64], mu: f64, weight: f64, wild: f64) {
    let [from_lows, to_highs, overs, unders, _, _, _, _, lows] = block.fields_mut();
    lows.copy_from_slice(given.field(field::LOW));
    let (zero, mu) = (simd.splat(0.0), simd.splat(mu));
    for at in simd.steps(lows.len()) {
        let length = simd.load(given.field(field::HIGH), at) - simd.load(lows, at);
        let real = length.above(zero);
        // A floor on the weight, so that the square below cannot overflow.
        let length = real.select(length.max(simd.splat(weight / wild.max(1e30))), simd.splat(weight));
        let residual = simd.load(residuals, at);
        let (size, softness) = (residual.abs().min(simd.splat(wild)), mu / length);
        let twice = softness + softness;
        let lesser = softness + twice * softness / (twice.mul_add(twice, size * size).sqrt() + size);
        let positive = residual.above(zero);
        let (over, under) = (positive.select(lesser + size, lesser), positive.select(lesser, lesser + size));
        over.store(overs, at);
        under.store(unders, at);
        (mu / over).store(to_highs, at);
        (mu / under).store(from_lows, at);
    }
}

/// The predictor's equations, and the state of the iterate.
pub(super) struct Normal {
    pub gram: Square,
    /// `Z'(Q r + d)`.
    pub target: Vec<f64>,
    pub gap: f64,
    /// Sums of the second and fourth powers of how far inside its interval each dual is.
    doubt: [f64; 2],
}

impl Normal {
    pub fn new(width: usize) -> Self {
        Self { gram: Square::zeros(width), target: vec![0.0; width], gap: 0.0, doubt: [0.0; 2] }
    }

    pub fn merge(&mut self, later: Self) {
        self.gram.add_scaled(1.0, &later.gram);
        add_scaled(&mut self.target, 1.0, &later.target);
        self.gap += later.gap;
        add_scaled(&mut self.doubt, 1.0, &later.doubt);
    }

    /// The effective number of rows whose dual is inside its interval, whatever the units.
    pub fn undecided(&self) -> f64 {
        self.doubt[0] * self.doubt[0] / self.doubt[1].max(f64::MIN_POSITIVE)
    }
}

/// Takes the last step, and sets up the next.
#[with_simd(normal = arch())]
#[inline(always)]
pub(super) fn normal_with<S: Simd>(simd: S, block: &mut Block, step: Step, sums: &mut Normal) {
    let (len, mut targets) = (block.len(), Strip::default());
    let mut doubts = Strip::default();
    let [from_lows, to_highs, overs, unders, qs, dual_changes, over_changes, under_changes, lows] = block.fields_mut();
    let (primal, dual) = (simd.splat(step.primal), simd.splat(step.dual));
    let mut gap = simd.splat(0.0);
    for at in simd.steps(lows.len()) {
        let change = dual * simd.load(dual_changes, at);
        let (from_low, to_high) = (simd.load(from_lows, at) + change, simd.load(to_highs, at) - change);
        let over = simd.load(over_changes, at).mul_add(primal, simd.load(overs, at));
        let under = simd.load(under_changes, at).mul_add(primal, simd.load(unders, at));
        let (spread, length) = (over.mul_add(from_low, under * to_high), from_low + to_high);
        let shared = from_low * to_high / (spread * length * length);
        let q = shared * length * length;
        gap += over.mul_add(to_high, under * from_low);
        q.mul_add(over - under, simd.load(lows, at) + from_low).store(&mut targets, at);
        (shared * spread).store(&mut doubts, at);
        from_low.store(from_lows, at);
        to_high.store(to_highs, at);
        over.store(overs, at);
        under.store(unders, at);
        q.store(qs, at);
    }
    doubts[len..].fill(0.0);
    let (mut second, mut fourth) = (simd.splat(0.0), simd.splat(0.0));
    for at in simd.steps(len) {
        let square = simd.load(&doubts, at) * simd.load(&doubts, at);
        (second, fourth) = (second + square, square.mul_add(square, fourth));
    }
    sums.gap += gap.sum();
    add_scaled(&mut sums.doubt, 1.0, &[second.sum(), fourth.sum()]);
    add_transposed_product(block, &targets, &mut sums.target);
    add_gram(block, block.field(4), &mut sums.gram);
}

/// `1 / from_low` and `1 / to_high`, for one division.
#[inline(always)]
fn reciprocals<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let both = simd.splat(1.0) / (a * b);
    (both * b, both * a)
}

/// What the step aimed at `mu = 0` would do, and the corrector's terms.
pub(super) struct Predictor {
    /// To add to the target, times `mu`.
    pub centring: Vec<f64>,
    /// To add to the target, for the products of the predictor's changes.
    pub bending: Vec<f64>,
    decrease: Step,
    /// The gap changes by these times the primal step, the dual step, and their product.
    gap_terms: [f64; 3],
}

impl Predictor {
    pub fn new(width: usize) -> Self {
        Self { centring: vec![0.0; width], bending: vec![0.0; width], decrease: Step::default(), gap_terms: [0.0; 3] }
    }

    pub fn merge(&mut self, later: Self) {
        add_scaled(&mut self.centring, 1.0, &later.centring);
        add_scaled(&mut self.bending, 1.0, &later.bending);
        self.decrease.raise(later.decrease.primal, later.decrease.dual);
        add_scaled(&mut self.gap_terms, 1.0, &later.gap_terms);
    }

    /// The gap after the longest step that stays inside.
    pub fn gap(&self, gap: f64) -> f64 {
        let Step { primal, dual } = Step::within(self.decrease, 1.0);
        gap + primal * self.gap_terms[0] + dual * self.gap_terms[1] + primal * dual * self.gap_terms[2]
    }
}

#[with_simd(predictor = arch())]
#[inline(always)]
pub(super) fn predictor_with<S: Simd>(simd: S, block: &mut Block, direction: &[f64], sums: &mut Predictor) {
    let (mut rises, mut bending) = (Strip::default(), Strip::default());
    product(block, direction, &mut rises);
    let [from_lows, to_highs, overs, unders, qs, _, over_products, under_products] = block.fields_mut();
    let (zero, one) = (simd.splat(0.0), simd.splat(1.0));
    let (mut primal, mut dual, mut terms) = (zero, zero, [zero; 3]);
    for at in simd.steps(qs.len()) {
        let (from_low, to_high, q) = (simd.load(from_lows, at), simd.load(to_highs, at), simd.load(qs, at));
        let (over, under) = (simd.load(overs, at), simd.load(unders, at));
        let (per_low, per_high) = reciprocals(simd, from_low, to_high);
        let change = q * (over - under - simd.load(&rises, at));
        let (low_growth, high_loss) = (change * per_low, change * per_high);
        let (over_loss, under_loss) = (one - high_loss, one + low_growth);
        let (over_fall, under_fall) = (over * over_loss, under * under_loss);
        primal = primal.max(over_loss.max(under_loss));
        dual = dual.max(high_loss.max(-low_growth));
        terms[0] = terms[0] - over_fall.mul_add(to_high, under_fall * from_low);
        terms[1] = change.mul_add(under - over, terms[1]);
        terms[2] = change.mul_add(over_fall - under_fall, terms[2]);
        let (over_product, under_product) = (-(change * over_fall), change * under_fall);
        over_product.store(over_products, at);
        under_product.store(under_products, at);
        (q * (per_low - per_high)).store(&mut rises, at);
        (q * (under_product * per_low - over_product * per_high)).store(&mut bending, at);
    }
    sums.decrease.raise(primal.largest(), dual.largest());
    add_scaled(&mut sums.gap_terms, 1.0, &[terms[0].sum(), terms[1].sum(), terms[2].sum()]);
    add_transposed_product(block, &rises, &mut sums.centring);
    add_transposed_product(block, &bending, &mut sums.bending);
}

/// How far the corrected step can go.
#[derive(Default)]
pub(super) struct Corrector {
    decrease: Step,
    /// The slope of the rows' loss far along the step. The problem is unbounded if `c` outweighs it.
    pub final_slope: f64,
}

impl Corrector {
    pub fn merge(&mut self, later: Self) {
        self.decrease.raise(later.decrease.primal, later.decrease.dual);
        self.final_slope += later.final_slope;
    }

    /// The step to take. It is bolder when the predictor could `shrink` the gap a great deal.
    pub fn step(&self, shrink: f64) -> Step {
        Step::within(self.decrease, (1.0 - shrink).clamp(crate::knob("CAUTION", CAUTION), 0.9999))
    }
}

#[with_simd(corrector = arch())]
#[inline(always)]
pub(super) fn corrector_with<S: Simd>(simd: S, block: &mut Block, direction: &[f64], mu: f64, sums: &mut Corrector) {
    let mut rises = Strip::default();
    product(block, direction, &mut rises);
    let [from_lows, to_highs, overs, unders, qs, dual_changes, over_changes, under_changes, lows] = block.fields_mut();
    let (zero, mu) = (simd.splat(0.0), simd.splat(mu));
    let (mut primal, mut dual, mut slope) = (zero, zero, zero);
    for at in simd.steps(qs.len()) {
        let (from_low, to_high, rise) = (simd.load(from_lows, at), simd.load(to_highs, at), simd.load(&rises, at));
        let (over, under) = (simd.load(overs, at), simd.load(unders, at));
        let (per_low, per_high) = reciprocals(simd, from_low, to_high);
        let (per_over, per_under) = reciprocals(simd, over, under);
        let over_aim = (mu + simd.load(over_changes, at)) * per_high;
        let under_aim = (mu + simd.load(under_changes, at)) * per_low;
        let change = simd.load(qs, at) * ((over - over_aim) - (under - under_aim) - rise);
        let (low_growth, high_loss) = (change * per_low, change * per_high);
        let over_change = over.mul_add(high_loss, over_aim - over);
        let under_change = (under_aim - under) - under * low_growth;
        primal = primal.min((over_change * per_over).min(under_change * per_under));
        dual = dual.max(high_loss.max(-low_growth));
        let low = simd.load(lows, at);
        slope += (low * rise).min((low + from_low + to_high) * rise);
        change.store(dual_changes, at);
        over_change.store(over_changes, at);
        under_change.store(under_changes, at);
    }
    sums.decrease.raise(-primal.smallest(), dual.largest());
    sums.final_slope -= slope.sum();
}
