//! The order constraints between neighbouring levels, and the pass that finds those that matter.

use std::collections::BTreeSet;

use taufit_linalg::kernels::{product, range};
use taufit_linalg::square::{dot, norm};
use taufit_linalg::{BLOCK_ROWS, Block, Strip};
use taufit_solver::band::metric::Metric;
use taufit_solver::data::field::{HIGH, ID};
use taufit_solver::data::pass::Pass;
use taufit_solver::data::units::View;
use taufit_solver::tolerances::ZERO;
use taufit_solver::{PerColumn, RowSource};

use super::levels::Levels;
use super::link::Cut;
use crate::Result;

/// The cuts that a search offers a link.
const OFFERED: PerColumn = PerColumn { each: 2, plus: 4 };
/// Levels nearly cross if their gap at some row is no more than this share of its mean.
const NEARLY: f64 = 1.0 / 3.0;

/// The rows at which two levels come closest, apart from those that are cuts already.
pub(super) struct Closest {
    pub link: usize,
    pub cuts: Vec<Cut>,
    /// At how many of them the levels cross, and how far at most, in whitened units.
    pub crossed: usize,
    pub depth: f64,
    pub nearly_crossed: bool,
}

/// The entries of each row.
pub(super) fn entries(blocks: &[Block]) -> impl Iterator<Item = Vec<f64>> {
    blocks.iter().flat_map(|block| (0..block.len()).map(|row| block.row(row).collect()))
}

impl Levels<'_, '_> {
    /// `b[link + 1] - b[link]`, less the link's gap.
    pub(super) fn step(&self, link: usize) -> Vec<f64> {
        let [lower, upper] = [link, link + 1].map(|level| &self.members[level].coef);
        let mut step = Vec::from_iter(upper.iter().zip(lower).map(|(upper, lower)| upper - lower));
        step.iter_mut().zip(&self.links[link].gap).for_each(|(step, gap)| *step -= gap);
        step
    }

    /// Searches all the rows for these links. Levels cross if they do by more than `tolerance`
    /// and rounding.
    pub(super) fn closest(&self, links: &[usize], tolerance: f64) -> Result<Vec<Closest>> {
        if links.is_empty() {
            return Ok(Vec::new());
        }
        let setting = self.setting;
        let (width, runtime) = (setting.context.width(), setting.context.runtime);
        let search = Search {
            steps: links.iter().map(|&link| self.step(link)).collect(),
            metric: &setting.metric,
            fingerprint: setting.fingerprint(),
            count: OFFERED.at(width),
        };
        let mut lists = setting.scan(0.5, &search)?;
        let view = View { frame: &setting.survey.frame, tau: 0.5 };
        if let Some(points) = setting.points {
            let (mut more, _) = points.scan(view, &search, runtime)?;
            let candidates = more.iter_mut().flat_map(|list| &mut list.rows);
            candidates.for_each(|candidate| candidate.id += setting.data.rows());
            search.merge(&mut lists, more);
        }
        lists.iter_mut().for_each(|list| list.prune(search.count));

        let ids = BTreeSet::from_iter(lists.iter().flat_map(|list| &list.rows).map(|row| row.id));
        let ids = Vec::from_iter(ids);
        let mut rows = setting.gather(&ids)?;
        view.apply_to(&mut rows, runtime)?;
        let mut scales = Vec::new();
        let mut rows = Vec::from_iter(entries(&rows.blocks));
        for row in &mut rows {
            runtime.check()?;
            let length = norm(&setting.survey.whitening.transform.transposed_times(row));
            let exponent = ((width as f64).sqrt() / length).log2().round().clamp(-500.0, 500.0);
            let scale = 2f64.powi(exponent as i32);
            row.iter_mut().for_each(|entry| *entry *= scale);
            scales.push(scale);
        }

        let closest = |((&link, list), step): ((&usize, Shortlist), &Vec<f64>)| {
            let known = BTreeSet::from_iter(self.links[link].cuts.iter().map(|cut| cut.id));
            let [lower, upper] = [link, link + 1].map(|level| &self.members[level].coef);
            let mut found =
                Closest { link, cuts: Vec::new(), crossed: 0, depth: 0.0, nearly_crossed: false };
            let near = NEARLY * dot(&setting.centre, step);
            for Candidate { id, score, .. } in list.rows {
                let at = ids.partition_point(|&other| other < id);
                let (row, scale, gap) = (&rows[at], scales[at], dot(&rows[at], step));
                found.nearly_crossed |= gap <= near * scale;
                if known.contains(&id) {
                    continue;
                }
                let terms = row.iter().zip(lower.iter().zip(upper));
                let size: f64 = terms.map(|(x, (a, b))| x.abs() * (a.abs() + b.abs())).sum();
                if gap < -(tolerance + ZERO * (size + setting.survey.frame.spread)) {
                    (found.crossed, found.depth) = (found.crossed + 1, found.depth.max(-score));
                }
                found.cuts.push(Cut { id, row: row.clone(), scale, dual: 0.0, basic: false });
            }
            found
        };
        Ok(links.iter().zip(lists).zip(&search.steps).map(closest).collect())
    }
}

struct Candidate {
    /// The gap between the levels at this row, over its reach.
    score: f64,
    fingerprint: f64,
    id: usize,
}

/// The distinct rows with the lowest scores so far. No later one matters unless it is below `bar`.
struct Shortlist {
    rows: Vec<Candidate>,
    bar: f64,
}

impl Shortlist {
    /// Keeps the lowest `count`. Of equal rows, the first is kept.
    fn prune(&mut self, count: usize) {
        self.rows.sort_unstable_by(|a, b| {
            let by_row = a.fingerprint.total_cmp(&b.fingerprint).then(a.id.cmp(&b.id));
            a.score.total_cmp(&b.score).then(by_row)
        });
        self.rows.dedup_by_key(|row| (row.score, row.fingerprint));
        self.rows.truncate(count);
        if self.rows.len() == count {
            self.bar = self.rows[count - 1].score;
        }
    }
}

/// The pass that lists, for each step between levels, the `count` rows at which it is lowest.
struct Search<'a> {
    steps: Vec<Vec<f64>>,
    metric: &'a Metric,
    fingerprint: Vec<f64>,
    count: usize,
}

impl Pass for Search<'_> {
    type Summary = Vec<Shortlist>;

    fn cost(&self) -> usize {
        self.metric.cost() + self.steps.len() * (self.fingerprint.len() + 4)
    }

    fn start(&self, _: usize) -> Self::Summary {
        self.steps.iter().map(|_| Shortlist { rows: Vec::new(), bar: f64::INFINITY }).collect()
    }

    fn visit(&self, lists: &mut Self::Summary, _: usize, block: &Block) {
        let [mut reaches, mut prints, mut scores] = [(); 3].map(|()| Strip::default());
        self.metric.reach(block, &mut reaches);
        product(block, &self.fingerprint, &mut prints);
        // A row without weight is not constrained, and one of zeros has nothing to constrain.
        let counts =
            |&row: &usize| block.field(HIGH)[row] > 0.0 && block.row(row).any(|x| x != 0.0);
        let mut shrinks = [0.0; BLOCK_ROWS];
        (0..block.len()).filter(counts).for_each(|row| shrinks[row] = reaches[row].recip());
        for (list, step) in lists.iter_mut().zip(&self.steps) {
            product(block, step, &mut scores);
            let scores = &mut scores[..block.len()];
            for (score, &shrink) in scores.iter_mut().zip(&shrinks) {
                *score = if shrink > 0.0 { *score * shrink } else { f64::INFINITY };
            }
            if range(scores).0 >= list.bar {
                continue;
            }
            for (row, &score) in scores.iter().enumerate() {
                if score < list.bar {
                    let id = block.field(ID)[row] as usize;
                    list.rows.push(Candidate { score, fingerprint: prints[row], id });
                    if list.rows.len() >= 2 * self.count {
                        list.prune(self.count);
                    }
                }
            }
        }
    }

    fn merge(&self, lists: &mut Self::Summary, later: Self::Summary) {
        for (list, later) in lists.iter_mut().zip(later) {
            list.rows.extend(later.rows);
            list.prune(self.count);
        }
    }
}
