//! A rough first fit: least squares, shifted to the wanted quantile of its residuals.

use taufit_linalg::select::quantile;
use taufit_linalg::square::add_scaled;
use taufit_linalg::{Block, Runtime};

use crate::Result;
use crate::data::collinearity::terms;
use crate::data::field::RESPONSE;
use crate::data::pass::{ColumnSums, Scan};
use crate::data::residuals::{Judged, dithered, judge, loss_at};
use crate::data::survey::Survey;
use crate::data::units::typical_size;
use crate::tolerances::LEAST_DITHER;

/// Responses are clipped this many typical distances from their median, against wild values.
const CLIP: f64 = 100.0;
/// The residuals looked at are at least `PROBE`, and enough to put `TAIL_ROWS` in the short tail.
const PROBE: f64 = 48.0;
const TAIL_ROWS: f64 = 8.0;
/// The dither, as a share of the gap between neighbouring residuals if there were no ties.
const DITHER: f64 = 0.02;

/// Least squares is fitted to the sample, so a good start may lose to it there by this much.
const CLOSE_ENOUGH: f64 = 1.1;

pub struct Start {
    pub coef: Vec<f64>,
    pub dither: f64,
    /// Whether the coefficients are the caller's, which may be all but optimal.
    pub is_warm: bool,
}

impl Start {
    pub fn new(survey: &Survey, rows: usize, tau: f64, runtime: Runtime<'_>) -> Result<Self> {
        let Survey { frame, whitening, sample, .. } = survey;
        let share = 1.0 / sample.len() as f64;
        let (low, high) = (frame.middle - CLIP * frame.spread, frame.middle + CLIP * frame.spread);
        let clipped = |block: &Block, out: &mut [f64]| {
            for (out, y) in out.iter_mut().zip(block.field(RESPONSE)) {
                *out = share * y.max(low).min(high);
            }
        };
        let mut coef = whitening.least_squares(&sample.scan(&ColumnSums(clipped), runtime)?);
        let constant = |_: &Block, out: &mut [f64]| out.fill(share);
        let lift = whitening.least_squares(&sample.scan(&ColumnSums(constant), runtime)?);

        let probe = sample.pick(sample.spread(PROBE.max(TAIL_ROWS / tau.min(1.0 - tau)) as usize));
        let mut residuals = probe.values(|block, out| dithered(block, &coef, 0.0, out));
        add_scaled(&mut coef, quantile(&mut residuals, tau), &lift);
        let spread = typical_size(&mut residuals).unwrap_or(0.0).min(frame.spread);
        let fitted = frame.spread + terms(&coef, &whitening.sizes);
        Ok(Self {
            coef,
            dither: (DITHER * spread / rows.max(1000) as f64).max(LEAST_DITHER * fitted),
            is_warm: false,
        })
    }

    /// Takes the caller's coefficients instead, if there are any and they fit the sample as well.
    pub fn or_warm(
        self,
        warm: Option<&[f64]>,
        survey: &Survey,
        tau: f64,
        runtime: Runtime<'_>,
    ) -> Result<Self> {
        let Some(warm) = warm.map(|warm| survey.frame.coordinates(warm)) else {
            return Ok(self);
        };
        let mut losses = [0.0; 2];
        for block in &survey.sample.blocks {
            runtime.check()?;
            let mut judged = Judged::default();
            for (loss, coef) in losses.iter_mut().zip([&warm, &self.coef]) {
                judge(block, coef, 0.0, &mut judged);
                *loss += loss_at(block, &judged.residuals, tau).value();
            }
        }
        Ok(if losses[0] <= CLOSE_ENOUGH * losses[1] {
            Self { coef: warm, is_warm: true, ..self }
        } else {
            self
        })
    }
}
