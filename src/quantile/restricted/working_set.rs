//! The columns that a penalised fit is solved for, whether X is dense or sparse.
//!
//! A coefficient *rests* at zero while the rows push it less than its penalty or a bound holds it.
//! Only the others are solved for. One pass then gives each column's *excess*, which is how far its
//! push is beyond what holds it at zero, and those with the largest join.

/// What suits one solver. An excess is in that solver's units.
pub(crate) struct Tuning {
    /// An excess counts from this size, which is its rounding.
    pub violated: f64,
    /// One that is this close to zero leaves the optimum in doubt of being unique.
    pub tied: f64,
    /// A set with this share of the columns takes the rest too, which saves all later rounds.
    pub nearly_all: f64,
    /// The most columns that the solver takes.
    pub most_columns: usize,
}

/// A column's part in an exchange.
#[derive(Clone, Copy)]
pub(crate) enum Standing {
    Stays,
    /// It is in the next set if its excess is among the largest.
    Competes,
    /// It is not in the next set.
    Waits,
}

pub(crate) struct WorkingSet {
    tuning: Tuning,
    /// For each column, whether it is in the set.
    inside: Vec<bool>,
}

impl WorkingSet {
    pub fn new(inside: Vec<bool>, tuning: Tuning) -> Self {
        Self { tuning, inside }
    }

    pub fn columns(&self) -> Vec<usize> {
        (0..self.inside.len()).filter(|&column| self.inside[column]).collect()
    }

    pub fn contains(&self, column: usize) -> bool {
        self.inside[column]
    }

    pub fn resting(&self) -> impl Iterator<Item = usize> {
        (0..self.inside.len()).filter(|&column| !self.inside[column])
    }

    /// How many resting columns must join. With none, the solution on the set is optimal.
    pub fn violated(&self, excess: &[f64]) -> usize {
        self.resting().filter(|&column| excess[column] > self.tuning.violated).count()
    }

    /// Whether every resting coefficient is zero in every optimum.
    pub fn rest_firmly(&self, excess: &[f64]) -> bool {
        self.resting().all(|column| excess[column] < -self.tuning.tied)
    }

    /// Makes the next set, and returns how many of the competing columns are in it.
    ///
    /// `standing` is given a column and whether it is in the set now. `wanted` is given the number
    /// that stay, and says how many should join them.
    pub fn exchange(
        &mut self,
        excess: &[f64],
        mut standing: impl FnMut(usize, bool) -> Standing,
        wanted: impl FnOnce(usize) -> usize,
    ) -> usize {
        let (mut held, mut competing) = (0, Vec::new());
        for (column, inside) in self.inside.iter_mut().enumerate() {
            let standing = standing(column, *inside);
            *inside = matches!(standing, Standing::Stays);
            match standing {
                Standing::Stays => held += 1,
                Standing::Competes => competing.push((excess[column], column)),
                Standing::Waits => {}
            }
        }
        let Tuning { nearly_all, most_columns, .. } = self.tuning;
        let count = wanted(held).min(most_columns.saturating_sub(held).max(1));
        let all = held + competing.len();
        let takes_all = (held + count) as f64 >= nearly_all * all as f64 && all <= most_columns;
        if !takes_all && count < competing.len() {
            competing.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
            competing.truncate(count);
        }
        competing.iter().for_each(|&(_, column)| self.inside[column] = true);
        competing.len()
    }
}
