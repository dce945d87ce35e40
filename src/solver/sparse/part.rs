//! The sparse simplex on part of a problem, which the caller writes out a row at a time.

use taufit_linalg::{BLOCK_ROWS, Block, Runtime};

use super::design::{Design, Lists};
use super::problem::{Problem, Whole};
use super::simplex::Simplex;
use crate::Result;

/// What a row has beside its entries.
pub struct Row {
    pub response: f64,
    pub interval: [f64; 2],
    pub noise: f64,
    /// Its residual near the optimum. The rows with the smallest make the first basis.
    pub residual: f64,
}

/// Rows of full rank, in columns of like size.
pub struct Part {
    entries: Lists,
    rows: Vec<Row>,
    whole: Whole,
}

pub struct Optimum {
    pub coef: Vec<f64>,
    pub rows: Vec<Standing>,
    pub unique: bool,
    pub pivots: usize,
}

/// Where a row is at the optimum.
#[derive(Clone, Copy)]
pub struct Standing {
    /// Zero if it is within rounding of that.
    pub residual: f64,
    pub dual: f64,
    pub basic: bool,
}

impl Part {
    pub fn new(whole: Whole) -> Self {
        Self { entries: Lists::with_capacity(0, 0), rows: Vec::new(), whole }
    }

    /// Adds a row, whose entries start at the column `first`.
    pub fn push(&mut self, row: Row, first: usize, entries: impl Iterator<Item = f64>) {
        let entries = (first..).zip(entries).filter(|&(_, entry)| entry != 0.0);
        entries.for_each(|(column, entry)| self.entries.push(column, entry));
        self.entries.close();
        self.whole.noise.push(row.noise);
        self.rows.push(row);
    }

    /// The optimum, unless it is more than `budget` pivots away. The pivots keep to the `band` rows
    /// with the smallest residuals for as long as they can.
    pub fn solve(
        self,
        band: usize,
        budget: usize,
        runtime: Runtime<'_>,
    ) -> Result<Option<Optimum>> {
        let Self { entries, rows, whole } = self;
        let each = |value: fn(&Row) -> f64| Vec::from_iter(rows.iter().map(value));
        let design = Design {
            starts: vec![0],
            group: Vec::new(),
            sparse: entries,
            sparse_width: whole.pull.len(),
            blocks: rows.chunks(BLOCK_ROWS).map(|rows| Block::zeros(rows.len(), 0, 0)).collect(),
        };
        let problem = Problem {
            design: &design,
            response: &each(|row| row.response),
            low: each(|row| row.interval[0]),
            high: each(|row| row.interval[1]),
            preference: &each(|_| 0.0),
            slopes: 0,
        };
        let (near, mut nearest) = (each(|row| row.residual), Vec::from_iter(0..rows.len()));
        if band < rows.len() {
            nearest.select_nth_unstable_by(band, |&a, &b| near[a].abs().total_cmp(&near[b].abs()));
        }
        let band = (2 * band < rows.len()).then(|| &nearest[..band]);
        let mut simplex = Simplex::new(&problem, near, band, runtime)?.within(&whole)?;
        if !simplex.run(budget)? {
            return Ok(None);
        }
        let vertex = simplex.vertex();
        let standing = |(at, row): (usize, &Row)| Standing {
            residual: vertex.residuals[at],
            dual: row.interval[usize::from(vertex.above[at])],
            basic: false,
        };
        let mut rows = Vec::from_iter(rows.iter().enumerate().map(standing));
        for &(row, dual) in &vertex.basis {
            rows[row] = Standing { residual: 0.0, dual, basic: true };
        }
        let (coef, pivots) = (vertex.coef.to_vec(), simplex.pivots);
        Ok(Some(Optimum { coef, rows, unique: simplex.into_unique()?, pivots }))
    }
}
