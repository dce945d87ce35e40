//! The stack of pooled blocks.

use std::ops::Range;

use crate::chain::Chain;

/// A run of rows that ends where the next segment starts.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub start: usize,
    /// The weighted sum of the responses. Sums are kept by block, as prefix sums would lose digits.
    pub sum: f64,
    /// Zero for rows that are in order and not pooled, so that sorted data takes no room.
    pub weight: f64,
    /// The fitted value of the last row.
    pub mean: f64,
}

impl Segment {
    #[inline(always)]
    pub fn row(chain: &impl Chain, row: usize) -> Self {
        let (mean, weight) = chain.get(row);
        Self { start: row, sum: mean * weight, weight, mean }
    }

    /// Pools a block with the `later` one, whose mean is lower.
    #[inline(always)]
    pub fn pool(self, later: Self) -> Self {
        let (sum, weight) = (self.sum + later.sum, self.weight + later.weight);
        Self { start: self.start, sum, weight, mean: between(sum / weight, later.mean, self.mean) }
    }
}

/// Keeps a rounded mean within what it is the mean of, so that equal values come back unchanged.
#[inline(always)]
pub(super) fn between(mean: f64, low: f64, high: f64) -> f64 {
    let mean = if mean > low { mean } else { low };
    if mean < high { mean } else { high }
}

/// The segments of one task, of which those before `first` have been pooled into an earlier piece.
#[derive(Default)]
struct Piece {
    segments: Vec<Segment>,
    first: usize,
}

impl Piece {
    fn live(&self) -> &[Segment] {
        &self.segments[self.first..]
    }

    /// Pools the last segments into `block` for as long as they lie above it.
    #[inline(always)]
    fn absorb(&mut self, chain: &impl Chain, mut block: Segment) -> Segment {
        while let Some(top) =
            self.segments[self.first..].last_mut().filter(|top| top.mean > block.mean)
        {
            let earlier =
                if top.weight > 0.0 { *top } else { Segment::row(chain, block.start - 1) };
            block = earlier.pool(block);
            if block.start > top.start {
                top.mean = chain.get(block.start - 1).0;
            } else {
                self.segments.pop();
            }
        }
        block
    }
}

/// The fit to a run of rows. It is kept in pieces so that joining two fits copies nothing.
#[derive(Default)]
pub(crate) struct Stack {
    earlier: Vec<Piece>,
    last: Piece,
    end: usize,
}

impl Stack {
    /// Adds blocks that end at row `end`, while the stack is still in one piece.
    #[inline(always)]
    pub(super) fn extend(
        &mut self,
        chain: &impl Chain,
        blocks: impl ExactSizeIterator<Item = Segment>,
        end: usize,
    ) {
        let mut piece = std::mem::take(&mut self.last);
        piece.segments.reserve(blocks.len());
        for block in blocks {
            let block = piece.absorb(chain, block);
            piece.segments.push(block);
        }
        (self.last, self.end) = (piece, end);
    }

    fn top(&self) -> f64 {
        self.last.live().last().map_or(f64::NEG_INFINITY, |top| top.mean)
    }

    fn push(&mut self, chain: &impl Chain, mut block: Segment) {
        block = self.last.absorb(chain, block);
        while self.last.live().is_empty()
            && let Some(piece) = self.earlier.pop()
        {
            self.last = piece;
            block = self.last.absorb(chain, block);
        }
        self.last.segments.push(block);
    }

    /// Pools rows that are in order for as long as they lie below the top. Returns the first left.
    fn peel(&mut self, chain: &impl Chain, rows: Range<usize>) -> usize {
        for row in rows.clone() {
            let block = Segment::row(chain, row);
            if block.mean >= self.top() {
                return row;
            }
            self.push(chain, block);
        }
        rows.end
    }

    /// Adds rows that are in order.
    pub(super) fn extend_in_order(&mut self, chain: &impl Chain, rows: Range<usize>) {
        let start = self.peel(chain, rows.clone());
        if start < rows.end {
            self.last.segments.push(Segment {
                start,
                sum: 0.0,
                weight: 0.0,
                mean: chain.get(rows.end - 1).0,
            });
        }
        self.end = rows.end;
    }

    /// Joins on the fit to the rows that follow.
    pub(super) fn join(&mut self, chain: &impl Chain, mut later: Stack) {
        later.earlier.push(later.last);
        let mut pieces = later.earlier.into_iter().peekable();
        'pooling: while let Some(mut piece) = pieces.next() {
            while let Some(&front) = piece.live().first() {
                let next = piece.live().get(1).or_else(|| pieces.peek()?.live().first());
                let end = next.map_or(later.end, |next| next.start);
                let left = if front.weight == 0.0 {
                    self.peel(chain, front.start..end)
                } else if front.mean < self.top() {
                    self.push(chain, front);
                    end
                } else {
                    front.start
                };
                if left < end {
                    piece.segments[piece.first].start = left;
                    for piece in std::iter::once(piece).chain(pieces) {
                        self.earlier.push(std::mem::replace(&mut self.last, piece));
                    }
                    break 'pooling;
                }
                piece.first += 1;
            }
        }
        self.end = later.end;
    }

    /// Visits the parts of `rows` in order: with their level, or with `None` if they are not pooled.
    #[inline(always)]
    pub fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(Range<usize>, Option<f64>)) {
        let level = |segment: &Segment| (segment.weight > 0.0).then_some(segment.mean);
        let (mut start, mut current) = (rows.start, None);
        'rows: for piece in self.earlier.iter().chain([&self.last]) {
            let (before, within) = piece
                .live()
                .split_at(piece.live().partition_point(|segment| segment.start <= rows.start));
            current = before.last().map_or(current, level);
            for segment in within {
                if segment.start >= rows.end {
                    break 'rows;
                }
                visit(start..segment.start, current);
                (start, current) = (segment.start, level(segment));
            }
        }
        visit(start..rows.end, current);
    }
}
