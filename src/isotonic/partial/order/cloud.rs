//! Cuts of points in three or more dimensions, with edges made only as they are needed.
//!
//! Even without its implied edges, the order can have a quadratic number of them. So a cut is first
//! found on the edges known so far. An upper point that lies below a lower one is out of order, and
//! each of the two is a *witness* for the other. Each such point gains an edge to one witness, and
//! the flow goes on. A cut that is best under some of the constraints and meets all is exact.

use taufit_linalg::hash::mix;
use taufit_linalg::{Result, Runtime};

use super::flow::{Flow, Network};
use super::highest::Side;
use super::points::Points;
use super::tree::{Tree, arrange, search_all};
use crate::partial::gain::Gain;
use crate::partial::partition::Part;

/// Rounds of a cut that link near points, whose edges stay useful in the halves. Later rounds link
/// at random: where many points share their nearest, that would take a round for each of them.
const NEAR_ROUNDS: u64 = 3;

pub struct Cloud {
    points: Points,
    known: Network,
}

impl Cloud {
    pub fn new(points: Points) -> Self {
        Self { points, known: Network { edges: Vec::new() } }
    }
}

impl Part for Cloud {
    type Scratch = Flow;

    fn cut(
        &mut self,
        gains: &[Gain],
        upper: &mut [bool],
        flow: &mut Flow,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        let (points, edges) = (&self.points, &mut self.known.edges);
        let sequence = arrange(&points.coordinates, points.width);
        let [mut below, mut above] = [Side::Below, Side::Above]
            .map(|side| Tree::new(&points.coordinates, points.width, &sequence, side));
        // The side on which each point was last seen to be in order. Two points that are out of
        // order cannot both have been, so only the others need a search.
        let mut cleared = vec![None; gains.len()];
        flow.start(gains);
        for round in 0.. {
            flow.maximise(edges, upper, runtime)?;
            let present = |is_present: bool| if is_present { 0.0 } else { f64::NEG_INFINITY };
            below.assign(|point| present(upper[point]));
            above.assign(|point| present(!upper[point]));
            let is_suspect = |&point: &u32| cleared[point as usize] != Some(upper[point as usize]);
            let suspects: Vec<u32> = sequence.iter().copied().filter(is_suspect).collect();
            let mut witnesses = vec![None; suspects.len()];
            search_all(&mut witnesses, runtime, |index, buffer| {
                let point = suspects[index] as usize;
                let tree = if upper[point] { &above } else { &below };
                let route = if round < NEAR_ROUNDS { 0 } else { mix(round << 32 | point as u64) };
                tree.any(points.at(point), route, buffer)
            })?;

            let mut found = Vec::new();
            for (&point, witness) in suspects.iter().zip(witnesses) {
                let is_upper = upper[point as usize];
                cleared[point as usize] = witness.is_none().then_some(is_upper);
                found.extend(
                    witness.map(|other| if is_upper { [point, other] } else { [other, point] }),
                );
            }
            if found.is_empty() {
                break;
            }
            found.sort_unstable();
            found.dedup();
            Network::ensure_room(edges.len() + found.len())?;
            edges.append(&mut found);
        }
        Ok(())
    }

    fn split(mut self, upper: &[bool], flow: &mut Flow) -> [Self; 2] {
        // Idle edges would slow every later flow more than finding a few of them again.
        let mut carrying = flow.carrying().iter();
        self.known.edges.retain(|_| carrying.next() == Some(&true));
        let [lower_edges, upper_edges] = self.known.split(upper, flow);
        [(false, lower_edges), (true, upper_edges)].map(|(side, known)| Self {
            points: self.points.select((0..upper.len()).filter(|&point| upper[point] == side)),
            known,
        })
    }
}
