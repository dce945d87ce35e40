//! How large the subsample and the band are.

use crate::Result;
use taufit_linalg::require;

/// The best band per subsample, since a row of the subsample costs twice what one of the band does.
const TUNED_RATIO: f64 = 4.0;
/// Preprocessing pays while the subsample and half the band are less than this share of the rows.
const WORTHWHILE: f64 = 0.55;
/// A band that reaches `sqrt(p)` standard errors plus this margin nearly always proves the fit with
/// no second pass. That is worth it up to this many errors, which is 20 columns.
const ONE_PASS_MARGIN: f64 = 1.5;
const ONE_PASS_ERRORS: f64 = 6.0;
/// With more columns it reaches this many, so that the second pass seldom finds a wrong row.
const TWO_PASS_ERRORS: f64 = 4.4;
/// The default narrow band needs a far larger subsample for each error, so it settles for this many.
const NARROW_ERRORS: f64 = 3.4;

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
        require(positive(self.mm_factor) && positive(self.eps), || {
            "mm_factor and eps must be positive and finite".into()
        })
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
        Self {
            settings,
            sample: sample_size(
                rows,
                width,
                taus,
                Preprocessing::default().mm_factor,
                NARROW_ERRORS,
            ),
        }
    }

    /// The fastest plan.
    pub fn tuned(rows: usize, width: usize, taus: &[f64]) -> Self {
        let settings = Preprocessing { mm_factor: TUNED_RATIO, ..Preprocessing::default() };
        let one_pass = (width as f64).sqrt() + ONE_PASS_MARGIN;
        let errors = if one_pass <= ONE_PASS_ERRORS { one_pass } else { TWO_PASS_ERRORS };
        Self { settings, sample: sample_size(rows, width, taus, settings.mm_factor, errors) }
    }

    /// The band's share of all the rows, after `draws` subsamples. `None` if it would save nothing.
    pub fn share(&self, rows: usize, draws: usize) -> Option<f64> {
        let sampled = (draws * self.sample) as f64 / rows as f64;
        let share = self.settings.mm_factor * sampled;
        (sampled + 0.5 * share < WORTHWHILE).then_some(share)
    }
}

/// The subsample whose fit is accurate enough for a band of `ratio` times its size.
///
/// A fit to `m` rows misplaces a typical row by `sqrt(p tau (1 - tau) / m)` of all `n` rows, and the
/// band must reach this many such `errors` to either side.
fn sample_size(rows: usize, width: usize, taus: &[f64], ratio: f64, errors: f64) -> usize {
    let (rows, width) = (rows as f64, width as f64);
    let variance = taus.iter().map(|tau| tau * (1.0 - tau)).fold(0.0, f64::max);
    let central = (2.0 * errors * rows * (width * variance).sqrt() / ratio).powf(2.0 / 3.0);
    // With hardly a row in the tail, the error is that of about 2 p rows instead.
    let extreme = (2.0 * errors * rows * width * 2f64.sqrt() / ratio).sqrt();
    central.max(extreme).max(8.0 * width + 32.0).min(rows) as usize
}
