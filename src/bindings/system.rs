//! What the system, and the program around us, let a call use: threads and memory.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// The count of cores is kept this long, since finding it reads several of the system's files.
const RECOUNT: Duration = Duration::from_secs(1);

/// The cores that the process may use, and when they were counted. The lock is only held together
/// with the GIL, so a fork never finds it taken.
static CORES: Mutex<Option<(usize, Instant)>> = Mutex::new(None);
/// The limit that threadpoolctl has set, or 0.
static LIMIT: AtomicUsize = AtomicUsize::new(0);

/// threadpoolctl tells this library from other files named `_core` by this symbol.
// SAFETY: no other library defines the name.
#[unsafe(no_mangle)]
extern "C" fn taufit_core() {}

fn cores(_: Python<'_>) -> usize {
    let mut cores = CORES.lock().unwrap_or_else(PoisonError::into_inner);
    cores.take_if(|(_, counted)| counted.elapsed() > RECOUNT);
    let count = || std::thread::available_parallelism().map_or(1, usize::from);
    cores.get_or_insert_with(|| (count(), Instant::now())).0
}

fn default_threads(py: Python<'_>) -> usize {
    let from_variable = |name| {
        let value = std::env::var(name).ok()?;
        value.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
    };
    (["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].into_iter().find_map(from_variable))
        .unwrap_or_else(|| cores(py))
}

/// The threads of a large call whose caller `asked` for so many at most.
#[pyfunction]
pub fn thread_count(py: Python<'_>, asked: Option<usize>) -> usize {
    match LIMIT.load(Ordering::Relaxed) {
        0 => asked.unwrap_or_else(|| default_threads(py)),
        limit => asked.unwrap_or(limit).min(limit),
    }
}

/// threadpoolctl ends a limit by setting the count that it found, so the default means no limit.
#[pyfunction]
pub fn limit_threads(py: Python<'_>, limit: usize) {
    LIMIT.store(if limit == default_threads(py) { 0 } else { limit }, Ordering::Relaxed);
}

/// The most bytes that this process could be given now; infinite if the system will not say.
#[pyfunction]
pub fn available_bytes() -> f64 {
    let ask = || {
        let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        system.refresh_memory();
        let nothing = ProcessRefreshKind::nothing().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, nothing);
        // This is the least limit of the process's cgroup and of those around it. Their own count
        // of free memory leaves out cached files, which the system would drop for us.
        let group = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
        let in_group = group.map_or(u64::MAX, |group| group.total_memory.saturating_sub(group.rss));
        let free = system.available_memory() + system.free_swap();
        (free > 0).then_some(free.min(in_group))
    };
    ask().map_or(f64::INFINITY, |bytes| bytes as f64)
}
