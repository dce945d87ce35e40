//! Running the core without the GIL: on how many threads, across a fork, and until Ctrl-C.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};
use taufit_linalg::Runtime;

use super::allocator::{Watch, keep_freed_memory, release_freed_memory};
use super::errors::to_python;
use super::system::{available_bytes, thread_count};

/// How often Python is asked whether a signal has come.
const POLL: Duration = Duration::from_millis(50);
/// Jobs of fewer multiply-adds than this are over before a second thread would wake.
const PARALLEL_FROM: f64 = 3e6;
/// Freed memory is kept for the next job. After one this long there can be gigabytes of it, and
/// faulting it in again costs little beside the job.
const LONG_JOB: Duration = Duration::from_secs(3);
/// A thread without work stays awake this long: beyond the serial stretches of a short fit.
const AWAKE: Duration = Duration::from_millis(1);
/// More threads than this cannot be kept busy.
const MAX_THREADS: usize = 256;

/// Pools that no call is using, with the process that built each. A forked child has none of its
/// parent's threads. The lock is only held together with the GIL, so a fork never finds it taken.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// Sets up what would otherwise be set up on first use, without the GIL. A child forked at that
/// moment would wait for ever for a thread that it does not have.
pub fn prepare() {
    keep_freed_memory();
    taufit_linalg::memory::limit_to(available_bytes);
    taufit_linalg::simd::arch();
    // faer looks up the sizes of the caches for its first product that is not tiny.
    let matrix = ndarray::Array2::zeros((32, 32));
    taufit_linalg::symmetric::product(matrix.view(), matrix.view());
}

/// A pool for one call alone, so that no call waits behind the work of another. `None` if the
/// system will not start the threads; the calling thread then gives the same bits alone.
fn take_pool(_: Python<'_>, threads: usize) -> Option<ThreadPool> {
    let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    while let Some((process, pool)) = idle.pop() {
        if process != std::process::id() {
            std::mem::forget(pool);
        } else if pool.current_num_threads() == threads {
            return Some(pool);
        }
    }
    let builder =
        ThreadPoolBuilder::new().num_threads(threads).thread_name(|k| format!("taufit-{k}"));
    builder.build().ok()
}

fn return_pool(_: Python<'_>, pool: ThreadPool) {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner).push((std::process::id(), pool));
}

/// Runs `job` on a pool, of which a second thread keeps looking for work between the job's passes.
///
/// Rayon's threads sleep after some microseconds, and waking one takes longer than a short pass.
fn with_helper_awake<T>(job: impl FnOnce() -> T) -> T {
    let (running, owner) = (Arc::new(()), rayon::current_thread_index());
    let watched = Arc::downgrade(&running);
    // Nothing waits for the helper, which a busy system may keep from running.
    rayon::spawn(move || {
        let mut worked = Instant::now();
        while rayon::current_thread_index() != owner
            && watched.strong_count() > 0
            && worked.elapsed() < AWAKE
        {
            match rayon::yield_now() {
                Some(Yield::Executed) => worked = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
    });
    job()
}

/// Runs `job`, which takes about `work` multiply-adds.
pub fn run<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: f64,
    job: impl FnOnce(Runtime<'_>) -> taufit_linalg::Result<T> + Send,
) -> PyResult<T> {
    run_reporting(py, threads, work, None, job)
}

/// As [`run`], and meanwhile calls `progress` with the number of parts that are finished.
pub fn run_reporting<T: Send>(
    py: Python<'_>,
    threads: Option<usize>,
    work: f64,
    progress: Option<Py<PyAny>>,
    job: impl FnOnce(Runtime<'_>) -> taufit_linalg::Result<T> + Send,
) -> PyResult<T> {
    let threads = if work < PARALLEL_FROM { 1 } else { thread_count(py, threads) };
    let memory = Watch::start();
    let exhausted = || PyMemoryError::new_err("this needs more memory than the system can provide");
    if !memory.protected && work >= PARALLEL_FROM {
        return Err(exhausted());
    }
    // Python runs signal handlers on the calling thread alone.
    let (signal, done) = (OnceLock::new(), AtomicUsize::new(0));
    let ask = |py: Python<'_>| {
        py.check_signals()?;
        progress
            .iter()
            .try_for_each(|report| report.call1(py, (done.load(Ordering::Relaxed),)).map(drop))
    };
    let poll = || Python::attach(ask).map_err(|error| signal.set(error)).is_err();
    let job = |runtime: Runtime<'_>| {
        runtime.watch(|| job(runtime.counting(progress.as_ref().map(|_| &done))))
    };

    let started = Instant::now();
    let pool = if threads > 1 { take_pool(py, threads.min(MAX_THREADS)) } else { None };
    let outcome = if let Some(pool) = pool {
        let stop = AtomicBool::new(false);
        let should_stop = || stop.load(Ordering::Relaxed) || memory.ran_out();
        let outcome = py.detach(|| {
            let (sender, receiver) = channel();
            pool.in_place_scope(|scope| {
                let job = move || job(Runtime::new(true, &should_stop));
                scope.spawn(move |_| drop(sender.send(with_helper_awake(job))));
                loop {
                    match receiver.recv_timeout(POLL) {
                        Err(RecvTimeoutError::Timeout) => {
                            stop.store(should_stop() || poll(), Ordering::Relaxed)
                        }
                        outcome => break outcome,
                    }
                }
            })
        });
        return_pool(py, pool);
        outcome.expect("a job that sends nothing has panicked, and the scope passes that on")
    } else {
        let (calls, polled) = (AtomicUsize::new(1), Mutex::new(started));
        let should_stop = || {
            // The clock is slow beside the steps of a small job.
            let count = calls.load(Ordering::Relaxed);
            calls.store(count.wrapping_add(1), Ordering::Relaxed);
            if signal.get().is_none() && (work >= PARALLEL_FROM || count % 256 == 0) {
                let mut last = polled.lock().unwrap_or_else(PoisonError::into_inner);
                if last.elapsed() > POLL && !poll() {
                    *last = Instant::now();
                }
            }
            signal.get().is_some() || memory.ran_out()
        };
        py.detach(|| job(Runtime::new(false, &should_stop)))
    };
    if started.elapsed() > LONG_JOB || memory.ran_out() {
        py.detach(release_freed_memory);
    }
    match signal.into_inner() {
        Some(error) => Err(error),
        None if memory.ran_out() => Err(exhausted()),
        None => outcome.map_err(to_python),
    }
}
