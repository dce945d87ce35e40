//! A first look at the data: a sample that spans it, the units to work in, and the aliased columns.

use taufit_linalg::kernels::{absolute_product, product};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};

use crate::frame::{Frame, View};
use crate::pass::Pass;
use crate::problem::Whitening;
use crate::problem::field::ID;
use crate::rank::{ALIASED, Rank, terms};
use crate::residuals::weighty;
use crate::rows::Rows;
use crate::{Result, RowSource};
use taufit_linalg::require;

pub(crate) struct Survey {
    pub frame: Frame,
    pub whitening: Whitening,
    /// In the frame's units, and of full rank.
    pub sample: Rows,
    /// The reads of all rows that it took.
    pub passes: usize,
}

impl Survey {
    /// A column that is aliased in a sample need not be so in the data, so rows outside the
    /// sample's span are looked for and added to it until there are none.
    pub fn new(source: &impl RowSource, size: usize, runtime: Runtime<'_>) -> Result<Self> {
        let (mut rare, mut passes, mut last_rank) = (Vec::new(), 0, None);
        let mut complete = size >= source.rows();
        loop {
            let mut sample = source.draw(size, 0, runtime)?;
            require(!sample.is_empty(), || "weights are all zero".into())?;
            sample.append(source.gather(&rare, runtime)?);
            let mut frame = Frame::new(&sample);
            let view = View { frame: &frame, tau: 0.5 };
            view.apply_to(&mut sample, runtime)?;
            let rank = Rank::new(&sample, frame.shifts(), runtime)?;
            let kept: Vec<usize> = (0..sample.width).filter(|&j| !rank.aliased[j]).collect();

            if kept.len() < sample.width && !complete && last_rank < Some(kept.len()) {
                let limit = size.max(sample.width);
                let (outside, _) =
                    source.scan(view, &Outside::new(&rank, sample.len(), limit), runtime)?;
                passes += 1;
                if !outside.is_empty() {
                    (complete, last_rank) = (outside.len() < limit, Some(kept.len()));
                    rare.extend(outside);
                    continue;
                }
            }

            sample.blocks.iter_mut().for_each(|block| block.retain_columns(&kept));
            sample.width = kept.len();
            let whitening = rank.whitening(&kept);
            frame.kept = kept;
            return Ok(Self { frame, whitening, sample, passes });
        }
    }
}

/// The pass that lists up to `limit` rows outside the span of a sample.
struct Outside<'a> {
    /// Each combination of columns that vanishes on the sample, and the size of its terms there.
    vanishing: Vec<(&'a [f64], f64)>,
    /// A row is listed if it would lift such a combination over the threshold for aliasing.
    threshold: f64,
    limit: usize,
}

impl<'a> Outside<'a> {
    fn new(rank: &'a Rank, sample_size: usize, limit: usize) -> Self {
        let aliased = (0..rank.aliased.len()).filter(|&j| rank.aliased[j]);
        let vanishing =
            aliased.map(|j| rank.transform.column(j)).map(|v| (v, terms(v, &rank.noise)));
        let threshold = 2.0 * ALIASED * ((sample_size + limit) as f64).sqrt();
        Self { vanishing: vanishing.collect(), threshold, limit }
    }
}

impl Pass for Outside<'_> {
    type Summary = Vec<usize>;

    fn cost(&self) -> usize {
        self.vanishing.iter().map(|(combination, _)| combination.len()).sum()
    }

    fn start(&self, _: usize) -> Vec<usize> {
        Vec::new()
    }

    fn visit(&self, ids: &mut Vec<usize>, _: usize, block: &Block) {
        let (mut values, mut sizes) = (Strip::default(), Strip::default());
        let mut outside = [false; BLOCK_ROWS];
        for &(combination, typical) in &self.vanishing {
            product(block, combination, &mut values);
            let (low, high) = taufit_linalg::kernels::range(&values[..block.padded()]);
            if high.max(-low) > self.threshold * typical {
                absolute_product(block, combination, &mut sizes);
                for row in 0..block.len() {
                    outside[row] |= values[row].abs() > self.threshold * (typical + sizes[row]);
                }
            }
        }
        if ids.len() < self.limit && outside != [false; BLOCK_ROWS] {
            let weighty = weighty(block);
            let rows = (0..block.len()).filter(|&row| outside[row] && weighty.contains(row));
            ids.extend(rows.map(|row| block.field(ID)[row] as usize));
        }
    }

    fn merge(&self, ids: &mut Vec<usize>, later: Vec<usize>) {
        ids.extend(later);
        ids.truncate(self.limit);
    }
}
