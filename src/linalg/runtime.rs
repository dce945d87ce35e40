//! Parallel work that gives the same bits on any number of threads, and can be stopped.

use std::sync::atomic::{AtomicUsize, Ordering};

pub use crate::interrupt::Interrupted;
use crate::interrupt::watched;

/// Multiply-adds that a task should hold at least, to be worth handing to another thread.
const TASK_COST: usize = 150_000;
/// A fold asks whether to stop after this many. A loop of smaller folds must ask for itself.
const CHECK_COST: usize = 30_000;
/// A job is cut into about this many tasks, unless they would be too small or too long.
const TASKS: usize = 32;
/// Each task costs a summary and a merge, and the last one keeps the other threads waiting. So a
/// short job gets `SPLITTING * sqrt(cost / TASK_COST)` tasks, which balances the two.
const SPLITTING: usize = 3;
/// Items in a task at most, so that a huge job can occupy any number of cores.
const TASK_ITEMS: usize = 256;

/// Work on a run of items, given the index of the first.
type Task<'a, T, R> = dyn Fn(usize, &mut [T]) -> R + Sync + 'a;

/// How work is run: on the current rayon pool or on the calling thread, and until when.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    parallel: bool,
    should_stop: &'a (dyn Fn() -> bool + Sync),
    done: Option<&'a AtomicUsize>,
}

impl<'a> Runtime<'a> {
    /// On the calling thread, to the end.
    pub const SERIAL: Runtime<'static> =
        Runtime { parallel: false, should_stop: &|| false, done: None };
    /// On the current rayon pool, to the end.
    pub const PARALLEL: Runtime<'static> =
        Runtime { parallel: true, should_stop: &|| false, done: None };

    /// `should_stop` is asked often and from any of the threads, so it must be quick.
    pub fn new(parallel: bool, should_stop: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { parallel, should_stop, done: None }
    }

    /// The same, on the calling thread: for one of many jobs that already run side by side.
    pub fn serial(self) -> Self {
        Self { parallel: false, ..self }
    }

    /// Counts the finished parts of the job in `done`, or nowhere: a part's own parts do not count.
    pub fn counting(self, done: Option<&'a AtomicUsize>) -> Self {
        Self { done, ..self }
    }

    /// Reports that this many more parts of the job, such as levels or draws, are finished.
    pub fn advance(&self, parts: usize) {
        if let Some(done) = self.done {
            done.fetch_add(parts, Ordering::Relaxed);
        }
    }

    #[inline]
    pub fn check(&self) -> Result<(), Interrupted> {
        if (self.should_stop)() { Err(Interrupted) } else { Ok(()) }
    }

    /// Runs a job on this thread, so that it can also stop inside [long steps](crate::interrupt).
    pub fn watch<T, E: From<Interrupted>>(
        &self,
        job: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        watched(self.should_stop, job)?
    }

    /// Folds runs of `items` into summaries, and merges those pairwise in order.
    ///
    /// `cost` is the multiply-adds of one item. The runs depend on it and on the number of items,
    /// never on the threads. Of several errors, that of the earliest item is returned.
    #[inline]
    pub fn fold<T: Send, R: Send, E: Send + From<Interrupted>>(
        &self,
        items: &mut [T],
        cost: usize,
        start: impl Fn() -> R + Sync,
        visit: impl Fn(&mut R, usize, &mut T) -> Result<(), E> + Sync,
        merge: impl Fn(&mut R, R) + Sync,
    ) -> Result<R, E> {
        if let [item] = items
            && cost < CHECK_COST
        {
            let mut summary = start();
            return visit(&mut summary, 0, item).map(|()| summary);
        }
        let worth = items.len().saturating_mul(cost) / TASK_COST;
        let tasks = (SPLITTING * worth.isqrt()).clamp(1, TASKS);
        let grain = (items.len() / tasks).min(TASK_ITEMS).max(TASK_COST / cost.max(1)).max(1);
        let task = |first: usize, items: &mut [T]| {
            let (mut summary, mut unchecked) = (start(), 0);
            for (offset, item) in items.iter_mut().enumerate() {
                unchecked += cost.max(1);
                if unchecked >= CHECK_COST {
                    unchecked = 0;
                    self.check()?;
                }
                visit(&mut summary, first + offset, item)?;
            }
            Ok(summary)
        };
        self.split(0, items, grain, &task, &merge)
    }

    /// Visits every item; see [`Runtime::fold`].
    pub fn for_each<T: Send>(
        &self,
        items: &mut [T],
        cost: usize,
        visit: impl Fn(usize, &mut T) + Sync,
    ) -> Result<(), Interrupted> {
        let visit = |(): &mut (), index, item: &mut T| {
            visit(index, item);
            Ok(())
        };
        self.fold(items, cost, || (), visit, |(), ()| ())
    }

    fn split<T: Send, R: Send, E: Send + From<Interrupted>>(
        &self,
        first: usize,
        items: &mut [T],
        grain: usize,
        task: &Task<'_, T, Result<R, E>>,
        merge: &(dyn Fn(&mut R, R) + Sync),
    ) -> Result<R, E> {
        if items.len() < 2 * grain {
            return task(first, items);
        }
        let middle = items.len() / 2;
        let (left, right) = items.split_at_mut(middle);
        let mut left = || self.split(first, left, grain, task, merge);
        let mut right = || self.split(first + middle, right, grain, task, merge);
        let (left, right) =
            if self.parallel { rayon::join(left, || self.watch(right)) } else { (left(), right()) };
        let mut summary = left?;
        merge(&mut summary, right?);
        Ok(summary)
    }
}
