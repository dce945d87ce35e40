//! Maximum loss. The least error is the largest `(y_i - y_j) / (1/w_i + 1/w_j)` over pairs with `i`
//! at or below `j`. Dinkelbach's iteration finds it: take the ratio of the pair that most violates
//! the present error, until none does. Equal weights need one step, and others a few.

use taufit_linalg::{Result, Runtime};

use crate::observation::Observation;
use crate::partial::observations::Observations;
use crate::partial::order::highest::{Order, Side};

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
        let ratio = worst.map_or(0.0, |(floor, ceiling)| floor.row.error_to_meet(ceiling.row));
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
    // Limits from above are negated during the search, so that the tightest is always the highest.
    let own = |node| {
        let rows = data.of(node).iter().filter(|row| row.weight > 0.0);
        rows.map(|&row| Limit { value: side.sign() * row.y - row.slack(error), row })
            .max_by(|a, b| a.value.total_cmp(&b.value))
            .unwrap_or(Limit { value: f64::NEG_INFINITY, row: Observation::default() })
    };
    let (values, rows): (Vec<_>, Vec<_>) =
        (0..data.nodes()).map(own).map(|Limit { value, row }| (value, row)).unzip();
    let limit = |source: u32| Limit {
        value: side.sign() * values[source as usize],
        row: rows[source as usize],
    };
    Ok(order.highest(side, &values, runtime)?.into_iter().map(limit).collect())
}
