//! Which rows the pivots see: those near where the last two solutions say that the next will be.

use taufit_linalg::hash::stratified;
use taufit_linalg::select::quantile;

/// A band has this many rows for each that the last forecast put on the wrong side. If its errors
/// are normal, that reaches out to four standard deviations.
const ROWS_A_MISS: usize = 10;
/// It also has the basis, and this many more.
const SPARE_ROWS: usize = 48;
/// The weight of a row's last error in its reach, and of the mean error in every row's.
const NEW_ERROR: f64 = 0.25;
const COMMON_REACH: f64 = 0.5;
/// A forecast goes at most this many times as far as the step that it continues.
const LONGEST_STEP: f64 = 2.0;

pub(super) struct Band {
    /// The residuals that are expected. A row outside the band takes its side from its own.
    pub forecast: Vec<f64>,
    /// Those of the solution before the last.
    earlier: Vec<f64>,
    /// Each row's recent errors over those of all rows. They are large for rare and far-out rows.
    reach: Vec<f64>,
    pub inside: Vec<bool>,
    /// The rows of positive weight, and how many of them the band takes by their forecast.
    weighty: usize,
    size: usize,
}

impl Band {
    pub fn new(residuals: &[f64], weights: &[f64]) -> Self {
        let weighty = weights.iter().filter(|&&weight| weight > 0.0).count();
        Self {
            forecast: residuals.to_vec(),
            earlier: residuals.to_vec(),
            reach: vec![1.0; residuals.len()],
            inside: vec![false; residuals.len()],
            weighty,
            size: SPARE_ROWS + weighty.isqrt(),
        }
    }

    /// Starts afresh, for a step from the solution with these residuals that is `ratio` times the last.
    pub fn aim(&mut self, residuals: &[f64], weights: &[f64], ratio: f64) {
        let ratio = ratio.clamp(0.0, LONGEST_STEP);
        for ((forecast, earlier), &now) in
            self.forecast.iter_mut().zip(&mut self.earlier).zip(residuals)
        {
            *forecast = now + ratio * (now - std::mem::replace(earlier, now));
        }
        self.inside.fill(false);
        self.grow(1.0, weights);
    }

    /// Takes `factor` times as many rows by their forecast.
    pub fn grow(&mut self, factor: f64, weights: &[f64]) {
        /// The rows that the edge of the band is found from, at most.
        const SAMPLE: usize = 8192;
        // Tied rows are all at one distance, and can make the band larger than it was meant to be.
        let held = self.inside.iter().filter(|&&inside| inside).count().max(self.size);
        self.size = ((factor * held as f64) as usize).min(self.weighty);
        let distance = |row: usize| self.forecast[row].abs() / (COMMON_REACH + self.reach[row]);
        let count = weights.len().min(SAMPLE.max(32 * weights.len() / self.size));
        let sample = (0..count).map(|k| stratified(k, count, weights.len(), 0));
        let mut sample = Vec::from_iter(sample.filter(|&row| weights[row] > 0.0).map(distance));
        let share = self.size as f64 / self.weighty as f64;
        let edge = if self.is_whole() { f64::INFINITY } else { quantile(&mut sample, share) };
        let rows = self.forecast.iter().zip(&self.reach).zip(weights);
        for (inside, ((forecast, reach), &weight)) in self.inside.iter_mut().zip(rows) {
            *inside |= (weight > 0.0) & (forecast.abs() <= edge * (COMMON_REACH + reach));
        }
    }

    /// Makes each row's reach at least its length over the mean length. A band that lacks all the
    /// rows of a rare column then takes them first.
    pub fn favour(&mut self, lengths: impl Iterator<Item = f64> + Clone) {
        let mean = (lengths.clone().sum::<f64>() / self.reach.len() as f64).max(f64::MIN_POSITIVE);
        self.reach
            .iter_mut()
            .zip(lengths)
            .for_each(|(reach, length)| *reach = reach.max(length / mean));
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn is_whole(&self) -> bool {
        self.size == self.weighty
    }

    /// Learns from the errors of the forecast. `basis` is the number of rows that the fit interpolates.
    pub fn review(&mut self, residuals: &[f64], basis: usize) {
        let (mut total, mut misses) = (0.0, 0);
        for (forecast, residual) in self.forecast.iter().zip(residuals) {
            total += (forecast - residual).abs();
            misses += usize::from(forecast * residual < 0.0);
        }
        self.size = (ROWS_A_MISS * misses + basis + basis / 2 + SPARE_ROWS).min(self.weighty);
        if total > 0.0 {
            let factor = NEW_ERROR * residuals.len() as f64 / total;
            for (reach, (forecast, residual)) in
                self.reach.iter_mut().zip(self.forecast.iter().zip(residuals))
            {
                *reach = (1.0 - NEW_ERROR) * *reach + factor * (forecast - residual).abs();
            }
        }
    }
}
