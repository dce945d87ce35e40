//! Exact isotonic regression on partial orders: graphs, grids, and points in any dimension.
//!
//! Minimises the weighted loss of `y - fitted`, subject to `fitted[i] <= fitted[j]` wherever `i` is
//! below `j`. A node without weight gets the midpoint of the values that would keep the order.
//!
//! A *node* is a vertex, a cell or a distinct point. `partition` splits the nodes again and again at
//! a threshold; `loss` chooses the thresholds, and `order` finds which nodes lie above one.

mod gain;
mod loss;
mod observations;
mod order;
mod partition;
mod surface;

use ndarray::ArrayView2;
use taufit_linalg::{Result, Runtime, Table, Values, require};

use crate::observation::Observation;
use crate::{Interval, Loss, Model};
use observations::{Missing, Observations};
use order::cloud::Cloud;
use order::dag::Dag;
use order::flow::Network;
use order::grid::{Grid, orient};
use order::highest::{Order, Side};
use order::plane::Plane;
use order::points::{Grouped, Points};
use order::staircase::Staircase;
use partition::Part;
pub use surface::{Choice, Corners, Surface};

/// What is fitted, whatever the order.
pub struct Problem<'a> {
    pub y: Values<'a>,
    pub weights: Option<Values<'a>>,
    pub loss: Loss,
    /// The least and the greatest fitted value allowed.
    pub bounds: Interval,
}

impl Problem<'_> {
    /// The fit that rises along each of `edges`, whose rows are `[lower, upper]`.
    pub fn on_dag(&self, edges: ArrayView2<'_, i64>, runtime: Runtime<'_>) -> Result<Vec<f64>> {
        let rows = self.read(Missing::Allowed)?;
        let dag = Dag::new(rows.len(), edges, runtime)?;
        let data = Observations::single(dag.rows.iter().map(|&row| rows[row as usize]).collect());
        let values = self.solve(&dag, Network { edges: dag.edges.clone() }, data, runtime)?;
        let mut fitted = vec![0.0; rows.len()];
        for (&row, value) in dag.rows.iter().zip(values) {
            fitted[row as usize] = value;
        }
        Ok(fitted)
    }

    /// The fit that is monotone along each axis of an array of this shape, in row-major order.
    pub fn on_grid(
        &self,
        shape: &[usize],
        increasing: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let mut cells = self.read(Missing::Allowed)?;
        let size = shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
        require(size == Some(cells.len()) && increasing.len() == shape.len(), || {
            format!("y and increasing do not match the shape {shape:?}")
        })?;
        orient(&mut cells, shape, increasing);
        let (grid, data) = (Grid::new(shape), Observations::single(cells));
        let mut fitted = match grid.lengths[..] {
            [] | [_] => self.solve(&grid, Staircase::new(1, data.nodes()), data, runtime),
            [rows, columns] => self.solve(&grid, Staircase::new(rows, columns), data, runtime),
            _ => {
                Network::ensure_room(grid.lengths.len() * data.nodes())?;
                self.solve(&grid, Network { edges: grid.edges().collect() }, data, runtime)
            }
        }?;
        orient(&mut fitted, shape, increasing);
        Ok(fitted)
    }

    /// The fit that is monotone in each column of `x`. Equal rows share a value.
    pub fn on_points(
        &self,
        x: &Table<'_>,
        increasing: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let Grouped { points, data, node_of_row } = self.group(x, increasing, runtime)?;
        let values = self.solve_points(&points, data, runtime)?;
        Ok(node_of_row.into_iter().map(|node| values[node as usize]).collect())
    }

    /// The points of the fit by [`Problem::on_points`] that a [`Surface`] needs to predict.
    pub fn corners(
        &self,
        x: &Table<'_>,
        increasing: &[bool],
        runtime: Runtime<'_>,
    ) -> Result<Corners> {
        let Grouped { points, data, .. } = self.group(x, increasing, runtime)?;
        let occupied = data.occupied();
        let values = self.solve_points(&points, data, runtime)?;
        let kept = (0..points.count()).filter(|&node| occupied[node]);
        let values: Vec<f64> = kept.clone().map(|node| values[node]).collect();
        Corners::of(&points.select(kept), &values, increasing, runtime)
    }

    fn read(&self, missing: Missing) -> Result<Vec<Observation>> {
        Model { loss: self.loss, bounds: self.bounds, ..Model::default() }.validate()?;
        observations::read(&self.y, self.weights.as_ref(), missing)
    }

    fn group(&self, x: &Table<'_>, increasing: &[bool], runtime: Runtime<'_>) -> Result<Grouped> {
        let rows = self.read(Missing::Refused)?;
        Points::read(x, rows.len(), increasing)?.group(&rows, runtime)
    }

    fn solve_points(
        &self,
        points: &Points,
        data: Observations,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        if points.width <= 2 {
            let heights = (0..points.count()).map(|point| points.at(point)[points.width - 1]);
            self.solve(points, Plane::new(heights), data, runtime)
        } else {
            self.solve(points, Cloud::new(points.clone()), data, runtime)
        }
    }

    /// The value of each node. `whole` is the same order, in the form that is cut.
    fn solve(
        &self,
        order: &impl Order,
        whole: impl Part,
        data: Observations,
        runtime: Runtime<'_>,
    ) -> Result<Vec<f64>> {
        let occupied = data.occupied();
        let mut values = match self.loss {
            Loss::Squared => loss::squared::fit(whole, data, runtime),
            Loss::Quantile(tau) => loss::quantile::fit(whole, data, tau, runtime),
            Loss::Maximum => loss::maximum::fit(order, data, runtime),
        }?;
        // For each of these losses, the clipped optimum is optimal within the bounds.
        values.iter_mut().for_each(|value| *value = self.bounds.clamp(*value));
        if occupied.contains(&false) {
            fill_empty(order, &occupied, &mut values, runtime)?;
        }
        Ok(values)
    }
}

/// Gives each empty node the midpoint of the highest value below it and the lowest above it. The
/// extremes of the fit stand in for a side that has none.
fn fill_empty(
    order: &impl Order,
    occupied: &[bool],
    values: &mut [f64],
    runtime: Runtime<'_>,
) -> Result<()> {
    let envelope = |side: Side| -> Result<Vec<f64>> {
        let sign = side.sign();
        let known = values.iter().zip(occupied).map(|(&value, &has)| has.then_some(sign * value));
        let least = Interval::spanning(known.clone().flatten()).low;
        let known: Vec<f64> = known.map(|value| value.unwrap_or(least)).collect();
        let sources = order.highest(side, &known, runtime)?;
        Ok(sources.into_iter().map(|source| sign * known[source as usize]).collect())
    };
    let (floors, ceilings) = (envelope(Side::Below)?, envelope(Side::Above)?);
    for node in (0..values.len()).filter(|&node| !occupied[node]) {
        values[node] = floors[node].midpoint(ceilings[node]);
    }
    Ok(())
}
