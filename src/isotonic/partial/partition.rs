//! Recursive partitioning, which is exact for every separable convex loss.
//!
//! Give each node a gain: the rate at which its loss falls as its value rises past a threshold. The
//! nodes fitted above the threshold are then the smallest upper set of greatest total gain, and the
//! two sides of that cut are independent problems.

use taufit_linalg::{Result, Runtime};

use super::gain::Gain;
use crate::Interval;

/// A part of fewer nodes takes less time to solve than to hand to another thread.
const PARALLEL_FROM: usize = 512;
/// Two sides are solved in turn if `small < large / LOPSIDED`, which keeps the depth logarithmic.
const LOPSIDED: usize = 16;
/// Smaller parts do not check for an interrupt, which would cost as much as cutting them.
const CHECK_FROM: usize = 64;

/// The order among some of the nodes. If two nodes are in a part, so is every node between them.
pub trait Part: Send + Sized {
    type Scratch: Default;

    /// Marks the smallest upper set of greatest total gain.
    fn cut(
        &mut self,
        gains: &[Gain],
        upper: &mut [bool],
        scratch: &mut Self::Scratch,
        runtime: Runtime<'_>,
    ) -> Result<()>;

    /// The unmarked nodes and the marked ones, each in their present sequence.
    fn split(self, upper: &[bool], scratch: &mut Self::Scratch) -> [Self; 2];

    /// Whether the `value` of each position is known to respect the order. NaN respects none.
    fn is_in_order(&self, _value: impl Fn(usize) -> f64) -> bool {
        false
    }
}

pub enum Step {
    /// The whole part has this value.
    Level(f64),
    /// The gains are those at `threshold`, and no node above it is fitted lower than `least_above`.
    Cut { threshold: f64, least_above: f64 },
}

/// How a loss chooses thresholds.
pub trait Rule: Sync {
    type Scratch: Default;

    /// The node's optimum if there were no order, or NaN if that is not known or not unique.
    fn alone(&self, _node: u32) -> f64 {
        f64::NAN
    }

    /// Finishes a part, or fills `gains`. Earlier cuts have confined its values to `within`.
    fn step(
        &self,
        nodes: &[u32],
        within: Interval,
        gains: &mut [Gain],
        scratch: &mut Self::Scratch,
    ) -> Step;

    /// Whether this cut shows that the whole part has the threshold as its value.
    fn is_level(&self, _gains: &[Gain], _upper: &[bool], _: &Self::Scratch) -> bool {
        false
    }
}

struct Task<'a, P> {
    part: P,
    nodes: &'a mut [u32],
    values: &'a mut [f64],
    within: Interval,
}

#[derive(Default)]
struct Scratch<R, P> {
    gains: Vec<Gain>,
    upper: Vec<bool>,
    moved: Vec<u32>,
    rule: R,
    part: P,
}

/// The fitted value of each of the `count` nodes of `whole`; arbitrary where there is no weight.
pub fn fit<P: Part>(
    whole: P,
    count: usize,
    rule: &impl Rule,
    runtime: Runtime<'_>,
) -> Result<Vec<f64>> {
    let mut nodes: Vec<u32> = (0..count as u32).collect();
    let mut values = vec![0.0; count];
    let within = Interval { low: f64::MIN, high: f64::MAX };
    let task = Task { part: whole, nodes: &mut nodes, values: &mut values, within };
    solve(task, rule, &mut Scratch::default(), runtime)?;
    let mut fitted = vec![0.0; count];
    for (node, value) in nodes.into_iter().zip(values) {
        fitted[node as usize] = value;
    }
    Ok(fitted)
}

fn solve<R: Rule, P: Part>(
    mut task: Task<'_, P>,
    rule: &R,
    scratch: &mut Scratch<R::Scratch, P::Scratch>,
    runtime: Runtime<'_>,
) -> Result<()> {
    while let Some([small, large]) = divide(task, rule, scratch, runtime)? {
        if small.nodes.len() >= PARALLEL_FROM.max(large.nodes.len() / LOPSIDED) {
            *scratch = Scratch::default();
            let visit = |(): &mut (), _, task: &mut Option<Task<'_, P>>| {
                task.take()
                    .map_or(Ok(()), |task| solve(task, rule, &mut Scratch::default(), runtime))
            };
            let sides = &mut [Some(large), Some(small)];
            return runtime.fold(sides, usize::MAX, || (), visit, |(), ()| ());
        }
        solve(small, rule, scratch, runtime)?;
        task = large;
    }
    Ok(())
}

/// Cuts a part in two, the smaller first, or gives it its values.
fn divide<'a, R: Rule, P: Part>(
    Task { mut part, nodes, values, mut within }: Task<'a, P>,
    rule: &R,
    scratch: &mut Scratch<R::Scratch, P::Scratch>,
    runtime: Runtime<'_>,
) -> Result<Option<[Task<'a, P>; 2]>> {
    // If the nodes' own optima are in order, they are the fit. Cuts would find them one by one.
    if part.is_in_order(|position| rule.alone(nodes[position])) {
        for (value, &node) in values.iter_mut().zip(&*nodes) {
            *value = within.clamp(rule.alone(node));
        }
        return Ok(None);
    }
    let (gains, upper) =
        (room(&mut scratch.gains, nodes.len()), room(&mut scratch.upper, nodes.len()));
    let level = loop {
        if nodes.len() >= CHECK_FROM {
            runtime.check()?;
        }
        let (threshold, least_above) = match rule.step(nodes, within, gains, &mut scratch.rule) {
            Step::Level(value) => break value,
            Step::Cut { threshold, least_above } => (threshold, least_above),
        };
        part.cut(gains, upper, &mut scratch.part, runtime)?;
        if rule.is_level(gains, upper, &scratch.rule) {
            break threshold;
        }
        let below = Interval { high: threshold, ..within };
        let above = Interval { low: least_above, ..within };
        match move_upper_last(nodes, upper, room(&mut scratch.moved, nodes.len())) {
            0 => within = above,
            count if count == nodes.len() => within = below,
            count => {
                let [lower_part, upper_part] = part.split(upper, &mut scratch.part);
                let (nodes, values) = (nodes.split_at_mut(count), values.split_at_mut(count));
                let mut tasks = [
                    Task { part: lower_part, nodes: nodes.0, values: values.0, within: below },
                    Task { part: upper_part, nodes: nodes.1, values: values.1, within: above },
                ];
                if tasks[0].nodes.len() > tasks[1].nodes.len() {
                    tasks.reverse();
                }
                return Ok(Some(tasks));
            }
        }
    };
    values.fill(level);
    Ok(None)
}

/// The first `count` items of a buffer, which grows if it must. Their contents are left over.
pub fn room<T: Default + Clone>(buffer: &mut Vec<T>, count: usize) -> &mut [T] {
    if buffer.len() < count {
        *buffer = vec![T::default(); count];
    }
    &mut buffer[..count]
}

/// A stable partition without branches. Returns the number of unmarked nodes.
fn move_upper_last(nodes: &mut [u32], upper: &[bool], moved: &mut [u32]) -> usize {
    let mut kept = 0;
    for (position, &is_upper) in upper.iter().enumerate() {
        let node = nodes[position];
        (nodes[kept], moved[position - kept]) = (node, node);
        kept += usize::from(!is_upper);
    }
    nodes[kept..].copy_from_slice(&moved[..upper.len() - kept]);
    kept
}
