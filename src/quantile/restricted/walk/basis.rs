//! A basis of the working columns, and the rows of the band written in terms of it.
//!
//! A basis row has a *slot*, which is a column of the tableau. Any other row has a *line*, which is
//! a row of it. An entry is how fast the line's fitted value rises along the slot's edge: when the
//! slot's fitted value rises, and those of the other slots stay.

use faer::Mat;
use taufit_linalg::Runtime;
use taufit_linalg::simd::vectorised;
use taufit_linalg::square::{add_scaled, mapped_dot, norm};

use super::design::{Design, Probe};
use super::tableau::Tableau;
use crate::Result;

/// Rows join the tableau this many at a time, which bounds the copies of them.
const JOINING_ROWS: usize = 2048;

/// A row of the data, or the row `e_j` of a coefficient's penalty, whose residual is `-b_j`.
#[derive(Clone, Copy)]
pub(super) enum Row {
    Data(usize),
    Penalty(usize),
}

impl Row {
    pub fn data(self) -> Option<usize> {
        if let Self::Data(row) = self { Some(row) } else { None }
    }

    pub fn penalty(self) -> Option<usize> {
        if let Self::Penalty(column) = self { Some(column) } else { None }
    }
}

/// A row with its dual and that dual's interval. Outside the basis the dual is at one end.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub row: Row,
    pub dual: f64,
    pub low: f64,
    pub high: f64,
}

impl Member {
    pub fn new(row: Row) -> Self {
        Self { row, dual: 0.0, low: 0.0, high: 0.0 }
    }

    /// The dual of a row whose residual has the sign of `side`.
    pub fn end(&self, side: f64) -> f64 {
        if side > 0.0 { self.high } else { self.low }
    }

    /// The point of the interval that is nearest to the dual.
    pub fn clamped(&self) -> f64 {
        self.dual.max(self.low).min(self.high)
    }
}

pub(super) struct Basis {
    pub tableau: Tableau,
    pub slots: Vec<Member>,
    /// For each slot, the random sums of `X e` for its edge `e`.
    pub probes: Vec<Probe>,
    pub lines: Vec<Member>,
    /// For each line: 1 or -1 as its dual is at the top or the bottom, and its residual times that.
    pub sides: Vec<f64>,
    pub gaps: Vec<f64>,
}

impl Basis {
    pub fn new() -> Self {
        let (slots, probes, lines) = (Vec::new(), Vec::new(), Vec::new());
        Self { tableau: Tableau::new(), slots, probes, lines, sides: Vec::new(), gaps: Vec::new() }
    }

    /// About the length of `X e` for the edge of a slot.
    pub fn length(&self, slot: usize) -> f64 {
        norm(&self.probes[slot])
    }

    /// The lines of the coefficients in use, each with its column. They hold the basis's inverse.
    pub fn used(&self) -> impl Iterator<Item = (usize, usize)> {
        self.lines.iter().enumerate().filter_map(|(line, one)| Some((line, one.row.penalty()?)))
    }

    /// Drops the resting columns and the rows of the band that are not to be kept.
    pub fn retain(
        &mut self,
        keeps_column: impl Fn(usize) -> bool,
        keeps_row: impl Fn(usize) -> bool,
    ) {
        for slot in (0..self.slots.len()).rev() {
            if self.slots[slot].row.penalty().is_some_and(|column| !keeps_column(column)) {
                self.slots.swap_remove(slot);
                self.probes.swap_remove(slot);
                self.tableau.swap_remove_column(slot);
            }
        }
        let leaves = |&line: &usize| self.lines[line].row.data().is_some_and(|row| !keeps_row(row));
        let leaving = Vec::from_iter((0..self.lines.len()).rev().filter(leaves));
        self.tableau.swap_remove_rows(&leaving);
        for line in leaving {
            self.lines.swap_remove(line);
            self.sides.swap_remove(line);
            self.gaps.swap_remove(line);
        }
    }

    /// Adds columns at rest. `probes` has those of all the columns.
    pub fn add_columns(
        &mut self,
        design: &Design<'_>,
        columns: &[usize],
        probes: &[Probe],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        // The edge of a new column is its own axis, less the edges that undo its basis entries.
        let wanted = Vec::from_iter(columns.iter().copied().map(Some));
        let entries = |members: &[Member]| {
            design.gather(&Vec::from_iter(members.iter().map(|one| one.row.data())), &wanted)
        };
        let in_basis = entries(&self.slots);
        self.tableau.push_columns(entries(&self.lines).as_ref(), in_basis.as_ref(), runtime)?;
        for (place, &column) in columns.iter().enumerate() {
            let mut probe = probes[column];
            for (entry, other) in in_basis.col_as_slice(place).iter().zip(&self.probes) {
                add_scaled(&mut probe, -entry, other);
            }
            self.probes.push(probe);
            self.slots.push(Member::new(Row::Penalty(column)));
        }
        Ok(())
    }

    /// Adds rows of the data to the band. Their sides and gaps are yet to be set.
    pub fn add_rows(
        &mut self,
        design: &Design<'_>,
        rows: &[usize],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (sources, used): (Vec<_>, Vec<_>) =
            self.used().map(|(line, j)| (line, Some(j))).unzip();
        let resting = Vec::from_iter(self.slots.iter().map(|slot| slot.row.penalty()));
        for rows in rows.chunks(JOINING_ROWS) {
            let wanted = Vec::from_iter(rows.iter().copied().map(Some));
            let [given, factors]: [Mat<f64>; 2] =
                [&resting, &used].map(|columns| design.gather(&wanted, columns));
            self.tableau.push_rows(given.as_ref(), factors.as_ref(), &sources, runtime)?;
        }
        self.lines.extend(rows.iter().map(|&row| Member::new(Row::Data(row))));
        self.sides.resize(self.lines.len(), 1.0);
        self.gaps.resize(self.lines.len(), 0.0);
        Ok(())
    }

    /// The sum of `factors[j] * map(e_j)` over the entries of each slot's edge `e`.
    pub fn over_edges(
        &self,
        factors: &[f64],
        map: impl Fn(f64) -> f64 + Copy + Sync,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let factor = |member: &Member| member.row.penalty().map_or(0.0, |column| factors[column]);
        let (by_line, mut sums) =
            (Vec::from_iter(self.lines.iter().map(factor)), vec![0.0; self.slots.len()]);
        runtime.for_each(&mut sums, by_line.len(), |slot, sum| {
            let others = vectorised(
                #[inline(always)]
                || mapped_dot(self.tableau.column(slot), &by_line, map),
            );
            *sum = others + factor(&self.slots[slot]) * map(1.0);
        })?;
        Ok(sums)
    }

    /// Adds to `coef` the move that raises the basis rows of the data by `rises`, in their order.
    pub fn raise(&self, rises: &[f64], coef: &mut [f64]) {
        let mut moves = vec![0.0; self.lines.len()];
        let slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].row.data().is_some());
        for (slot, &rise) in slots.zip(rises) {
            vectorised(
                #[inline(always)]
                || add_scaled(&mut moves, rise, self.tableau.column(slot)),
            );
        }
        self.used().for_each(|(line, column)| coef[column] += moves[line]);
    }
}
