//! One level's simplex on the rows of a window that are near its fit. The others are a glob.
//!
//! A row with the residual `r` at the centre and the whitened length `|z|` keeps its side while the
//! fit stays within `|r| / |z|` of the centre. The band holds every row for which that is below its
//! radius. So an optimum of the band that is within the radius is optimal for the whole window.

use std::collections::VecDeque;
use std::ops::Range;

use taufit_linalg::kernels::add_transposed_product;
use taufit_linalg::select::quantile;
use taufit_linalg::square::{add_scaled, dot, norm};
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, Strip};
use taufit_solver::data::field::{self, HIGH, ID, LOW, RESPONSE};
use taufit_solver::data::residuals::{Judged, judge, residuals};
use taufit_solver::data::rows::Rows;
use taufit_solver::problem::{Context, Linear};
use taufit_solver::simplex::{Resumed, Surroundings};
use taufit_solver::tolerances::{NOISE, TRUSTED};

use super::stretch::{Stretch, Window};
use super::watch::FALL;
use crate::{Error, Result};

/// The radius is estimated from a sample that has about this many rows within it.
const RADIUS_ROWS: usize = 16;
/// A band has a vacant place for every this many rows, and then as many as fill its last vectors.
const ROWS_A_VACANCY: usize = 6;
const PLACES_A_RUN: usize = 32;

/// A fit in the units of a stretch.
pub(super) struct Point {
    pub coef: Vec<f64>,
    /// The rows that it interpolates.
    pub basis: Vec<usize>,
    pub loss: f64,
}

/// How solving a band ended.
pub(super) enum Ending {
    Optimum(Point),
    /// The optimum breaks a limit, whose dual needs a higher cap.
    Capped,
    /// Nothing is proved of the whole window.
    Unproved,
}

/// A row of the window that is in the band.
struct Member {
    row: usize,
    place: usize,
}

/// The rows of the window that are outside the band.
struct Glob {
    /// In whitened coordinates.
    linear: Linear,
    /// At the centre, now and at its highest.
    loss: f64,
    peak_loss: f64,
}

pub(super) struct Band<'a> {
    stretch: &'a Stretch,
    tau: f64,
    window: Range<usize>,
    centre: Vec<f64>,
    radius: f64,
    /// The residuals at the centre, of whole blocks from the row `first` on.
    residuals: Vec<f64>,
    first: usize,
    glob: Glob,
    /// The pinned rows, and then the places of the others.
    rows: Rows,
    /// From the oldest to the newest.
    members: VecDeque<Member>,
    vacancies: Vec<usize>,
    simplex: Option<Resumed<'a>>,
    /// Room for a row.
    entries: Vec<f64>,
}

impl<'a> Band<'a> {
    /// The band of about `size` rows around `point`, beside those that are tied there.
    pub fn new(
        stretch: &'a Stretch,
        (window, tau): (&Window, f64),
        point: &Point,
        size: usize,
        context: &Context<'a>,
    ) -> Result<Self> {
        let (width, runtime) = (stretch.rows.width, context.runtime);
        let mut band = Self {
            stretch,
            tau,
            window: window.rows.clone(),
            centre: point.coef.clone(),
            radius: f64::INFINITY,
            residuals: Vec::with_capacity(window.rows.len() + 3 * BLOCK_ROWS),
            first: window.rows.start / BLOCK_ROWS * BLOCK_ROWS,
            glob: Glob { linear: Linear::zero(width), loss: 0.0, peak_loss: 0.0 },
            rows: stretch.pinned.clone(),
            members: VecDeque::new(),
            vacancies: Vec::new(),
            simplex: None,
            entries: vec![0.0; width],
        };
        band.judge_up_to(window.rows.end, runtime)?;
        band.radius = band.radius_for(size);
        band.split(runtime)?;
        band.add_vacancies();

        let gaps = band.gaps(&point.coef);
        let held = (0..gaps.len()).filter(|&term| gaps[term] == 0.0);
        let fitted = point.basis.iter().filter_map(|row| {
            let found = band.members.binary_search_by_key(row, |member| member.row);
            found.ok().map(|at| band.members[at].place)
        });
        let likely = Vec::from_iter(held.chain(fitted));
        // The terms get their intervals before each solve. Until then they must be finite.
        band.set_terms(window, 0.0);
        let (none, start) = (Linear::zero(width), point.coef.clone());
        band.simplex =
            Some(Resumed::with_limits(context, runtime, &band.rows, &none, start, likely)?);
        Ok(band)
    }

    /// Whether it holds every row, so that a larger one would do no better.
    pub fn is_whole(&self) -> bool {
        self.radius == f64::INFINITY
    }

    /// Moves on to a later window. False if the band cannot, and must be dropped.
    pub fn slide(&mut self, window: &Window, runtime: Runtime<'_>) -> Result<bool> {
        let last = std::mem::replace(&mut self.window, window.rows.clone());
        self.judge_up_to(window.rows.end, runtime)?;
        for row in last.end..window.rows.end {
            if !self.is_near(row) {
                self.add_to_glob(row, 1.0);
            } else if let Some(place) = self.vacancies.pop() {
                self.admit(row, place);
            } else {
                return Ok(false);
            }
        }
        for row in last.start..window.rows.start {
            if let Some(&Member { place, .. }) = self.members.front().filter(|one| one.row == row) {
                self.members.pop_front();
                self.rows.set(place, LOW, 0.0);
                self.rows.set(place, HIGH, 0.0);
                self.vacancies.push(place);
            } else {
                self.add_to_glob(row, -1.0);
            }
        }
        Ok(FALL * self.glob.loss >= self.glob.peak_loss)
    }

    /// Solves the window that the band is on. No dual of a term goes beyond `cap`.
    pub fn solve(
        &mut self,
        context: &mut Context<'_>,
        window: &Window,
        cap: f64,
    ) -> Result<Ending> {
        self.set_terms(window, cap);
        let has_limits = !self.stretch.pinned.is_empty();
        // Where the fit is perfect all duals vanish, and that of a limit would seem to be too large.
        let floor = window.weight / window.rows.len() as f64 * self.rows.width as f64;
        let mass = self.glob.linear.mass + if has_limits { floor } else { 0.0 };
        let (sum, preference) = (&self.glob.linear.sum, &window.preference);
        let surroundings = Surroundings { sum, mass, preference, has_limits };
        let simplex = self.simplex.as_mut().expect("a band is made with its simplex");
        let vertex = match simplex.solve_slid(context, &self.rows, &surroundings) {
            Ok(Ok(vertex)) => vertex,
            Ok(Err(_)) | Err(Error::Unproved(_) | Error::Overflow) => return Ok(Ending::Unproved),
            Err(error) => return Err(error),
        };

        let moved = &mut self.entries;
        moved.copy_from_slice(&vertex.coef);
        add_scaled(moved, -1.0, &self.centre);
        self.stretch.whitening.transform.solve(moved);
        let is_within = norm(moved) <= TRUSTED * self.radius;
        if !is_within {
            return Ok(Ending::Unproved);
        }
        let mut loss = vertex.loss + (self.glob.loss - dot(&self.glob.linear.sum, moved));
        if has_limits {
            for (term, gap) in self.gaps(&vertex.coef).into_iter().enumerate() {
                let end = if gap > 0.0 { HIGH } else { LOW };
                let dual = self.rows.blocks[term / BLOCK_ROWS].field(end)[term % BLOCK_ROWS];
                if gap != 0.0 && dual.abs() == cap {
                    return Ok(Ending::Capped);
                }
                loss -= dual * gap;
            }
        }
        let basis = vertex.basis.iter().map(|&(row, _)| row).collect();
        Ok(Ending::Optimum(Point { coef: vertex.coef, basis, loss }))
    }

    /// The residuals of the pinned rows.
    fn gaps(&self, coef: &[f64]) -> Vec<f64> {
        let mut gaps = Vec::new();
        for block in &self.stretch.pinned.blocks {
            gaps.extend_from_slice(&residuals(block, coef)[..block.len()]);
        }
        gaps
    }

    /// Gives the pinned rows the penalties of this window, and cuts their intervals off at `cap`.
    fn set_terms(&mut self, window: &Window, cap: f64) {
        let growth = window.weight / self.stretch.windows[0].weight;
        for (block, terms) in self.rows.blocks.iter_mut().zip(&self.stretch.pinned.blocks) {
            for field in [LOW, HIGH] {
                let ends =
                    block.field_mut(field).iter_mut().zip(&terms.field(field)[..terms.len()]);
                ends.for_each(|(end, given)| *end = (growth * given).max(-cap).min(cap));
            }
        }
    }

    fn judge_up_to(&mut self, end: usize, runtime: Runtime<'_>) -> Result<()> {
        while self.first + self.residuals.len() < end {
            runtime.check()?;
            let block = &self.stretch.rows.blocks[(self.first + self.residuals.len()) / BLOCK_ROWS];
            let mut judged = Judged::default();
            judge(block, &self.centre, NOISE, &mut judged);
            self.residuals.extend_from_slice(&judged.residuals);
        }
        Ok(())
    }

    /// How far the fit must move before this row can change its side.
    fn distance(&self, row: usize) -> f64 {
        self.residuals[row - self.first].abs() / self.stretch.lengths[row]
    }

    fn is_near(&self, row: usize) -> bool {
        self.residuals[row - self.first].abs() < self.radius * self.stretch.lengths[row]
            || self.residuals[row - self.first] == 0.0
    }

    fn radius_for(&self, size: usize) -> f64 {
        let stride = (size / RADIUS_ROWS).max(1);
        let sample = self.window.clone().step_by(stride).map(|row| self.distance(row));
        let mut sample = Vec::from_iter(sample.filter(|&distance| distance > 0.0));
        let share = size as f64 / (stride * sample.len()) as f64;
        if share < 1.0 { quantile(&mut sample, share) } else { f64::INFINITY }
    }

    /// The dual of a row outside the band.
    fn dual(&self, row: usize) -> f64 {
        let is_below = self.residuals[row - self.first] < 0.0;
        self.stretch.weights[row] * (self.tau - f64::from(is_below))
    }

    /// Puts each row of the window in the band or in the glob.
    fn split(&mut self, runtime: Runtime<'_>) -> Result<()> {
        let (stretch, mut near) = (self.stretch, Vec::with_capacity(BLOCK_ROWS));
        for index in self.first / BLOCK_ROWS..self.window.end.div_ceil(BLOCK_ROWS) {
            runtime.check()?;
            let (first, mut duals) = (index * BLOCK_ROWS, Strip::default());
            let (mut loss, mut mass) = (0.0, 0.0);
            near.clear();
            for row in first.max(self.window.start)..(first + BLOCK_ROWS).min(self.window.end) {
                if self.is_near(row) {
                    self.members.push_back(Member { row, place: self.rows.len() + near.len() });
                    near.push((row - first) as u8);
                } else {
                    let dual = self.dual(row);
                    duals[row - first] = dual;
                    loss += dual * self.residuals[row - self.first];
                    mass += dual.abs() * stretch.lengths[row];
                }
            }
            add_transposed_product(&stretch.whitened[index], &duals, &mut self.glob.linear.sum);
            self.glob.linear.mass += mass;
            self.glob.loss += loss;
            self.rows.extend(&stretch.rows.blocks[index], &near, None);
        }
        self.glob.peak_loss = self.glob.loss;
        for &Member { row, place } in &self.members {
            set_interval(&mut self.rows, place, stretch.weights[row], self.tau);
        }
        Ok(())
    }

    fn add_vacancies(&mut self) {
        let filled = self.rows.len();
        let places = (filled + 1 + filled / ROWS_A_VACANCY).next_multiple_of(PLACES_A_RUN);
        let blank = Block::empty(self.rows.width, field::COUNT);
        self.rows.extend(&blank, &vec![0; places - filled], None);
        self.vacancies.extend(filled..places);
    }

    /// Adds a row to the glob (`sign` 1), or takes it away (-1).
    fn add_to_glob(&mut self, row: usize, sign: f64) {
        let dual = self.dual(row);
        self.stretch.read(row, &mut self.entries);
        add_scaled(&mut self.glob.linear.sum, sign * dual, &self.entries);
        // Either change adds to the rounding of the sum.
        self.glob.linear.mass += dual.abs() * self.stretch.lengths[row];
        self.glob.loss += sign * dual * self.residuals[row - self.first];
        self.glob.peak_loss = self.glob.peak_loss.max(self.glob.loss);
    }

    fn admit(&mut self, row: usize, place: usize) {
        let source = &self.stretch.rows.blocks[row / BLOCK_ROWS];
        let block = &mut self.rows.blocks[place / BLOCK_ROWS];
        for (column, entry) in source.row(row % BLOCK_ROWS).enumerate() {
            block.column_mut(column)[place % BLOCK_ROWS] = entry;
        }
        for field in [RESPONSE, ID] {
            self.rows.set(place, field, source.field(field)[row % BLOCK_ROWS]);
        }
        set_interval(&mut self.rows, place, self.stretch.weights[row], self.tau);
        self.stretch.read(row, &mut self.entries);
        self.simplex.iter_mut().for_each(|simplex| simplex.admit(place, &self.entries));
        self.members.push_back(Member { row, place });
    }
}

fn set_interval(rows: &mut Rows, place: usize, weight: f64, tau: f64) {
    rows.set(place, LOW, weight * (tau - 1.0));
    rows.set(place, HIGH, weight * tau);
}
