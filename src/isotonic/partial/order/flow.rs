//! Cuts of any acyclic graph, by push-relabel maximum flow.
//!
//! A node of negative gain starts with that much excess, and one of positive gain with that much
//! deficit. Excess moves down an edge freely, and up it only by undoing earlier flow. When no excess
//! can reach a deficit, the nodes that can reach one are the smallest upper set of greatest gain.

use std::collections::VecDeque;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Result, Runtime, require};

use crate::partial::gain::Gain;
use crate::partial::observations::MAX_COUNT;
use crate::partial::partition::Part;

/// The label of a node that cannot reach a deficit.
const CUT_OFF: u32 = u32::MAX;
/// Doubles held for each edge: its ends in a part and in the halves, its flow and its two arcs.
const ROOM_PER_EDGE: f64 = 8.0;
/// Labels are made exact once relabelling has read this share of the graph. A quarter or twice as
/// much takes longer on random graphs, bands and grids.
const RELABEL_SHARE: f64 = 0.5;

/// Edges `[lower, upper]` among the nodes of a part.
pub struct Network {
    pub edges: Vec<[u32; 2]>,
}

impl Network {
    /// Refuses a number of edges that cannot be numbered or held.
    pub fn ensure_room(edges: usize) -> Result<()> {
        require(edges <= MAX_COUNT, || {
            format!("the order has {edges} edges, and the limit is {MAX_COUNT}")
        })?;
        Ok(ensure_room(ROOM_PER_EDGE * edges as f64)?)
    }
}

impl Part for Network {
    type Scratch = Flow;

    fn cut(
        &mut self,
        gains: &[Gain],
        upper: &mut [bool],
        flow: &mut Flow,
        runtime: Runtime<'_>,
    ) -> Result<()> {
        flow.start(gains);
        flow.maximise(&self.edges, upper, runtime)
    }

    fn split(self, upper: &[bool], flow: &mut Flow) -> [Self; 2] {
        // The labels are no longer needed, so their buffer takes the new number of each node.
        let (numbers, mut counts) = (&mut flow.labels, [0, 0]);
        for (number, &is_upper) in numbers.iter_mut().zip(upper) {
            *number = counts[usize::from(is_upper)];
            counts[usize::from(is_upper)] += 1;
        }
        let mut sides = [Vec::new(), Vec::new()];
        for ends in self.edges {
            let [first, second] = ends.map(|end| upper[end as usize]);
            if first == second {
                sides[usize::from(first)].push(ends.map(|end| numbers[end as usize]));
            }
        }
        sides.map(|edges| Self { edges })
    }
}

/// An edge as seen from one of its ends.
#[derive(Clone, Copy, Default)]
struct Arc {
    to: u32,
    edge: u32,
}

#[derive(Default)]
pub struct Flow {
    /// Negative where there is a deficit.
    excess: Vec<Gain>,
    /// At most the number of arcs from each node to the nearest deficit.
    labels: Vec<u32>,
    /// The arcs of node `v` lead down from `starts[2v]`, and up from `starts[2v + 1]`.
    starts: Vec<u32>,
    arcs: Vec<Arc>,
    /// The first arc of each node that may lead to a lower label.
    current: Vec<u32>,
    /// The flow down each edge.
    amounts: Vec<Gain>,
    /// Whether each amount is positive, in a form that stays in the cache.
    carrying: Vec<bool>,
    /// The nodes that can reach a deficit, nearest first.
    reached: Vec<u32>,
    /// The nodes that may have excess to move.
    queue: VecDeque<u32>,
    queued: Vec<bool>,
}

fn refill<T: Clone>(buffer: &mut Vec<T>, count: usize, value: T) {
    buffer.clear();
    buffer.resize(count, value);
}

impl Flow {
    pub fn start(&mut self, gains: &[Gain]) {
        self.excess.clear();
        self.excess.extend(gains.iter().map(|gain| -gain));
        self.amounts.clear();
        self.carrying.clear();
    }

    pub fn carrying(&self) -> &[bool] {
        &self.carrying
    }

    /// Marks the cut. It can be called again with edges added at the end, and keeps its flow.
    pub fn maximise(
        &mut self,
        edges: &[[u32; 2]],
        upper: &mut [bool],
        runtime: Runtime<'_>,
    ) -> Result<()> {
        self.connect(edges);
        let allowance = (RELABEL_SHARE * (self.arcs.len() + self.excess.len()) as f64) as usize;
        while self.measure_distances() {
            runtime.check()?;
            let mut work = 0;
            while work <= allowance
                && let Some(node) = self.queue.pop_front()
            {
                self.queued[node as usize] = false;
                work += self.discharge(node as usize);
            }
        }
        for (is_upper, &label) in upper.iter_mut().zip(&self.labels) {
            *is_upper = label != CUT_OFF;
        }
        Ok(())
    }

    /// Lists the arcs of each node, by a counting sort.
    fn connect(&mut self, edges: &[[u32; 2]]) {
        self.amounts.resize(edges.len(), 0);
        self.carrying.resize(edges.len(), false);
        refill(&mut self.starts, 2 * self.excess.len() + 1, 0);
        let lists = |[lower, upper]: [u32; 2]| {
            [(2 * upper as usize, lower), (2 * lower as usize + 1, upper)]
        };
        for (list, _) in edges.iter().copied().flat_map(lists) {
            self.starts[list] += 1;
        }
        let mut total = 0;
        for start in &mut self.starts {
            total += *start;
            *start = total;
        }
        self.arcs.resize(2 * edges.len(), Arc::default());
        for (edge, &ends) in (0..).zip(edges) {
            for (list, to) in lists(ends) {
                self.starts[list] -= 1;
                self.arcs[self.starts[list] as usize] = Arc { to, edge };
            }
        }
    }

    /// Where a node's downward arcs start, where its upward arcs start, and where those end.
    #[inline]
    fn arc_ranges(&self, node: usize) -> [usize; 3] {
        [0, 1, 2].map(|offset| self.starts[2 * node + offset] as usize)
    }

    /// Makes the labels exact, and says whether any excess can still reach a deficit.
    ///
    /// The farthest nodes are queued first, so that excess gathers on its way instead of crossing
    /// a long path in many small amounts.
    fn measure_distances(&mut self) -> bool {
        let count = self.excess.len();
        refill(&mut self.labels, count, CUT_OFF);
        self.reached.clear();
        for node in (0..count).filter(|&node| self.excess[node] < 0) {
            self.labels[node] = 0;
            self.reached.push(node as u32);
        }
        let (sources, mut next) = (self.reached.len(), 0);
        while let Some(&node) = self.reached.get(next) {
            next += 1;
            let ([down, up, end], label) =
                (self.arc_ranges(node as usize), self.labels[node as usize] + 1);
            let mut reach = |arc: &Arc| {
                if self.labels[arc.to as usize] == CUT_OFF {
                    self.labels[arc.to as usize] = label;
                    self.reached.push(arc.to);
                }
            };
            let carries = |arc: &&Arc| self.carrying[arc.edge as usize];
            self.arcs[down..up].iter().filter(carries).for_each(&mut reach);
            self.arcs[up..end].iter().for_each(reach);
        }
        let reached = &self.reached[sources..];
        if reached.iter().all(|&node| self.excess[node as usize] == 0) {
            return false;
        }
        self.current.clear();
        self.current.extend(self.starts.iter().step_by(2));
        self.queue.clear();
        self.queue.extend(reached.iter().rev());
        self.queued.clear();
        self.queued.extend(self.labels.iter().map(|&label| label > 0));
        true
    }

    /// Moves a node's excess to neighbours nearer a deficit. Returns the arcs read in relabelling.
    fn discharge(&mut self, node: usize) -> usize {
        let mut work = 0;
        while self.excess[node] > 0 && self.labels[node] != CUT_OFF {
            let [down, up, end] = self.arc_ranges(node);
            let is_open =
                |position: usize| position < up || self.carrying[self.arcs[position].edge as usize];
            let label_at = |position: usize| self.labels[self.arcs[position].to as usize];
            let label = self.labels[node];
            let ahead = (self.current[node] as usize..end)
                .find(|&position| label_at(position) < label && is_open(position));
            let position = match ahead {
                Some(position) => position,
                None => {
                    work += end - down + 1;
                    let nearest = (down..end)
                        .filter(|&position| is_open(position))
                        .min_by_key(|&position| label_at(position));
                    let Some(position) = nearest.filter(|&position| label_at(position) != CUT_OFF)
                    else {
                        self.labels[node] = CUT_OFF;
                        break;
                    };
                    self.labels[node] = label_at(position) + 1;
                    position
                }
            };
            self.current[node] = position as u32;
            self.push(node, self.arcs[position], position < up);
        }
        work
    }

    #[inline]
    fn push(&mut self, node: usize, Arc { to, edge }: Arc, downward: bool) {
        let (to, carried) = (to as usize, &mut self.amounts[edge as usize]);
        let amount = if downward { self.excess[node] } else { self.excess[node].min(*carried) };
        *carried += if downward { amount } else { -amount };
        self.carrying[edge as usize] = *carried > 0;
        self.excess[node] -= amount;
        self.excess[to] += amount;
        if self.excess[to] > 0 && !self.queued[to] {
            self.queued[to] = true;
            self.queue.push_back(to as u32);
        }
    }
}
