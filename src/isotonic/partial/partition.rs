//! Recursive partitioning, which is exact for every separable convex loss.
//!
//! Give each node a gain: the rate at which its loss falls as its value rises past a threshold. The
//! nodes fitted above the threshold are then the smallest upper set of greatest total gain, and the
//! two sides of that cut are independent problems. Gains are integers, so that a cut is exact: no
//! flow is left over by rounding, and a light node is not lost in a sum of heavy ones.

use taufit_linalg::{Result, Runtime};

pub type Gain = i128;

/// Parts of fewer nodes are solved before another thread could take them.
const PARALLEL_FROM: usize = 512;
/// Sides more unequal than this are solved in turn, which keeps the recursion's depth logarithmic.
const LOPSIDED: usize = 16;
/// Asking whether to stop costs as much as cutting a part of a few nodes.
const CHECK_FROM: usize = 64;

/// Turns floats into gains, keeping 120 bits below a bound on the sum of their magnitudes.
#[derive(Clone, Copy)]
pub struct FixedPoint(f64);

impl FixedPoint {
    pub fn new(bound: f64) -> Self {
        Self(scale_to(bound, 59))
    }

    /// In two halves, because a direct cast to 128 bits is a slow library call.
    #[inline]
    pub fn gain(self, value: f64) -> Gain {
        let scaled = value * self.0;
        let high = scaled as i64;
        let low = ((scaled - high as f64) * (1u64 << 62) as f64) as i64;
        (Gain::from(high) << 62) + Gain::from(low)
    }
}

/// The power of two that brings `magnitude` nearest below `2^(exponent + 1)`.
pub fn scale_to(magnitude: f64, exponent: i64) -> f64 {
    let own = (magnitude.abs().to_bits() >> 52) as i64 - 1023;
    f64::from_bits((((exponent - own).clamp(-1022, 1022) + 1023) as u64) << 52)
}

/// The order among some nodes, which include every node that lies between two of them.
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

/// The unmarked items and the marked ones, each in their present sequence.
pub fn sides<T: Copy>(items: &[T], upper: &[bool]) -> [Vec<T>; 2] {
    let marked = upper.iter().filter(|&&is_upper| is_upper).count();
    let mut sides = [Vec::with_capacity(items.len() - marked), Vec::with_capacity(marked)];
    for (&item, &is_upper) in items.iter().zip(upper) {
        sides[usize::from(is_upper)].push(item);
    }
    sides
}

/// The values, ends included, to which earlier cuts have confined a part.
#[derive(Clone, Copy)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

pub enum Step {
    /// The whole part has this value.
    Level(f64),
    /// The gains are those at this threshold.
    Cut(f64),
}

/// How a loss chooses thresholds.
pub trait Rule: Sync {
    type Scratch: Default;

    /// The one value that this node would take by itself, or NaN if that is not known.
    fn alone(&self, _node: u32) -> f64 {
        f64::NAN
    }

    /// Finishes a part, or fills `gains`.
    fn step(
        &self,
        nodes: &[u32],
        within: Interval,
        gains: &mut [Gain],
        scratch: &mut Self::Scratch,
    ) -> Step;

    /// Whether this cut shows that the whole part has the threshold as its value.
    fn is_level(&self, gains: &[Gain], upper: &[bool], scratch: &Self::Scratch) -> bool;

    /// The least value of a node that is above this threshold.
    fn above(&self, threshold: f64) -> f64;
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
            return runtime.fold(
                &mut [Some(large), Some(small)],
                usize::MAX,
                || (),
                visit,
                |(), ()| (),
            );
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
    // Cuts would take such a part apart node by node.
    if part.is_in_order(|position| rule.alone(nodes[position])) {
        for (value, &node) in values.iter_mut().zip(&*nodes) {
            *value = rule.alone(node).clamp(within.low, within.high);
        }
        return Ok(None);
    }
    let (gains, upper) =
        (room(&mut scratch.gains, nodes.len()), room(&mut scratch.upper, nodes.len()));
    let level = loop {
        if nodes.len() >= CHECK_FROM {
            runtime.check()?;
        }
        let threshold = match rule.step(nodes, within, gains, &mut scratch.rule) {
            Step::Level(value) => break value,
            Step::Cut(threshold) => threshold,
        };
        part.cut(gains, upper, &mut scratch.part, runtime)?;
        if rule.is_level(gains, upper, &scratch.rule) {
            break threshold;
        }
        let below = Interval { high: threshold, ..within };
        let above = Interval { low: rule.above(threshold), ..within };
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

/// The first `count` items of a buffer that only ever grows; they hold anything.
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
