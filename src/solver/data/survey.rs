//! A first look at the data: a sample that spans it, the units to work in, and the aliased columns.

use serde::{Deserialize, Serialize};
use taufit_linalg::kernels::{absolute_product, product};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip, require};

use super::collinearity::Rank;
use super::field::ID;
use super::pass::Pass;
use super::residuals::weighty;
use super::rows::Rows;
use super::source::RowSource;
use super::units::{Frame, View};
use super::whitening::Whitening;
use super::wire::{Portable, Wire};
use crate::tolerances::ALIASED;
use crate::{PerColumn, Result};

/// The rows that show the units and the correlations when there is no preprocessing.
const SURVEY_ROWS: PerColumn = PerColumn { each: 16, plus: 512 };

pub struct Survey {
    pub frame: Frame,
    pub whitening: Whitening,
    /// In the frame's units, and of full rank.
    pub sample: Rows,
    /// The reads of all rows that it took.
    pub passes: usize,
}

impl Survey {
    pub fn new(source: &impl RowSource, size: usize, runtime: Runtime<'_>) -> Result<Self> {
        let Span { mut frame, rank, mut sample, passes } = Span::new(source, size, runtime)?;
        frame.kept = rank.kept();
        sample.retain_columns(&frame.kept);
        Ok(Self { whitening: rank.whitening(&frame.kept), frame, sample, passes })
    }
}

/// A survey that still has its aliased columns.
pub struct Span {
    pub frame: Frame,
    rank: Rank,
    pub sample: Rows,
    pub passes: usize,
}

impl Span {
    /// A column that is aliased in a sample need not be so in the data, so rows outside the
    /// sample's span are looked for and added to it until there are none.
    pub fn new(source: &impl RowSource, size: usize, runtime: Runtime<'_>) -> Result<Self> {
        let (mut rare, mut passes, mut last_rank) = (Vec::new(), 0, None);
        let mut complete = size >= source.rows();
        loop {
            let (frame, sample) = Self::framed(source, size, &rare, runtime)?;
            let rank = Rank::of_data(&sample, &Vec::from_iter(frame.shifts()), runtime)?;
            let kept = rank.aliased.iter().filter(|&&aliased| !aliased).count();

            if kept < sample.width && !complete && last_rank < Some(kept) {
                let (view, limit) = (View { frame: &frame, tau: 0.5 }, size.max(sample.width));
                let (outside, _) =
                    source.scan(view, &Outside::new(&rank, sample.len(), limit), runtime)?;
                passes += 1;
                if !outside.is_empty() {
                    (complete, last_rank) = (outside.len() < limit, Some(kept));
                    rare.extend(outside);
                    continue;
                }
            }
            return Ok(Self { frame, rank, sample, passes });
        }
    }

    /// About `size` rows and the `rare` ones, in the frame that they suggest.
    pub fn framed(
        source: &impl RowSource,
        size: usize,
        rare: &[usize],
        runtime: Runtime<'_>,
    ) -> Result<(Frame, Rows)> {
        let mut sample = source.draw(size, 0, runtime)?;
        require(!sample.is_empty(), || "weights are all zero".into())?;
        sample.append(source.gather(rare, runtime)?);
        let frame = Frame::new(&sample);
        View { frame: &frame, tau: 0.5 }.apply_to(&mut sample, runtime)?;
        Ok((frame, sample))
    }
}

/// The pass that lists up to `limit` rows outside the span of a sample.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outside {
    /// Each combination of columns that vanishes on the sample, and the size of its terms there.
    vanishing: Vec<(Vec<f64>, f64)>,
    /// A row is listed if it would lift such a combination over the threshold for aliasing.
    threshold: f64,
    limit: usize,
}

impl Outside {
    fn new(rank: &Rank, sample_size: usize, limit: usize) -> Self {
        let aliased = (0..rank.aliased.len()).filter(|&j| rank.aliased[j]);
        let vanishing =
            aliased.map(|j| (rank.transform.column(j).to_vec(), rank.tolerances[j] / ALIASED));
        let threshold = 2.0 * ALIASED * ((sample_size + limit) as f64).sqrt();
        Self { vanishing: vanishing.collect(), threshold, limit }
    }
}

impl Portable for Outside {
    const NAME: &str = "outside";
}

impl Pass for Outside {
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
        for &(ref combination, typical) in &self.vanishing {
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

    fn wire(&self) -> Option<Wire<Vec<usize>>> {
        Wire::of(self)
    }
}

/// The rows that show the units and the correlations of this many columns.
pub fn survey_rows(width: usize) -> usize {
    SURVEY_ROWS.at(width)
}
