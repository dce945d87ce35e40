//! How large the subsample and the band are.

use crate::error::require;
use crate::{Result, knob};

/// The settings of preprocessing. They change the time, never the answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Preprocessing {
    /// The first band, as a share of the subsample.
    pub mm_factor: f64,
    /// Repairs against the full data before the subsample is doubled.
    pub max_bad_fixups: usize,
    /// The floor on a row's reach, as a share of the typical reach.
    pub eps: f64,
}

impl Default for Preprocessing {
    fn default() -> Self {
        Self { mm_factor: 0.8, max_bad_fixups: 3, eps: 1e-6 }
    }
}

impl Preprocessing {
    pub(crate) fn validate(&self) -> Result<()> {
        let positive = |value: f64| value > 0.0 && value.is_finite();
        require(positive(self.mm_factor) && positive(self.eps), || "mm_factor and eps must be positive and finite".into())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub settings: Preprocessing,
    pub sample: usize,
}

impl Plan {
    /// The user's settings, with a subsample sized so that the default band is wide enough.
    pub fn chosen(settings: Preprocessing, rows: usize, width: usize, taus: &[f64]) -> Self {
        Self { settings, sample: sample_size(rows, width, taus, Preprocessing::default().mm_factor) }
    }

    /// The fastest plan: a row of the subsample costs about twice what a row of the band does.
    pub fn tuned(rows: usize, width: usize, taus: &[f64]) -> Self {
        let settings = Preprocessing { mm_factor: knob("RATIO", 4.0), ..Preprocessing::default() };
        Self { settings, sample: sample_size(rows, width, taus, settings.mm_factor) }
    }

    /// The band's share of all the rows, after `draws` subsamples. `None` if it would save nothing.
    pub fn share(&self, rows: usize, draws: usize) -> Option<f64> {
        let sampled = (draws * self.sample) as f64 / rows as f64;
        let share = self.settings.mm_factor * sampled;
        (sampled + 0.5 * share < knob("WORTH", 0.55)).then_some(share)
    }
}

/// The subsample whose fit is accurate enough for a band of `ratio` times its size.
///
/// A fit to `m` rows misplaces a typical row by `sqrt(p tau (1 - tau) / m)` of all `n` rows, and the
/// band must reach several such errors to either side.
fn sample_size(rows: usize, width: usize, taus: &[f64], ratio: f64) -> usize {
    let (rows, width) = (rows as f64, width as f64);
    let errors = (width.sqrt() + knob("ZP", 1.6)).min(knob("Z", 4.5));
    let variance = taus.iter().map(|tau| tau * (1.0 - tau)).fold(0.0, f64::max);
    let central = (2.0 * errors * rows * (width * variance).sqrt() / ratio).powf(2.0 / 3.0);
    // With hardly a row in the tail, the error is that of about 2 p rows instead.
    let extreme = (2.0 * errors * rows * width * 2f64.sqrt() / ratio).sqrt();
    central.max(extreme).max(8.0 * width + 32.0).min(rows) as usize
}
