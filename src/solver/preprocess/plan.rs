//! How large the subsample and the band are.

use taufit_linalg::require;

use super::tuning::{
    LEAN_FROM, LEAN_RATIO, LEAN_SHARE, LEAST_PART, MARGIN_CUT, NARROW_ERRORS, ONE_PASS_MARGIN,
    ONE_PASS_WIDTH, SHARED_RATIO, SINGLE_RATIO, TWO_PASS_ERRORS, WORTHWHILE,
};
use crate::Result;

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
    pub fn validate(&self) -> Result<()> {
        let positive = |value: f64| value > 0.0 && value.is_finite();
        require(positive(self.mm_factor) && positive(self.eps), || {
            "mm_factor and eps must be positive and finite".into()
        })
    }
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub settings: Preprocessing,
    pub sample: usize,
    pub room: Option<Room>,
}

/// The plan for rows that are far away.
#[derive(Clone, Copy)]
pub struct Room {
    /// How many a read should bring back for one level.
    pub rows: usize,
    /// The standard errors that a band should reach.
    pub errors: f64,
    /// The first band, times the root of the sample's size.
    first: f64,
}

impl Room {
    /// The rows in the first band around a fit to this many.
    pub fn band(&self, sample: usize) -> f64 {
        self.first / (sample as f64).sqrt()
    }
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
            room: None,
        }
    }

    /// The fastest plan.
    pub fn tuned(rows: usize, width: usize, taus: &[f64]) -> Self {
        let mm_factor = if taus.len() == 1 { SINGLE_RATIO } else { SHARED_RATIO };
        let settings = Preprocessing { mm_factor, ..Preprocessing::default() };
        let sample = sample_size(rows, width, taus, mm_factor, tuned_errors(width, taus.len()));
        Self { settings, sample, room: None }
    }

    /// The same plan with less memory, if its subsample is large.
    pub fn lean(self) -> Self {
        // A band is as safe while `ratio * sample^1.5` stays the same.
        let sample = self.sample as f64 * (self.settings.mm_factor / LEAN_RATIO).powf(2.0 / 3.0);
        if sample <= LEAN_FROM {
            return self;
        }
        let settings = Preprocessing { mm_factor: LEAN_RATIO, ..self.settings };
        Self { settings, sample: (LEAN_SHARE * sample).max(LEAN_FROM) as usize, ..self }
    }

    /// The same plan where a read should bring back no more than `room` rows for a level.
    ///
    /// Several levels get less each, which may cost a read: they share their reads, but not their bands.
    pub fn within(self, room: usize, width: usize, levels: usize) -> Self {
        let rows = (room as f64 / (levels as f64).sqrt().min(LEAST_PART)) as usize;
        let first = self.settings.mm_factor * (self.sample as f64).powf(1.5);
        let sample = self.sample.min(room / 2).min(rows);
        Self {
            sample,
            room: Some(Room { rows, errors: tuned_errors(width, levels), first }),
            ..self
        }
    }

    /// About the most rows that a level holds.
    pub fn held(&self) -> f64 {
        let band = self.sample as f64 * self.settings.mm_factor;
        self.sample as f64
            + self.room.map_or(band, |room| room.band(self.sample).min(room.rows as f64))
    }

    /// The band's share of all the rows, after `draws` subsamples. `None` if it would save nothing.
    pub fn share(&self, rows: usize, draws: usize) -> Option<f64> {
        let sampled = (draws * self.sample) as f64 / rows as f64;
        let share = self.settings.mm_factor * sampled;
        (sampled + 0.5 * share < WORTHWHILE).then_some(share)
    }
}

/// The standard errors that a band should reach.
fn tuned_errors(width: usize, levels: usize) -> f64 {
    if width > ONE_PASS_WIDTH {
        return TWO_PASS_ERRORS;
    }
    let root = (width as f64).sqrt();
    let cut = if levels == 1 { MARGIN_CUT * (root - 2.0).clamp(0.0, 1.0) } else { 0.0 };
    root + ONE_PASS_MARGIN - cut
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
