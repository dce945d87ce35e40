//! Each order's cuts against every upper set, and its searches against a scan.

use ndarray::Array2;
use taufit_linalg::Runtime;

use super::cloud::Cloud;
use super::dag::Dag;
use super::flow::Network;
use super::grid::Grid;
use super::highest::{Order, Side};
use super::plane::Plane;
use super::points::Points;
use super::staircase::Staircase;
use crate::by_definition::{Below, Random, contains, upper_sets};
use crate::partial::gain::Gain;
use crate::partial::partition::Part;

/// Cuts `part`, which holds these `nodes` of the whole order, and then each of its sides.
fn check_cuts<P: Part>(mut part: P, nodes: &[usize], below: Below<'_>, random: &mut Random) {
    let gains = Vec::from_iter(nodes.iter().map(|_| random.index(7) as Gain - 3));
    let (mut upper, mut scratch) = (vec![false; nodes.len()], P::Scratch::default());
    part.cut(&gains, &mut upper, &mut scratch, Runtime::SERIAL).unwrap();

    let members = |set: u32| (0..nodes.len()).filter(move |&i| contains(set, i));
    let loss_and_size =
        |&set: &u32| (-members(set).map(|i| gains[i]).sum::<Gain>(), set.count_ones());
    let sets = upper_sets(nodes.len(), &|i, j| below(nodes[i], nodes[j]));
    let best = sets.into_iter().min_by_key(loss_and_size).unwrap();
    assert_eq!(upper, Vec::from_iter((0..nodes.len()).map(|i| contains(best, i))));

    if upper.contains(&true) && upper.contains(&false) {
        for (side, set) in part.split(&upper, &mut scratch).into_iter().zip([!best, best]) {
            check_cuts(side, &Vec::from_iter(members(set).map(|i| nodes[i])), below, random);
        }
    }
}

fn check(
    order: &impl Order,
    whole: impl Part,
    count: usize,
    below: Below<'_>,
    random: &mut Random,
) {
    check_cuts(whole, &Vec::from_iter(0..count), below, random);
    check_searches(order, count, below, random);
}

fn check_searches(order: &impl Order, count: usize, below: Below<'_>, random: &mut Random) {
    let values = random.whole_numbers(count, count);
    for side in [Side::Below, Side::Above] {
        let found = order.highest(side, &values, Runtime::SERIAL).unwrap();
        for (node, source) in found.into_iter().map(|source| source as usize).enumerate() {
            let on_side =
                |&i: &usize| if side == Side::Below { below(i, node) } else { below(node, i) };
            assert!(on_side(&source));
            assert!((0..count).filter(on_side).all(|i| values[i] <= values[source]));
        }
    }
}

/// Up to `count` distinct points in lexicographic order, with many tied coordinates.
fn points(count: usize, width: usize, random: &mut Random) -> Points {
    let mut points = Vec::from_iter((0..count).map(|_| random.whole_numbers(width, 2 + count / 4)));
    points.sort_by(|a, b| a.partial_cmp(b).unwrap());
    points.dedup();
    Points { coordinates: points.concat(), width }
}

fn is_below(points: &Points, i: usize, j: usize) -> bool {
    points.at(i).iter().zip(points.at(j)).all(|(a, b)| a <= b)
}

#[test]
fn grids_with_two_axes() {
    let mut random = Random::default();
    for case in 0..240 {
        let (rows, columns) = (1 + case % 3, 1 + case % 4);
        let below = |i: usize, j: usize| i / columns <= j / columns && i % columns <= j % columns;
        let (grid, whole) = (Grid::new(&[rows, columns]), Staircase::new(rows, columns));
        check(&grid, whole, rows * columns, &below, &mut random);
    }
}

#[test]
fn grids_with_three_axes() {
    let (mut random, grid) = (Random::default(), Grid::new(&[2, 3, 1, 2]));
    let below = |i: usize, j: usize| i / 6 <= j / 6 && i / 2 % 3 <= j / 2 % 3 && i % 2 <= j % 2;
    for _ in 0..100 {
        check(&grid, Network { edges: grid.edges().collect() }, 12, &below, &mut random);
    }
}

#[test]
fn graphs() {
    let mut random = Random::default();
    for case in 0..300 {
        let count = 2 + case % 10;
        // Every edge leads to a lower number, so there is no cycle and the nodes need renumbering.
        let edge = |_| {
            let from = 1 + random.index(count - 1);
            [from, random.index(from)]
        };
        let edges = Vec::from_iter((0..case % 23).map(edge));
        let mut reach = Vec::from_iter((0..count).map(|node| 1u32 << node));
        for node in 0..count {
            edges
                .iter()
                .filter(|edge| edge[0] == node)
                .for_each(|edge| reach[node] |= reach[edge[1]]);
        }
        let given = Array2::from_shape_fn((edges.len(), 2), |(edge, end)| edges[edge][end] as i64);
        let dag = Dag::new(count, given.view(), Runtime::SERIAL).unwrap();
        let below =
            |i: usize, j: usize| contains(reach[dag.rows[i] as usize], dag.rows[j] as usize);
        check(&dag, Network { edges: dag.edges.clone() }, count, &below, &mut random);
    }
}

#[test]
fn a_cycle_is_named() {
    let edges = ndarray::array![[0, 3], [3, 1], [1, 2], [2, 3], [2, 4]];
    let error = Dag::new(5, edges.view(), Runtime::SERIAL).err().unwrap();
    assert_eq!(error.to_string(), "edges contains a cycle: 1 -> 2 -> 3 -> 1");
}

#[test]
fn points_in_the_plane() {
    let mut random = Random::default();
    for case in 0..300 {
        let points = points(1 + case % 12, 2, &mut random);
        let plane = Plane::new((0..points.count()).map(|point| points.at(point)[1]));
        check(&points, plane, points.count(), &|i, j| is_below(&points, i, j), &mut random);
    }
}

#[test]
fn points_in_more_dimensions() {
    let mut random = Random::default();
    for case in 0..300 {
        let points = points(1 + case % 13, 3 + case % 2, &mut random);
        let cloud = Cloud::new(points.clone());
        check(&points, cloud, points.count(), &|i, j| is_below(&points, i, j), &mut random);
    }
}

#[test]
fn searches_in_a_deep_tree() {
    let mut random = Random::default();
    for width in 1..5 {
        let points = points(333, width, &mut random);
        check_searches(&points, points.count(), &|i, j| is_below(&points, i, j), &mut random);
    }
}
