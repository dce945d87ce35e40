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
        let rows = self.read(Missing::Refused)?;
        let Grouped { points, data, node_of_row } =
            Points::read(x, rows.len(), increasing)?.group(rows, runtime)?;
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
        let rows = self.read(Missing::Refused)?;
        let Grouped { points, data, .. } =
            Points::read(x, rows.len(), increasing)?.group(rows, runtime)?;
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

#[cfg(test)]
mod tests {
    use ndarray::{Array2, aview1};

    use super::*;
    use crate::by_definition::*;

    const LOSSES: [Loss; 3] = [Loss::Squared, Loss::Quantile(0.375), Loss::Maximum];

    fn problem<'a>([y, weights]: &'a [Vec<f64>; 2], loss: Loss) -> Problem<'a> {
        let weights = Some(aview1(weights).into());
        Problem { y: aview1(y).into(), weights, loss, bounds: Interval::ALL }
    }

    #[test]
    fn each_loss_matches_its_definition_on_points_with_ties() {
        let mut random = Random::default();
        for case in 0..210 {
            let (rows, width) = (random.rows(1 + case % 7), 1 + case % 3);
            let x = Array2::from_shape_simple_fn((rows.len(), width), || random.index(3) as f64);
            let increasing = Vec::from_iter((0..width).map(|_| random.index(2) == 0));
            let sign = |k: usize| if increasing[k] { 1.0 } else { -1.0 };
            let below =
                |i: usize, j: usize| (0..width).all(|k| sign(k) * (x[[j, k]] - x[[i, k]]) >= 0.0);
            let expected = [
                least_squares(&rows, &below),
                smallest_quantile_fit(&rows, 0.375, &below),
                middle_maximum_fit(&rows, &below),
            ];
            let columns = responses_and_weights(&rows);
            for (loss, expected) in LOSSES.into_iter().zip(expected) {
                let found = problem(&columns, loss).on_points(
                    &x.view().into(),
                    &increasing,
                    Runtime::SERIAL,
                );
                assert_close(&found.unwrap(), &expected);
            }
        }
    }

    /// The three forms are cut by different algorithms. The grids are large enough for parallel parts,
    /// and some of their cells have no weight.
    #[test]
    fn a_grid_has_one_fit_as_a_grid_as_points_and_as_a_graph() {
        let (mut random, runtime) = (Random::default(), Runtime::PARALLEL);
        for (shape, noise) in [([70, 1, 65], 9.0), ([9, 1, 8], 0.5), ([12, 11, 10], 9.0)] {
            let (count, strides) = (shape.iter().product(), [shape[1] * shape[2], shape[2], 1]);
            let x = Array2::from_shape_fn((count, 3), |(cell, k)| {
                (cell / strides[k] % shape[k]) as f64
            });
            let y = x.rows().into_iter().map(|x| x[0] + x[1] - x[2] + noise * random.uniform());
            let columns = [y.collect(), random.whole_numbers(count, 9)];
            let mut edges = Vec::new();
            for ((cell, k), _) in x.indexed_iter().filter(|&(_, &place)| place > 0.0) {
                let [before, cell] = [cell - strides[k], cell].map(|cell| cell as i64);
                edges.push(if k < 2 { [before, cell] } else { [cell, before] });
            }
            let (increasing, axes) =
                ([true, true, false], Vec::from_iter((0..3).filter(|&k| shape[k] > 1)));
            let (x, rising) = (
                x.select(ndarray::Axis(1), &axes),
                Vec::from_iter(axes.iter().map(|&k| increasing[k])),
            );
            for problem in LOSSES.map(|loss| problem(&columns, loss)) {
                let on_grid = problem.on_grid(&shape, &increasing, runtime).unwrap();
                assert_close(&problem.on_dag(ndarray::aview2(&edges), runtime).unwrap(), &on_grid);
                assert_close(
                    &problem.on_points(&x.view().into(), &rising, runtime).unwrap(),
                    &on_grid,
                );
            }
        }
    }

    #[test]
    fn a_node_without_weight_is_midway_between_its_neighbours() {
        let columns = [vec![f64::NAN, 1.0, f64::NAN, 5.0, 9.0], vec![0.0, 1.0, 0.0, 1.0, 0.0]];
        for problem in LOSSES.map(|loss| problem(&columns, loss)) {
            assert_eq!(
                problem.on_grid(&[5], &[true], Runtime::SERIAL).unwrap(),
                [1.0, 1.0, 3.0, 5.0, 5.0]
            );
        }
    }

    #[test]
    fn a_surface_from_the_corners_predicts_as_a_scan_of_all_the_points_does() {
        let (mut random, runtime, increasing) = (Random::default(), Runtime::SERIAL, [true, false]);
        let [x, new] =
            [(); 2].map(|()| Array2::from_shape_simple_fn((300, 2), || random.index(25) as f64));
        let y = x.rows().into_iter().map(|x| x[0] - x[1] + 40.0 * random.uniform()).collect();
        let columns = [y, vec![1.0; 300]];
        let (problem, table) = (problem(&columns, Loss::Squared), x.view().into());
        let fitted = problem.on_points(&table, &increasing, runtime).unwrap();
        let corners = problem.corners(&table, &increasing, runtime).unwrap();
        assert!(corners.y.len() < 200);
        let kept = Array2::from_shape_vec((corners.y.len(), 2), corners.x).unwrap();
        let surface = Surface::new(&kept.view().into(), &corners.y, &increasing).unwrap();
        let [lower, middle, upper] = [Choice::Lower, Choice::Middle, Choice::Upper].map(|choice| {
            let mut out = [0.0; 300];
            surface.predict(&new.view().into(), choice, &mut out, runtime).unwrap();
            out
        });
        let all = Interval::spanning(fitted.iter().copied());
        for (row, point) in new.rows().into_iter().enumerate() {
            let under = (0..300).filter(|&i| x[[i, 0]] <= point[0] && x[[i, 1]] >= point[1]);
            let over = (0..300).filter(|&i| x[[i, 0]] >= point[0] && x[[i, 1]] <= point[1]);
            assert_eq!(lower[row], under.map(|i| fitted[i]).fold(all.low, f64::max));
            assert_eq!(upper[row], over.map(|i| fitted[i]).fold(all.high, f64::min));
            assert_eq!(middle[row], lower[row].midpoint(upper[row]));
        }
    }
}
