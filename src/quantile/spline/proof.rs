//! The check that a curve and a dual are both optimal, made apart from the simplex's own sums.

use taufit_linalg::Total;

use super::problem::{Costs, Knot, Reader, Reading, Row, sag};
use crate::tolerances::{DUAL_PROOF, PRIMAL_PROOF};

/// Whether the curve bends only as its knots say, and never falls if it must not.
pub(super) fn has_shape(knots: &[Knot], costs: Costs) -> bool {
    let bends = knots.windows(3).all(|three| {
        let (sag, size) = sag(&three[0], &three[1], &three[2]);
        sag * f64::from(three[1].side) >= -PRIMAL_PROOF * (size + 1.0)
    });
    let rises =
        |two: &[Knot]| two[1].value - two[0].value >= -PRIMAL_PROOF * (two[0].value.abs() + 1.0);
    bends && (!costs.rising || knots.windows(2).all(rises))
}

/// Whether `duals` is feasible and complementary to the curve. A typical response is about 1.
pub(super) fn is_optimal(rows: &[Row], costs: Costs, knots: &[Knot], duals: &[f64]) -> bool {
    let slack = DUAL_PROOF * duals.iter().map(|dual| dual.abs()).sum::<f64>();
    let mut curve = Reader { knots };
    let complementary = rows.iter().zip(duals).all(|(row, &dual)| {
        let Reading { value, size } = curve.at(row.x);
        let tied = (row.y - value).abs() <= PRIMAL_PROOF * (size + 1.0);
        let inside = row.low - slack <= dual && dual <= row.high + slack;
        if tied { inside } else { dual == if row.y > value { row.high } else { row.low } }
    });
    complementary && has_shape(knots, costs) && moments_fit(rows, costs, knots, duals, slack)
}

/// Whether the loads balance, with a moment that stays within the costs and meets them at each bend.
///
/// The multiplier of a flat can lower the moment anywhere along it, so the scan carries the interval
/// of the moments that can be reached.
fn moments_fit(rows: &[Row], costs: Costs, knots: &[Knot], duals: &[f64], slack: f64) -> bool {
    let room = slack * (rows[rows.len() - 1].x - rows[0].x);
    let (mut shear, mut lowest, mut highest, mut next) = (Total::default(), 0.0, 0.0, 1);
    for (pair, &dual) in rows.windows(2).zip(duals) {
        shear.add(dual);
        if pair[1].x == pair[0].x {
            continue;
        }
        let change = shear.value() * (pair[1].x - pair[0].x);
        lowest = if knots[next - 1].flat { f64::NEG_INFINITY } else { lowest + change };
        highest += change;
        let (mut floor, mut ceiling) = (-costs.down, costs.up);
        if pair[1].x == knots[next].x {
            floor = costs.moment(knots[next].side);
            (ceiling, next) = (floor, next + 1);
        }
        (lowest, highest) = (f64::max(lowest, floor - room), f64::min(highest, ceiling + room));
        if lowest > highest {
            return false;
        }
    }
    shear.add(duals[rows.len() - 1]);
    shear.value().abs() <= slack
}
