//! The stack that pools the fits of chunks with each other.

use std::collections::BTreeMap;
use std::ops::Range;

use super::rows::CHUNK;
use crate::chain::Chain;
use crate::interval::between;

/// Rows of a rising run that are read at a time while they are pooled.
const WINDOW: usize = 64;

/// A *block* of pooled rows, or a rising run. It ends where the next segment starts.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub start: usize,
    /// The weighted sum of the responses. Sums are kept by block, as prefix sums would lose digits.
    pub sum: f64,
    /// Zero for a *rising run*: rows of one chunk whose values are in order, and are kept as they are.
    pub weight: f64,
    /// The fitted value of the last row.
    pub mean: f64,
}

impl Segment {
    #[inline(always)]
    fn is_block(&self) -> bool {
        self.weight > 0.0
    }

    /// Pools a block with the `later` one, whose mean is lower.
    #[inline(always)]
    pub fn pool(self, later: Self) -> Self {
        let (sum, weight) = (self.sum + later.sum, self.weight + later.weight);
        Self { start: self.start, sum, weight, mean: between(sum / weight, later.mean, self.mean) }
    }
}

/// The fit to a run of rows.
#[derive(Default)]
pub(crate) struct Stack {
    segments: Vec<Segment>,
    end: usize,
    /// The values of the rising runs, by chunk, where they are not the responses themselves.
    values: BTreeMap<usize, Vec<f64>>,
}

impl Stack {
    /// The values of some rows of a rising run.
    pub fn read(&self, chain: &impl Chain, rows: Range<usize>, out: &mut [f64]) {
        match self.kept(rows.clone()) {
            Some(values) => out.copy_from_slice(values),
            None => chain.responses(rows, out),
        }
    }

    /// The last segment, unless it is a rising run.
    pub(super) fn top(&self) -> Option<Segment> {
        self.segments.last().copied().filter(|top| top.is_block())
    }

    /// The values of some rows of a rising run, if they are not the responses themselves.
    pub(super) fn kept(&self, rows: Range<usize>) -> Option<&[f64]> {
        Some(&self.values.get(&(rows.start / CHUNK))?[rows.start % CHUNK..][..rows.len()])
    }

    /// Pools `block` with rows of a rising run for as long as they violate it: from the run's end
    /// if it comes `before`, else from its start. Returns how many, and the value of the next.
    fn pool_rows(
        &self,
        chain: &impl Chain,
        block: &mut Segment,
        run: Range<usize>,
        before: bool,
    ) -> (usize, f64) {
        let (mut values, mut weights) = ([0.0; WINDOW], [0.0; WINDOW]);
        let (mut sum, mut weight, mut taken) = (block.sum, block.weight, 0);
        let (mut last, mut next, sign) = (block.mean, None, if before { 1.0 } else { -1.0 });
        while taken < run.len() && next.is_none() {
            let len = WINDOW.min(run.len() - taken);
            let start = if before { run.end - taken - len } else { run.start + taken };
            self.read(chain, start..start + len, &mut values[..len]);
            chain.weights(start..start + len, &mut weights[..len]);
            for step in 0..len {
                let row = if before { len - 1 - step } else { step };
                // The first row is judged exactly, so that a violation is never left unpooled.
                let excess =
                    if taken == 0 { values[row] - last } else { values[row] * weight - sum };
                if sign * excess <= 0.0 {
                    next = Some(values[row]);
                    break;
                }
                (sum, weight) = (sum + values[row] * weights[row], weight + weights[row]);
                (last, taken) = (values[row], taken + 1);
            }
        }
        if taken > 0 {
            let far = next.unwrap_or(block.mean);
            let mean = if before {
                between(sum / weight, far.max(block.mean).min(last), last)
            } else {
                between(sum / weight, last, far.min(block.mean).max(last))
            };
            *block =
                Segment { start: block.start - if before { taken } else { 0 }, sum, weight, mean };
        }
        (taken, next.unwrap_or(last))
    }

    /// Adds a block that ends at row `end`, pooling it with all that lies above it.
    pub(super) fn push(&mut self, chain: &impl Chain, mut block: Segment, end: usize) {
        while let Some(top) = self.segments.pop_if(|top| top.mean > block.mean) {
            if top.is_block() {
                block = top.pool(block);
                continue;
            }
            let run = top.start..block.start;
            let (_, mean) = self.pool_rows(chain, &mut block, run, true);
            if block.start > top.start {
                self.segments.push(Segment { mean, ..top });
            }
        }
        self.segments.push(block);
        self.end = end;
    }

    /// Adds a chunk whose `values`, or else whose responses, are in order.
    pub(super) fn push_rising(
        &mut self,
        chain: &impl Chain,
        rows: Range<usize>,
        values: Option<Vec<f64>>,
    ) {
        self.values.extend(values.map(|values| (rows.start / CHUNK, values)));
        let mut last = [0.0];
        self.read(chain, rows.end - 1..rows.end, &mut last);
        self.push_run(chain, rows, last[0]);
    }

    /// Adds a rising run whose last value is `mean`.
    fn push_run(&mut self, chain: &impl Chain, Range { mut start, end }: Range<usize>, mean: f64) {
        while start < end
            && let Some(top) = self.segments.last().copied()
        {
            let (mut value, mut weight) = ([0.0], [0.0]);
            self.read(chain, start..start + 1, &mut value);
            if value[0] >= top.mean {
                break;
            }
            let block = if top.is_block() {
                let mut block = self.segments.pop().unwrap_or(top);
                start += self.pool_rows(chain, &mut block, start..end, false).0;
                block
            } else {
                chain.weights(start..start + 1, &mut weight);
                let ([mean], [weight]) = (value, weight);
                start += 1;
                Segment { start: start - 1, sum: mean * weight, weight, mean }
            };
            self.push(chain, block, start);
        }
        if start < end {
            self.segments.push(Segment { start, sum: 0.0, weight: 0.0, mean });
        }
        self.end = end;
    }

    /// Joins on the fit to the rows that follow.
    pub(super) fn join(&mut self, chain: &impl Chain, mut later: Stack) {
        self.values.append(&mut later.values);
        for (index, &segment) in later.segments.iter().enumerate() {
            let (rest, count) = (&later.segments[index + 1..], self.segments.len());
            let end = rest.first().map_or(later.end, |next| next.start);
            if segment.is_block() {
                self.push(chain, segment, end);
            } else {
                self.push_run(chain, segment.start..end, segment.mean);
            }
            // Once a segment stays unpooled, the rest are in order with it too.
            if self.segments.len() > count
                && self.segments[self.segments.len() - 1].mean == segment.mean
            {
                self.segments.extend_from_slice(rest);
                break;
            }
        }
        self.end = later.end;
    }

    /// Visits the parts of `rows` in order: with their level, or with `None` for a rising run.
    #[inline(always)]
    pub fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(Range<usize>, Option<f64>)) {
        let level = |segment: &Segment| segment.is_block().then_some(segment.mean);
        let (before, later) = self
            .segments
            .split_at(self.segments.partition_point(|segment| segment.start <= rows.start));
        let (mut start, mut current) = (rows.start, before.last().and_then(level));
        for segment in later.iter().map(Some).chain([None]) {
            let end = segment.map_or(rows.end, |segment| segment.start.min(rows.end));
            visit(start..end, current);
            if end == rows.end {
                break;
            }
            (start, current) = (end, segment.and_then(level));
        }
    }
}
