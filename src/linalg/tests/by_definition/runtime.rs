//! The runtime's promises: one order of merging on any number of threads, and a prompt stop.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use taufit_linalg::hash::uniform;
use taufit_linalg::interrupt::checkpoint;
use taufit_linalg::{Error, Interrupted, Runtime};

fn on_threads<T: Send>(threads: usize, job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(job)
}

#[test]
fn a_fold_has_the_same_bits_in_parallel_and_can_be_stopped() {
    let total = |runtime: Runtime<'_>| {
        let visit = |sum: &mut f64, index, (): &mut ()| {
            *sum += uniform(index as u64);
            Ok(())
        };
        runtime.fold(&mut [(); 5000], 10_000, || 0.0, visit, |sum, later| *sum += later)
    };
    assert_eq!(total(Runtime::SERIAL), total(Runtime::PARALLEL));
    assert_eq!(total(Runtime::new(true, &|| true)), Err(Interrupted));
}

/// The items as they were visited, with brackets around each merge.
fn merges(runtime: Runtime<'_>, count: usize, cost: usize) -> String {
    let visit = |text: &mut String, index, (): &mut ()| {
        *text += &format!(" {index}");
        Ok::<(), Interrupted>(())
    };
    let merge = |text: &mut String, later| *text = format!("({text}{later})");
    runtime.fold(&mut vec![(); count], cost, String::new, visit, merge).unwrap()
}

#[test]
fn the_tree_of_merges_is_in_order_and_the_same_on_any_number_of_threads() {
    for (count, cost, is_split) in
        [(0, 1, false), (1, 1, false), (999, 1, false), (5, 1 << 20, true), (999, 9000, true)]
    {
        let serial = merges(Runtime::SERIAL, count, cost);
        assert_eq!(serial.contains('('), is_split);
        assert_eq!(
            serial.replace(['(', ')'], ""),
            String::from_iter((0..count).map(|index| format!(" {index}")))
        );
        for threads in [1, 2, 5] {
            assert_eq!(on_threads(threads, || merges(Runtime::PARALLEL, count, cost)), serial);
        }
    }
}

#[test]
fn of_several_errors_the_earliest_is_returned() {
    let visit = |(): &mut (), index: usize, (): &mut ()| match index % 100 {
        77 => Err(Error::BadInput(index.to_string())),
        _ => Ok(()),
    };
    let fold = || Runtime::PARALLEL.fold(&mut [(); 1000], 50_000, || (), visit, |(), ()| ());
    assert_eq!(on_threads(4, fold), Err(Error::BadInput("77".into())));
}

#[test]
fn each_thread_visits_at_most_one_costly_item_after_a_stop() {
    let visited = AtomicUsize::new(0);
    let should_stop = || visited.load(Relaxed) >= 100;
    let visit = |_, (): &mut ()| _ = visited.fetch_add(1, Relaxed);
    let run = || Runtime::new(true, &should_stop).for_each(&mut [(); 5000], 1 << 20, visit);
    assert_eq!(on_threads(4, run), Err(Interrupted));
    assert!((100..104).contains(&visited.load(Relaxed)));
}

#[test]
fn a_checkpoint_in_a_task_stops_the_job_on_any_thread() {
    let reached = AtomicUsize::new(0);
    let should_stop = || reached.load(Relaxed) > 0;
    let runtime = Runtime::new(true, &should_stop);
    let visit = |index, (): &mut ()| {
        if index == 63 {
            reached.store(1, Relaxed);
            checkpoint();
            reached.store(2, Relaxed);
        }
    };
    let job = || runtime.watch(|| runtime.for_each(&mut [(); 64], 1 << 20, visit));
    assert_eq!((on_threads(4, job), reached.load(Relaxed)), (Err(Interrupted), 1));
}
