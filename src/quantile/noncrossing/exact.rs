//! The simplex on a run of levels: their working sets side by side, and the cuts between them.

use std::ops::Range;

use taufit_linalg::memory::ensure_room;
use taufit_linalg::{BLOCK_ROWS, Block, Square, Triangle, require};

use super::{Cut, GROWTH, Levels, runs};
use crate::fit::working_numbers;
use crate::pass::Scan;
use crate::preprocess::verify::Verify;
use crate::problem::field::{self, HIGH, ID};
use crate::problem::{Context, Linear, Vertex, Whitening};
use crate::residuals::{ZERO, dithered};
use crate::rows::Rows;
use crate::simplex::Resumed;
use crate::{Error, MAX_COLUMNS, Result, RowSource};

/// A cap on the multipliers that proves too low rises by this factor, up to this multiple.
const CAP_GROWTH: (f64, f64) = (256.0, 1e10);

/// The problem of a run. The row `i` of its level `k` has the number `k n + i`, and the cuts follow.
struct Stack {
    rows: Rows,
    linear: Linear,
    preference: Vec<f64>,
    /// How unlikely each row is to be in the basis.
    doubts: Vec<f64>,
    /// The column at which each row's entries start.
    firsts: Vec<usize>,
}

impl Stack {
    /// Adds a row with these fields, whose entries start at the column `first`.
    fn push(
        &mut self,
        fields: [f64; field::COUNT],
        first: usize,
        entries: impl Iterator<Item = f64>,
    ) {
        let (row, width) = (self.rows.len() % BLOCK_ROWS, self.rows.width);
        if row == 0 {
            self.rows.blocks.push(Block::empty(width, field::COUNT));
        }
        let block = self.rows.blocks.last_mut().expect("a block has room");
        block.add_row();
        self.firsts.push(first);
        fields
            .into_iter()
            .enumerate()
            .for_each(|(field, value)| block.field_mut(field)[row] = value);
        entries.enumerate().for_each(|(j, entry)| block.column_mut(first + j)[row] = entry);
    }
}

impl Levels<'_, '_> {
    /// Solves the runs of touching levels exactly, and joins any others that then cross.
    pub(super) fn settle(&mut self) -> Result<()> {
        let links = 0..self.cuts.len();
        let mut pending = Vec::from_iter(links.clone().filter(|&link| !self.cuts[link].is_empty()));
        for (level, member) in self.members.iter_mut().enumerate() {
            if !pending.iter().any(|&link| level == link || level == link + 1) {
                member.coef.clone_from(&member.separate);
            }
        }
        loop {
            let linked = Vec::from_iter(self.cuts.iter().map(|cuts| !cuts.is_empty()));
            for run in runs(&linked, &std::mem::take(&mut pending)) {
                self.solve_run(run)?;
            }
            for link in links.clone().filter(|&link| !linked[link]) {
                if let Some(corner) = self.crossing(link) {
                    self.cuts[link].push(Cut { corner, likely: false, dual: 0.0 });
                    pending.push(link);
                }
            }
            if pending.is_empty() {
                return Ok(());
            }
        }
    }

    /// Solves `run` exactly, on all the rows and the whole box.
    fn solve_run(&mut self, run: Range<usize>) -> Result<()> {
        let (width, runtime) = (self.context.width(), self.context.runtime);
        require(run.len() * width <= MAX_COLUMNS, || {
            format!(
                "noncrossing ties {} levels of {width} coefficients together, and the limit is \
                 {MAX_COLUMNS} coefficients: fit fewer levels, or rearrange the separate fits",
                run.len()
            )
        })?;
        let (whitening, mut cap) = (self.whitening(run.len()), self.cap());
        while cap < CAP_GROWTH.1 * self.cap() {
            run.clone().try_for_each(|level| self.cut_working_set(level))?;
            let Stack { rows, linear, preference, doubts, firsts } =
                self.stack(run.clone(), cap)?;
            let mut likely =
                Vec::from_iter((0..doubts.len()).filter(|&row| doubts[row].is_finite()));
            likely.sort_by(|&a, &b| doubts[a].total_cmp(&doubts[b]));
            // Level by level, their elimination stays near the diagonal.
            let enough = rows.width.min(likely.len());
            likely[..enough].sort_by_key(|&row| firsts[row]);
            let mut context = Context { preference, ..Context::new(runtime, &whitening, 0.0) };
            let start =
                self.members[run.clone()].iter().flat_map(|one| &one.coef).copied().collect();
            let mut simplex = Resumed::new((&context, runtime), rows, &linear, start, likely)?;
            let outcome = simplex.solve(&mut context)?;
            self.members[run.start].effort.pivots += context.effort.pivots;
            let Ok(vertex) = outcome else {
                self.widen(run.clone())?;
                continue;
            };

            let mut proved = true;
            self.take_cut_duals(run.clone(), &simplex.rows, &vertex)?;
            for (place, level) in run.clone().enumerate() {
                proved &= self.verify(level, self.part(&vertex, place))?;
            }
            let mut too_low = false;
            for link in run.start..run.end - 1 {
                let Some(corner) = self.crossing(link) else { continue };
                match self.cuts[link].iter().any(|cut| cut.corner == corner) {
                    true => too_low = true,
                    false => self.cuts[link].push(Cut { corner, likely: false, dual: 0.0 }),
                }
                proved = false;
            }
            if proved {
                return Ok(());
            }
            cap *= if too_low { CAP_GROWTH.0 } else { 1.0 };
        }
        Err(Error::Unproved("the levels could not be kept from crossing"))
    }

    /// That of one level and the box, repeated along the diagonal.
    fn whitening(&self, levels: usize) -> Whitening {
        let (one, width) = (self.bounding_box.tame(&self.survey.whitening), self.context.width());
        let mut transform = Square::zeros(levels * width);
        for j in 0..levels * width {
            let column = &one.transform.column(j % width)[..=j % width];
            transform.column_mut(j)[j - j % width..=j].copy_from_slice(column);
        }
        let (transform, sizes) = (Triangle::new(transform), one.sizes.repeat(levels));
        Whitening { transform, sizes, condition: one.condition }
    }

    fn stack(&self, run: Range<usize>, cap: f64) -> Result<Stack> {
        let (count, width) = (self.data.rows(), self.context.width());
        let members = &self.members[run.clone()];
        let sets = || members.iter().filter_map(|member| member.working.as_ref());
        let held = sets().map(|set| set.near.len() + width).sum::<usize>();
        ensure_room(working_numbers(held as f64, run.len() * width))?;
        let mut stack = Stack {
            rows: Rows::new(run.len() * width),
            linear: Linear {
                sum: sets().flat_map(|set| &set.glob.sum).copied().collect(),
                mass: sets().map(|set| set.glob.mass + self.row_weight).sum(),
            },
            preference: sets().flat_map(|set| &set.column_sums).copied().collect(),
            doubts: Vec::new(),
            firsts: Vec::new(),
        };
        for (place, (member, set)) in members.iter().zip(sets()).enumerate() {
            let basis = member.vertex.as_ref().map_or(&[][..], |vertex| &vertex.basis);
            let dither = if member.vertex.is_some() { 0.0 } else { self.context.dither };
            let residuals =
                set.near.values(|block, out| dithered(block, &member.coef, dither, out));
            for (position, residual) in residuals.into_iter().enumerate() {
                let (block, row) = (&set.near.blocks[position / BLOCK_ROWS], position % BLOCK_ROWS);
                let mut fields = std::array::from_fn(|field| block.field(field)[row]);
                let known = basis.iter().any(|&(id, _)| id as f64 == fields[ID]);
                stack.doubts.push(if known { -1.0 } else { residual.abs() });
                fields[ID] += (place * count) as f64;
                stack.push(fields, place * width, block.row(row));
            }
        }
        let links = self.cuts[run.start..run.end - 1].iter().enumerate();
        let cuts = links.flat_map(|(place, cuts)| cuts.iter().map(move |cut| (place, cut)));
        for (number, (place, cut)) in cuts.enumerate() {
            let (mut fields, row) = ([0.0; field::COUNT], self.bounding_box.row(&cut.corner));
            (fields[HIGH], fields[ID]) = (cap, (run.len() * count + number) as f64);
            stack.doubts.push(if cut.likely { -2.0 } else { f64::INFINITY });
            stack.push(fields, place * width, row.iter().map(|x| -x).chain(row.iter().copied()));
        }
        Ok(stack)
    }

    fn take_cut_duals(&mut self, run: Range<usize>, rows: &Rows, vertex: &Vertex) -> Result<()> {
        let duals = rows.scan(&vertex.duals(), self.context.runtime)?;
        let mut cuts = Vec::from_iter(self.cuts[run.start..run.end - 1].iter_mut().flatten());
        let first = duals.len() - cuts.len();
        for (cut, &dual) in cuts.iter_mut().zip(&duals[first..]) {
            (cut.dual, cut.likely) = (dual, false);
        }
        for &(id, dual) in &vertex.basis {
            if let Some(number) = id.checked_sub(run.len() * self.data.rows()) {
                (cuts[number].dual, cuts[number].likely) = (dual, true);
            }
        }
        Ok(())
    }

    /// What `vertex` says of the level at this place in its run, apart from the loss.
    fn part(&self, vertex: &Vertex, place: usize) -> Vertex {
        let (count, width) = (self.data.rows(), self.context.width());
        let own = |id: usize| (id / count == place).then_some(id % count);
        Vertex {
            coef: vertex.coef[place * width..][..width].to_vec(),
            loss: 0.0,
            basis: vertex.basis.iter().filter_map(|&(id, dual)| Some((own(id)?, dual))).collect(),
            exceptions: vertex.exceptions.iter().filter_map(|&id| own(id)).collect(),
            unique: vertex.unique,
        }
    }

    /// Takes `vertex` as the level's solution. If globbed rows changed side, the set grows instead.
    fn verify(&mut self, level: usize, mut vertex: Vertex) -> Result<bool> {
        let mut set = self.members[level].working.take().expect("the level was in the stack");
        let limit = GROWTH * set.near.len() + self.context.width();
        let verify = Verify { coef: &vertex.coef, sides: &set.sides, zero: ZERO, limit };
        let mut verdict =
            self.viewed(self.members[level].tau).scan(&verify, self.context.runtime)?;
        vertex.loss = verdict.loss.value();
        vertex.exceptions.append(&mut verdict.exceptions);

        let (member, wrong) = (&mut self.members[level], verdict.wrong_count);
        member.effort.passes += 1;
        member.coef.clone_from(&vertex.coef);
        member.vertex = Some(vertex);
        if wrong <= limit {
            set.promote(verdict);
            member.working = Some(set);
        } else {
            member.working_size = GROWTH * member.working_size.max(set.near.len());
        }
        Ok(wrong == 0)
    }

    /// Asks for larger working sets, after they have left the run unbounded.
    fn widen(&mut self, run: Range<usize>) -> Result<()> {
        let (members, rows) = (&mut self.members[run], self.data.rows());
        if members.iter().all(|member| member.working_size >= rows) {
            return crate::levels::whole(Err(Default::default())).map(drop);
        }
        for member in members {
            (member.working, member.working_size) =
                (None, (GROWTH * member.working_size).min(rows));
        }
        Ok(())
    }
}
