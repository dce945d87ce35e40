//! A cheap stand-in for a metric, for one screen of many columns.
//!
//! A reach costs `p^2 / 2` multiply-adds, which with many columns is most of a screen. But a second
//! pass then checks the fit anyway, so a reach may be rough. Most rows reach about as far as each
//! other, and the rest stand out in single columns. So the stand-in is the larger of a floor and the
//! length of the centred and scaled row, enlarged until it is as safe as the true reach.

use taufit_linalg::kernels::row_lengths;
use taufit_linalg::square::norm;
use taufit_linalg::{Block, Runtime, Square, Triangle};

use super::metric::Metric;
use super::tuning::{BAND_ROW_COST, COSTLY_WIDTH, FLOORS, PROBE, STEEPNESS};
use crate::Result;
use crate::data::field::REACH;
use crate::data::pass::{ColumnSums, EachRow, Scan};
use crate::data::rows::Rows;
use crate::data::wire::Sent;

/// The reach `scale * max(floor, length)`, and how many times wider it makes a band.
struct Candidate {
    floor: f64,
    scale: f64,
    widening: f64,
}

impl Candidate {
    /// Takes the scale at which as many rows end on the wrong side as with their true `reaches`.
    fn new(floor: f64, lengths: &[f64], reaches: &[f64]) -> Self {
        let (mut risk, mut total) = (0.0, 0.0);
        for (length, reach) in lengths.iter().zip(reaches) {
            risk += (reach / length.max(floor)).powi(STEEPNESS);
            total += length.max(floor);
        }
        let scale = (risk / reaches.len() as f64).powf(1.0 / f64::from(STEEPNESS));
        Self { floor, scale, widening: scale * total / reaches.iter().sum::<f64>() }
    }
}

/// The arrow that centres each column on the first, and gives it its own weight in `transform`.
fn centring(transform: &Triangle, probe: &Rows) -> Result<Square> {
    let first = |block: &Block, out: &mut [f64]| {
        out[..block.padded()].copy_from_slice(block.column(0));
    };
    let sums = probe.scan(&ColumnSums(first), Runtime::SERIAL)?;
    let means = Vec::from_iter(sums.iter().map(|sum| sum / sums[0]));
    let mut arrow = Square::zeros(means.len());
    arrow.column_mut(0)[0] = norm(&transform.transposed_times(&means));
    for j in 1..means.len() {
        let weight = norm(&Vec::from_iter((j..means.len()).map(|k| transform.column(k)[j])));
        (arrow.column_mut(j)[0], arrow.column_mut(j)[j]) = (-weight * means[j], weight);
    }
    Ok(arrow)
}

impl Metric {
    /// Becomes its stand-in, if that saves more than it adds to a band of `share` of the rows.
    /// `sample` holds its reaches.
    pub(crate) fn cheapen(
        &mut self,
        sample: &Rows,
        share: f64,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let width = sample.width;
        let mixes = |transform: &Triangle| norm(&transform.column(width - 1)[1..width - 1]) > 0.0;
        let Some(Sent(transform)) =
            self.transform.as_ref().filter(|sent| width >= COSTLY_WIDTH && mixes(&sent.0))
        else {
            return Ok(());
        };
        let mut arrow = centring(transform, &sample.pick(sample.spread(PROBE)))?;
        let triangle = Triangle::new(arrow.clone());
        let lengths = |block: &Block, out: &mut [f64]| row_lengths(block, &triangle, 0.0, out);
        let (lengths, reaches) = (sample.scan(&EachRow(lengths), runtime)?, sample.field(REACH));
        let typical = norm(&lengths) / (lengths.len() as f64).sqrt();
        let candidates = FLOORS.map(|floor| Candidate::new(floor * typical, &lengths, &reaches));
        let added = |one: &Candidate| (one.widening - 1.0) * share * BAND_ROW_COST * width as f64;
        let paying = candidates.into_iter().filter(|one| added(one) < self.cost() as f64);
        if let Some(best) = paying.min_by(|a, b| a.widening.total_cmp(&b.widening)) {
            arrow.scale(best.scale);
            self.transform = Some(Sent(Triangle::new(arrow)));
            self.floor = self.floor.max(best.scale * best.floor);
        }
        Ok(())
    }
}
