//! Stopping inside one long step of a library, such as a factorisation or a sort.
//!
//! Loops over rows ask their [`Runtime`](crate::Runtime), and return an error. The steps here are
//! reached from code that has no runtime and cannot fail. So each thread knows which job it is
//! working for, and a stop unwinds to where that job began. No panic is reported on the way.

use std::cell::Cell;
use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// The caller asked for the work to stop.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

/// A step of fewer multiply-adds than this is over in a fraction of a second.
const LONG_STEP: f64 = 1e9;
/// So is a sort of this many items.
const LONG_SORT: usize = 1 << 22;
/// How often a thread that waits for a long step asks whether to stop.
const POLL: Duration = Duration::from_millis(20);

type ShouldStop<'a> = dyn Fn() -> bool + Sync + 'a;

thread_local! {
    static SHOULD_STOP: Cell<Option<&'static ShouldStop<'static>>> = const { Cell::new(None) };
}

/// Runs `job` on this thread, until it ends or one of its long steps finds that it `should_stop`.
pub(crate) fn watched<T>(
    should_stop: &ShouldStop<'_>,
    job: impl FnOnce() -> T,
) -> Result<T, Interrupted> {
    // SAFETY: only this thread sees the reference, and it is taken back below, however `job` ends.
    let lent = unsafe { std::mem::transmute::<&ShouldStop<'_>, &ShouldStop<'static>>(should_stop) };
    let outer = SHOULD_STOP.replace(Some(lent));
    let outcome = catch_unwind(AssertUnwindSafe(job));
    SHOULD_STOP.set(outer);
    outcome.map_err(|cause| *cause.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Leaves the job that this thread is working for, if that is to stop.
pub fn checkpoint() {
    if SHOULD_STOP.get().is_some_and(|should_stop| should_stop()) {
        resume_unwind(Box::new(Interrupted));
    }
}

/// The result of `step`, which takes about `cost` multiply-adds and cannot itself be stopped.
///
/// A long step runs on a thread of its own, with copies of `inputs`, while this thread waits. If
/// the job stops, the step is left to finish there, and its result is dropped.
#[inline]
pub fn long_step<I: Clone + Send + 'static, T: Send + 'static, const N: usize>(
    cost: f64,
    inputs: [&I; N],
    step: fn([&I; N]) -> T,
) -> T {
    if cost < LONG_STEP {
        return step(inputs);
    }
    checkpoint();
    let (copies, (sender, receiver)) = (inputs.map(I::clone), channel());
    let work = move || drop(sender.send(step(copies.each_ref())));
    let Ok(thread) = std::thread::Builder::new().name("taufit-step".into()).spawn(work) else {
        return step(inputs);
    };
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => checkpoint(),
            Err(RecvTimeoutError::Disconnected) => {
                resume_unwind(thread.join().expect_err("a step that sends nothing has panicked"))
            }
        }
    }
}

/// An unstable sort. A long one is cut at medians into short ones, between which it can stop.
pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Copy) {
    if items.len() <= LONG_SORT {
        return items.sort_unstable_by(compare);
    }
    if items.is_sorted_by(|a, b| compare(a, b).is_le()) {
        return;
    }
    let (below, _, above) = items.select_nth_unstable_by(items.len() / 2, compare);
    for half in [below, above] {
        checkpoint();
        sort_by(half, compare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::mix;

    #[test]
    fn a_long_step_gives_its_result() {
        let sum = watched(&|| false, || long_step(LONG_STEP, [&2, &3], |[a, b]| a + b));
        assert_eq!(sum, Ok(5));
    }

    #[test]
    fn a_step_that_never_ends_is_left_behind() {
        let asked = std::sync::atomic::AtomicBool::new(false);
        let from_the_second_time = || asked.swap(true, std::sync::atomic::Ordering::Relaxed);
        let endless = |[]: [&(); 0]| loop {
            std::thread::park();
        };
        let outcome: Result<(), _> =
            watched(&from_the_second_time, || long_step(LONG_STEP, [], endless));
        assert_eq!(outcome, Err(Interrupted));
        checkpoint();
    }

    #[test]
    #[should_panic(expected = "a fault")]
    fn a_panic_is_not_taken_for_a_stop() {
        let _: Result<(), _> =
            watched(&|| false, || long_step(LONG_STEP, [&()], |_| panic!("a fault")));
    }

    #[test]
    fn a_long_sort_sorts_and_can_stop() {
        let mut items = Vec::from_iter((0..LONG_SORT as u64 + 9).map(|item| mix(item) % 8));
        let mut expected = items.clone();
        expected.sort_unstable();
        assert_eq!(watched(&|| true, || sort_by(&mut items, u64::cmp)), Err(Interrupted));
        sort_by(&mut items, u64::cmp);
        assert!(items == expected);
    }
}
