//! A directed acyclic graph, with its nodes numbered in a topological order.

use ndarray::ArrayView2;
use taufit_linalg::interrupt::sort_by;
use taufit_linalg::{Error, Result, Runtime, require};

use super::flow::Network;
use super::highest::{Order, Side, highest_along};

/// A longer cycle is shown by its two ends.
const SHOWN_NODES: usize = 20;

pub struct Dag {
    /// The caller's number for each node.
    pub rows: Vec<u32>,
    /// Sorted, without repeats.
    pub edges: Vec<[u32; 2]>,
}

impl Dag {
    pub fn new(count: usize, given: ArrayView2<'_, i64>, runtime: Runtime<'_>) -> Result<Self> {
        require(given.ncols() == 2, || "edges must have two columns".into())?;
        Network::ensure_room(given.nrows())?;
        let mut edges = Vec::with_capacity(given.nrows());
        for (row, ends) in given.rows().into_iter().enumerate() {
            // Another thread may change the edges, so what is checked is a copy.
            let ends = [ends[0], ends[1]];
            for end in ends {
                require((0..count as i64).contains(&end), || {
                    let last = count - 1;
                    format!("edges contains {end} at row {row}, but the nodes are 0 to {last}")
                })?;
            }
            edges.push(ends.map(|end| end as u32));
        }
        sort(&mut edges, runtime)?;
        let rows = topological_order(count, &edges)?;
        let mut numbers = vec![0; count];
        for (node, &row) in (0..).zip(&rows) {
            numbers[row as usize] = node;
        }
        edges.as_flattened_mut().iter_mut().for_each(|end| *end = numbers[*end as usize]);
        sort(&mut edges, runtime)?;
        Ok(Self { rows, edges })
    }
}

impl Order for Dag {
    fn highest(&self, side: Side, values: &[f64], runtime: Runtime<'_>) -> Result<Vec<u32>> {
        runtime.check()?;
        Ok(highest_along(self.edges.iter().copied(), side, values))
    }
}

fn sort(edges: &mut Vec<[u32; 2]>, runtime: Runtime<'_>) -> Result<()> {
    let key = |&[lower, upper]: &[u32; 2]| u64::from(lower) << 32 | u64::from(upper);
    sort_by(edges, |a, b| key(a).cmp(&key(b)));
    edges.dedup();
    Ok(runtime.check()?)
}

/// Kahn's algorithm with a stack, which keeps the nodes of a chain together in memory.
fn topological_order(count: usize, sorted_edges: &[[u32; 2]]) -> Result<Vec<u32>> {
    let (mut waiting, mut first_edge) = (vec![0u32; count], vec![sorted_edges.len(); count]);
    for (edge, &[lower, upper]) in sorted_edges.iter().enumerate().rev() {
        waiting[upper as usize] += 1;
        first_edge[lower as usize] = edge;
    }
    let mut ready: Vec<u32> =
        (0..count as u32).rev().filter(|&node| waiting[node as usize] == 0).collect();
    let mut order = Vec::with_capacity(count);
    while let Some(node) = ready.pop() {
        order.push(node);
        let leaving = sorted_edges[first_edge[node as usize]..].iter();
        for &[_, upper] in leaving.take_while(|edge| edge[0] == node) {
            waiting[upper as usize] -= 1;
            if waiting[upper as usize] == 0 {
                ready.push(upper);
            }
        }
    }
    match waiting.iter().position(|&edges| edges > 0) {
        Some(stuck) => Err(describe(&cycle_before(stuck, sorted_edges, &waiting))),
        None => Ok(order),
    }
}

/// Every node that still waits has a predecessor that does, so walking back ends in a cycle.
fn cycle_before(stuck: usize, edges: &[[u32; 2]], waiting: &[u32]) -> Vec<usize> {
    let mut before = vec![0; waiting.len()];
    for &[lower, upper] in edges.iter().filter(|edge| waiting[edge[0] as usize] > 0) {
        before[upper as usize] = lower as usize;
    }
    // After as many steps as there are nodes, the walk is inside the cycle.
    let start = waiting.iter().fold(stuck, |node, _| before[node]);
    let walk = std::iter::successors(Some(start), |&node| {
        Some(before[node]).filter(|&next| next != start)
    });
    let mut cycle: Vec<usize> = walk.collect();
    cycle.reverse();
    let least = (0..cycle.len()).min_by_key(|&position| cycle[position]).unwrap_or(0);
    cycle.rotate_left(least);
    cycle
}

fn describe(cycle: &[usize]) -> Error {
    let mut shown: Vec<String> = cycle.iter().chain(&cycle[..1]).map(usize::to_string).collect();
    if cycle.len() > SHOWN_NODES {
        let hidden = SHOWN_NODES / 2..shown.len() - SHOWN_NODES / 2;
        let note = format!("({} more)", hidden.len());
        shown.splice(hidden, [note]);
    }
    Error::BadInput(format!("edges contains a cycle: {}", shown.join(" -> ")))
}
