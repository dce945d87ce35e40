//! The screen and its check for rows that are far away: nothing comes back for each of them.

use serde::{Deserialize, Serialize};
use taufit_linalg::hash::{GOLDEN, mix, uniform};
use taufit_linalg::{BLOCK_ROWS, Block, Mask};

use crate::band::metric::Metric;
use crate::band::screen::{Screen, Split};
use crate::band::verify::{Contest, Sides, Verdict, Verify};
use crate::data::field::{HIGH, ID, LOW, REACH};
use crate::data::pass::Pass;
use crate::data::residuals::weighty;
use crate::data::rows::Rows;
use crate::data::wire::{Portable, Wire};
use crate::problem::KEPT_EXCEPTIONS;
use crate::tolerances::ZERO;

/// A [`Screen`] that keeps each near row with the chance `min(1, weight * reach / threshold)`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Thinned {
    pub centre: Vec<f64>,
    pub dither: f64,
    pub limits: [f64; 2],
    pub metric: Metric,
    /// Zero keeps the whole band. It rises if more rows than `most` would be kept.
    pub threshold: f64,
    pub most: usize,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Band {
    /// Its sums are those of the whole band. It has no sides, only their `digest`.
    pub split: Split,
    pub threshold: f64,
    pub digest: u64,
}

/// What a row's chance of being kept is proportional to. Rows of long reach are few and count most.
pub(super) fn importance(block: &Block, row: usize, reach: &[f64]) -> f64 {
    (block.field(HIGH)[row] - block.field(LOW)[row]) * reach[row]
}

impl Thinned {
    pub fn screen(&self) -> Screen<'_> {
        let (centre, dither, limits) = (&self.centre[..], self.dither, self.limits);
        Screen { centre, dither, limits, metric: Some(&self.metric), half_gap: None }
    }

    /// Those of the `rows` that are kept. A higher threshold keeps some of the same.
    fn drawn(&self, block: &Block, rows: Mask, reach: &[f64], threshold: f64) -> Mask {
        if threshold == 0.0 {
            return rows;
        }
        let mut drawn = Mask::default();
        for row in rows.rows(&mut [0; BLOCK_ROWS]).iter().map(|&row| usize::from(row)) {
            let ticket = uniform(mix(self.seed ^ GOLDEN).wrapping_add(block.field(ID)[row] as u64));
            drawn.insert(row, u64::from(ticket * threshold < importance(block, row, reach)));
        }
        drawn
    }

    fn raise(&self, band: &mut Band, threshold: f64) {
        if threshold > band.threshold {
            let mut kept = Rows::new(band.split.near.width);
            for block in &band.split.near.blocks {
                let all = weighty(block);
                let drawn = self.drawn(block, all, block.field(REACH), threshold);
                kept.extend(block, drawn.rows(&mut [0; BLOCK_ROWS]), None);
            }
            (band.split.near, band.threshold) = (kept, threshold);
        }
    }

    fn bound(&self, band: &mut Band) {
        while band.split.near.len() > self.most {
            let block = &band.split.near.blocks[0];
            let all = (0..block.len()).map(|row| importance(block, row, block.field(REACH)));
            let least = all.fold(f64::MAX, f64::min).max(f64::MIN_POSITIVE);
            self.raise(band, 2.0 * band.threshold.max(least));
        }
    }

    /// Screens a block, keeping the near rows that `keep` picks, and returns the others' sides.
    fn sides(
        &self,
        band: &mut Band,
        block: &Block,
        keep: impl FnOnce(Mask, &[f64]) -> Mask,
    ) -> Sides {
        self.screen().visit_keeping(&mut band.split, block, keep);
        let sides = band.split.sides.pop().expect("a visit records the sides");
        let words = sides.above.words().into_iter().chain(sides.below.words());
        let digest = words.fold(block.field(ID)[0] as u64, |digest, word| mix(digest ^ word));
        band.digest = band.digest.wrapping_add(digest);
        sides
    }
}

impl Portable for Thinned {
    const NAME: &str = "thinned";
}

impl Pass for Thinned {
    type Summary = Band;

    fn cost(&self) -> usize {
        self.metric.cost()
    }

    fn start(&self, width: usize) -> Band {
        Band { split: self.screen().start(width), threshold: self.threshold, digest: 0 }
    }

    fn visit(&self, band: &mut Band, _: usize, block: &Block) {
        let threshold = band.threshold;
        self.sides(band, block, |near, reach| self.drawn(block, near, reach, threshold));
        self.bound(band);
    }

    fn merge(&self, band: &mut Band, mut later: Band) {
        self.raise(band, later.threshold);
        self.raise(&mut later, band.threshold);
        self.screen().merge(&mut band.split, later.split);
        band.digest = band.digest.wrapping_add(later.digest);
        self.bound(band);
    }

    fn wire(&self) -> Option<Wire<Band>> {
        Wire::of(self)
    }
}

/// [`Verify`] against sides that are found again. The digest shows that they are the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recheck {
    pub screen: Thinned,
    /// The numbers of the rows that have since joined the band, in increasing order.
    pub promoted: Vec<usize>,
    pub coef: Vec<f64>,
    pub rival: Option<Vec<f64>>,
    pub limit: usize,
}

impl Recheck {
    fn verify<'a>(&'a self, sides: &'a [Sides]) -> Contest<'a> {
        let verify = Verify { coef: &self.coef, sides, zero: ZERO, limit: self.limit };
        Contest { verify, rival: self.rival.as_deref() }
    }
}

impl Portable for Recheck {
    const NAME: &str = "recheck";
}

impl Pass for Recheck {
    type Summary = (Verdict, Band);

    fn cost(&self) -> usize {
        self.screen.cost()
    }

    fn start(&self, width: usize) -> Self::Summary {
        (self.verify(&[]).start(width), self.screen.start(width))
    }

    fn visit(&self, (verdict, band): &mut Self::Summary, _: usize, block: &Block) {
        let sides = self.screen.sides(band, block, |_, _| Mask::default());
        let (first, mut moved) = (block.field(ID)[0] as usize, Mask::default());
        let later = &self.promoted[self.promoted.partition_point(|&id| id < first)..];
        let own = later.iter().take_while(|&&id| id < first + block.len());
        own.for_each(|id| moved.insert(id - first, 1));
        let sides = Sides { above: sides.above & !moved, below: sides.below & !moved };
        self.verify(&[sides]).visit(verdict, 0, block);
        verdict.places.clear();
        verdict.blockers.iter_mut().for_each(|blockers| blockers.places.clear());
        verdict.exceptions.truncate(KEPT_EXCEPTIONS + 1);
    }

    fn merge(&self, (verdict, band): &mut Self::Summary, later: Self::Summary) {
        self.verify(&[]).merge(verdict, later.0);
        verdict.exceptions.truncate(KEPT_EXCEPTIONS + 1);
        self.screen.merge(band, later.1);
    }

    fn wire(&self) -> Option<Wire<Self::Summary>> {
        Wire::of(self)
    }
}
