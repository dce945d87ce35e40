//! Wolfe's algorithm for the point of a polytope that is nearest the origin.

use taufit_linalg::Square;
use taufit_linalg::square::{add_scaled, dot};

use crate::tolerances::DISTANCE_KNOWN;
use crate::{Error, Result};

/// It takes a few corners for each dimension. This many means that it is going round in circles.
const MAX_CORNERS: usize = 1000;

/// Starts from any `point` of the polytope. `lowest` returns a corner that is lowest along a vector.
pub(super) fn nearest(
    mut point: Vec<f64>,
    mut lowest: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    // The point is a convex combination of these, with these shares.
    let mut held = vec![(point.clone(), 1.0)];
    for _ in 0..MAX_CORNERS * point.len() {
        let square = dot(&point, &point);
        if square <= DISTANCE_KNOWN * DISTANCE_KNOWN {
            return Ok(vec![0.0; point.len()]);
        }
        let corner = lowest(&point)?;
        if square - dot(&point, &corner) <= DISTANCE_KNOWN * square {
            return Ok(point);
        }
        held.push((corner, 0.0));
        while !move_shares(&mut held)? {}
        let mut next = vec![0.0; point.len()];
        held.iter().for_each(|(corner, share)| add_scaled(&mut next, *share, corner));
        if dot(&next, &next) >= square {
            return Ok(point);
        }
        point = next;
    }
    Err(Error::Unproved("the rank scores of the tied rows did not settle"))
}

/// Moves towards the nearest point of the corners' affine hull. Returns whether that was reached;
/// if a share falls to zero on the way, its corner is dropped.
fn move_shares(held: &mut Vec<(Vec<f64>, f64)>) -> Result<bool> {
    let scale = held
        .iter()
        .map(|(corner, _)| dot(corner, corner))
        .fold(DISTANCE_KNOWN * DISTANCE_KNOWN, f64::max);
    let mut gram = Square::zeros(held.len());
    for (j, (corner, _)) in held.iter().enumerate() {
        let entries = gram.column_mut(j).iter_mut().zip(held.iter());
        entries.for_each(|(entry, (other, _))| *entry = scale + dot(corner, other));
    }
    let mut goal = vec![1.0; held.len()];
    gram.cholesky().ok_or(Error::Overflow)?.solve_normal(&mut goal);
    let total: f64 = goal.iter().sum();
    goal.iter_mut().for_each(|share| *share /= total);

    let falling = held.iter().zip(&goal).enumerate().filter(|(_, (_, goal))| **goal < 0.0);
    let steps = falling.map(|(k, ((_, share), goal))| (k, share / (share - goal)));
    let first = steps.min_by(|a, b| a.1.total_cmp(&b.1));
    let step = first.map_or(1.0, |(_, step)| step);
    held.iter_mut().zip(goal).for_each(|((_, share), goal)| *share += step * (goal - *share));
    Ok(first.map(|(k, _)| held.remove(k)).is_none())
}
