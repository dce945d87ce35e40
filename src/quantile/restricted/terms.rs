//! A penalty, bounds and constraints as rows of the one problem.
//!
//! `lambda |b_j|` is the row `e_j` with response 0 and the interval `(-lambda, lambda)`. `a'b >= c`
//! is the row `a` with response `c` and the interval `(0, inf)`; an equality is open at both ends.

use ndarray::ArrayView2;
use taufit_linalg::{BLOCK_ROWS, Block, Runtime, require};
use taufit_solver::data::checks::check_levels;
use taufit_solver::data::collinearity::Rank;
use taufit_solver::data::field::{self, HIGH, ID, LOW, RESPONSE};
use taufit_solver::data::pass::Scan;
use taufit_solver::data::rows::Rows;
use taufit_solver::problem::{Context, Linear};
use taufit_solver::{Dense, RowSource, simplex};

use super::units::equilibrate;
use crate::{Error, Result};

/// An error names at most this many constraints.
const LISTED: usize = 20;

/// What is added to the weighted sum of check losses. Limits are infinite where there are none.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// The factor on the size of each coefficient.
    pub penalties: &'a [f64],
    /// The lower and the upper limit of each coefficient.
    pub bounds: [&'a [f64]; 2],
    /// Constraints by coefficients.
    pub matrix: ArrayView2<'a, f64>,
    /// The lower and the upper limit of each constraint.
    pub limits: [&'a [f64]; 2],
}

pub(super) fn check(data: &Dense<'_>, taus: &[f64], terms: Terms<'_>) -> Result<()> {
    check_levels(taus)?;
    require(data.rows() > 0 && data.width() > 0, || "X is empty".into())?;
    terms.validate(data.width())
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Column(usize),
    Constraint(usize),
}

/// One row. A bound at zero shares the row of the penalty, which would otherwise tie with it.
pub(super) struct Term {
    pub origin: Origin,
    pub target: f64,
    pub penalty: f64,
    /// Whether the target is a lower limit, and whether it is an upper one.
    pub limiting: [bool; 2],
}

impl Term {
    /// Takes its column's penalty, if this is the row that carries it.
    pub fn set_penalty(&mut self, penalties: &[f64]) {
        if let (Origin::Column(column), 0.0) = (self.origin, self.target) {
            self.penalty = penalties[column];
        }
    }

    /// The dual interval.
    pub fn interval(&self) -> [f64; 2] {
        let end = |limiting: bool| if limiting { f64::INFINITY } else { self.penalty };
        [-end(self.limiting[1]), end(self.limiting[0])]
    }
}

impl Terms<'_> {
    pub(super) fn validate(&self, width: usize) -> Result<()> {
        let count = self.matrix.nrows();
        let shaped = (self.penalties.len(), self.matrix.ncols()) == (width, width)
            && self.bounds.iter().all(|bounds| bounds.len() == width)
            && self.limits.iter().all(|limits| limits.len() == count);
        require(shaped, || "the penalties, bounds and constraints do not match X".into())
    }

    /// Whether there is no bound and no constraint.
    pub(super) fn are_penalties_alone(&self) -> bool {
        self.matrix.nrows() == 0
            && self.bounds.iter().flat_map(|ends| *ends).all(|end| end.is_infinite())
    }

    pub(super) fn is_constrained(&self, column: usize) -> bool {
        self.matrix.column(column).iter().any(|&entry| entry != 0.0)
    }

    /// Whether a coefficient is held at zero until the rest of the fit pushes it hard enough.
    pub(super) fn may_rest(&self, column: usize, penalty: f64) -> bool {
        let [lower, upper] = self.bounds.map(|bounds| bounds[column]);
        let kinked = penalty > 0.0 || lower == 0.0 || upper == 0.0;
        kinked && lower <= 0.0 && 0.0 <= upper && !self.is_constrained(column)
    }

    /// The rows of every constraint, and those of these columns.
    pub(super) fn listed(&self, columns: &[usize], penalties: &[f64]) -> Vec<Term> {
        let mut terms = Vec::new();
        let mut add = |origin, [lower, upper]: [f64; 2], penalty: f64| {
            let targets = [lower, upper, if penalty > 0.0 { 0.0 } else { f64::INFINITY }];
            for (place, &target) in targets.iter().enumerate() {
                if target.is_finite() && !targets[..place].contains(&target) {
                    let penalty = if target == 0.0 { penalty } else { 0.0 };
                    let limiting = [target == lower, target == upper];
                    terms.push(Term { origin, target, penalty, limiting });
                }
            }
        };
        for &j in columns {
            add(Origin::Column(j), self.bounds.map(|bounds| bounds[j]), penalties[j]);
        }
        for i in 0..self.matrix.nrows() {
            add(Origin::Constraint(i), self.limits.map(|limits| limits[i]), 0.0);
        }
        terms
    }

    /// The terms over these columns, in the caller's units and numbered from `first`.
    pub(super) fn rows(&self, terms: &[Term], columns: &[usize], first: usize) -> Rows {
        let block = |(index, terms): (usize, &[Term])| {
            let mut block = Block::empty(columns.len(), field::COUNT);
            block.reshape(terms.len(), columns.len());
            for (place, &column) in columns.iter().enumerate() {
                for (entry, term) in block.column_mut(place).iter_mut().zip(terms) {
                    *entry = match term.origin {
                        Origin::Column(own) => f64::from(own == column),
                        Origin::Constraint(row) => self.matrix[(row, column)],
                    };
                }
            }
            for (row, term) in terms.iter().enumerate() {
                block.field_mut(RESPONSE)[row] = term.target;
                block.field_mut(ID)[row] = (first + index * BLOCK_ROWS + row) as f64;
            }
            block
        };
        let blocks = terms.chunks(BLOCK_ROWS).enumerate().map(block).collect();
        Rows { blocks, width: columns.len() }
    }

    /// Fails if the least total violation of the constraints is proved to be above zero.
    pub(super) fn require_feasible(&self, runtime: Runtime<'_>) -> Result<()> {
        let columns = Vec::from_iter((0..self.matrix.ncols()).filter(|&j| self.is_constrained(j)));
        let mut terms = self.listed(&columns, self.penalties);
        terms.retain(|term| term.limiting.contains(&true));
        if terms.is_empty() {
            return Ok(());
        }
        let mut rows = self.rows(&terms, &columns, 0);
        equilibrate(&mut rows);
        for (row, term) in terms.iter().enumerate() {
            rows.set(row, LOW, -f64::from(term.limiting[1]));
            rows.set(row, HIGH, f64::from(term.limiting[0]));
        }
        let rank = Rank::new(&rows, columns.iter().map(|_| 0.0), runtime)?;
        let kept = rank.kept();
        rows.retain_columns(&kept);
        let whitening = rank.whitening(&kept);
        let mut context = Context::new(runtime, &whitening, 0.0);
        context.preference = vec![0.0; kept.len()];
        // At a feasible point all duals vanish, so their rounding is set by the intervals.
        let start = vec![0.0; kept.len()];
        let none = Linear { sum: start.clone(), mass: terms.len() as f64 };
        let mut search = simplex::Resumed::with_limits(&context, runtime, &rows, &none, start, [])?;
        let vertex = match search.solve(&mut context, &rows) {
            Ok(Ok(vertex)) => vertex,
            Ok(Err(_)) | Err(Error::Unproved(_)) => return Ok(()),
            Err(error) => return Err(error),
        };
        if rows.loss(&vertex.coef, terms.len()) == 0.0 {
            return Ok(());
        }

        // The rows with a dual cannot all hold.
        let mut duals = rows.scan(&vertex.duals(), runtime)?;
        vertex.basis.iter().for_each(|&(row, dual)| duals[row] = dual);
        let involved = || terms.iter().zip(&duals).filter(|(_, dual)| dual.abs() > 1e-9);
        let mut listed = Vec::from_iter(involved().filter_map(|(term, _)| match term.origin {
            Origin::Constraint(row) => Some(row.to_string()),
            Origin::Column(_) => None,
        }));
        let bounds = if listed.len() < involved().count() { " within the bounds" } else { "" };
        listed.dedup();
        let more = if listed.len() > LISTED { ", ..." } else { "" };
        let listed = listed[..listed.len().min(LISTED)].join(", ");
        require(false, || {
            format!(
                "the constraints are infeasible: no coefficients{bounds} meet row(s) {listed}{more}"
            )
        })
    }
}
