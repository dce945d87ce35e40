//! The rectangles of places and times on which the fit is constant, and an index of them.
//!
//! Count the places from 1. A tile is filed under its *roundest* place, that with the most trailing
//! zeros in binary. Tiles of one file share a place, so they follow each other in time. And the tile
//! of a given place lies in one of only `log n` files, most often one of the roundest.

use taufit_linalg::{Result, Runtime};

use super::changes::Change;
use crate::chain::CHECK_EVERY;

/// The fit is `value` at the places `start..end` and the times `from..until`.
#[derive(Clone, Copy, Default)]
pub(super) struct Tile {
    pub start: u32,
    pub end: u32,
    pub from: u32,
    pub until: u32,
    pub value: f64,
}

impl Tile {
    #[inline(always)]
    pub fn holds(&self, place: u32, time: u32) -> bool {
        (self.start..self.end).contains(&place) && (self.from..self.until).contains(&time)
    }

    fn file(&self) -> usize {
        let highest_difference = (self.start ^ self.end).ilog2();
        (self.end >> highest_difference << highest_difference) as usize
    }
}

pub(super) struct Tiling {
    /// In order of `from`.
    pub tiles: Vec<Tile>,
    /// For each time, how many tiles have begun.
    begun: Vec<u32>,
    files: Groups,
}

/// The numbers of some items, grouped by a small key and in order within each group.
pub(super) struct Groups {
    starts: Vec<u32>,
    pub members: Vec<u32>,
}

impl Groups {
    pub fn new(keys: impl DoubleEndedIterator<Item = usize> + Clone, count: usize) -> Self {
        let (mut starts, mut total) = (vec![0; count + 1], 0);
        keys.clone().for_each(|key| starts[key] += 1);
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut members = vec![0; total as usize];
        for (item, key) in (0..total).rev().zip(keys.rev()) {
            starts[key] -= 1;
            members[starts[key] as usize] = item;
        }
        Self { starts, members }
    }

    pub fn get(&self, key: usize) -> &[u32] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.members[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// Tiles as they are laid, in order of time.
struct Floor {
    tiles: Vec<Tile>,
    /// Those that have not ended, in order of place.
    open: Vec<u32>,
}

impl Floor {
    /// Lays adjacent changes of one time over the tiles that they cover.
    fn lay(&mut self, changes: &[Change]) {
        let (tiles, open) = (&mut self.tiles, &mut self.open);
        let (time, start, end) =
            (changes[0].time, changes[0].start, changes[changes.len() - 1].end);
        let first = open.partition_point(|&tile| tiles[tile as usize].end <= start);
        let count =
            open[first..].iter().take_while(|&&tile| tiles[tile as usize].start < end).count();
        let covered = &open[first..first + count];
        covered.iter().for_each(|&tile| tiles[tile as usize].until = time);
        // Where weights are rounded, a change may cover part of a tile. The rest is laid again.
        let [left, right] = [covered[0], covered[count - 1]].map(|tile| tiles[tile as usize]);
        let rests = [
            Change { time, start: left.start, end: start, value: left.value },
            Change { time, start: end, end: right.end, value: right.value },
        ];
        let laid = tiles.len() as u32;
        let all = rests[..1].iter().chain(changes).chain(&rests[1..]);
        tiles.extend(all.filter(|change| change.start < change.end).map(
            |&Change { start, end, value, .. }| Tile {
                start,
                end,
                from: time,
                until: u32::MAX,
                value,
            },
        ));
        open.splice(first..first + count, laid..tiles.len() as u32);
    }
}

impl Tiling {
    /// The fit is 0 at time 0, and 1 from the time `last` on.
    pub fn new(changes: Vec<Change>, places: u32, last: u32, runtime: Runtime<'_>) -> Result<Self> {
        let by_time =
            Groups::new(changes.iter().map(|change| change.time as usize), last as usize + 1);
        let mut floor = Floor { tiles: Vec::with_capacity(changes.len() + 2), open: vec![0] };
        floor.tiles.push(Tile { end: places, ..Tile::default() });
        let (mut begun, mut now) = (vec![1], Vec::new());
        for time in 1..last as usize {
            if time % CHECK_EVERY == 0 {
                runtime.check()?;
            }
            now.clear();
            now.extend(by_time.get(time).iter().map(|&change| changes[change as usize]));
            now.sort_unstable_by_key(|change| change.start);
            now.chunk_by(|left, right| left.end == right.start).for_each(|run| floor.lay(run));
            begun.push(floor.tiles.len() as u32);
        }
        drop((changes, by_time));
        floor.lay(&[Change { time: last, start: 0, end: places, value: 1.0 }]);
        let tiles = floor.tiles;
        begun.push(tiles.len() as u32);
        runtime.check()?;
        let files = Groups::new(tiles.iter().map(Tile::file), places as usize + 1);
        Ok(Self { tiles, begun, files })
    }

    pub fn locate(&self, place: u32, time: u32) -> Tile {
        let (counted, begun) = (place as usize + 1, self.begun[time as usize]);
        let found = (0..=self.files.starts.len().ilog2()).rev().find_map(|zeros| {
            let file = self.files.get((counted >> zeros | 1) << zeros);
            let latest = file[..file.partition_point(|&tile| tile < begun)].last()?;
            Some(self.tiles[*latest as usize]).filter(|tile| tile.holds(place, time))
        });
        found.expect("the tiles cover every place and time")
    }

    /// The fit at a place and time. `recent` spares the search if it holds them, and then will.
    #[inline(always)]
    pub fn value(&self, place: u32, time: u32, recent: &mut Tile) -> f64 {
        if !recent.holds(place, time) {
            *recent = self.locate(place, time);
        }
        recent.value
    }
}
