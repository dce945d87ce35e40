//! Maximum loss. The least error is the largest `(y_i - y_j) / (1/w_i + 1/w_j)` over pairs with `i`
//! at or below `j`. Dinkelbach's iteration finds it: take the ratio of the pair that most violates
//! the present error, until none does. Equal weights need one step, and others a few.

use taufit_linalg::{Result, Runtime};

use crate::partial::observations::{Observation, Observations};
use crate::partial::order::{Order, Side};

/// The mean of the smallest and the largest optimum, kept between the least response at or above
/// each node and the greatest at or below it. Light nodes would otherwise be fitted far off.
pub fn fit(order: &impl Order, mut data: Observations, runtime: Runtime<'_>) -> Result<Vec<f64>> {
    let scale = data.rescale();
    let limits = |error, side| tightest(order, &data, error, side, runtime);
    let (greatest, least) = (limits(0.0, Side::Below)?, limits(0.0, Side::Above)?);
    let (mut error, mut floors, mut ceilings) = (0.0, greatest.clone(), least.clone());
    loop {
        let violation = |(floor, ceiling): &(&Limit, &Limit)| floor.value - ceiling.value;
        let worst =
            floors.iter().zip(&ceilings).max_by(|a, b| violation(a).total_cmp(&violation(b)));
        let ratio = worst.map_or(0.0, |(Limit { row: early, .. }, Limit { row: late, .. })| {
            (early.y - late.y) / (early.weight.recip() + late.weight.recip())
        });
        if ratio <= error {
            break;
        }
        (error, floors, ceilings) =
            (ratio, limits(ratio, Side::Below)?, limits(ratio, Side::Above)?);
    }
    let value = |node: usize| {
        let middle = floors[node].value.midpoint(ceilings[node].value);
        middle.max(least[node].value).min(greatest[node].value) / scale
    };
    Ok((0..data.nodes()).map(value).collect())
}

/// A bound on a node's value, and the observation that sets it.
#[derive(Clone, Copy)]
struct Limit {
    value: f64,
    row: Observation,
}

/// For each node, the tightest bound that the observations on one side of it set at this error.
fn tightest(
    order: &impl Order,
    data: &Observations,
    error: f64,
    side: Side,
    runtime: Runtime<'_>,
) -> Result<Vec<Limit>> {
    let own = |node| {
        let rows = data.of(node).iter().filter(|row| row.weight > 0.0);
        rows.map(|&row| (side.sign() * row.y - (error / row.weight).min(0.25 * f64::MAX), row))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or((f64::NEG_INFINITY, Observation { y: 0.0, weight: 0.0 }))
    };
    let (values, rows): (Vec<_>, Vec<_>) = (0..data.nodes()).map(own).unzip();
    let limit = |source: u32| Limit {
        value: side.sign() * values[source as usize],
        row: rows[source as usize],
    };
    Ok(order.highest(side, &values, runtime)?.into_iter().map(limit).collect())
}
