//! The global allocator: mimalloc, with a reserve that turns running out into a `MemoryError`.
//!
//! Rust aborts when an allocation fails. Large ones are tried in advance by `ensure_room`, but
//! bands and working sets grow by small blocks, to a size that depends on the data. So some
//! untouched addresses are held back. The first failure gives them up and stops the running jobs,
//! which live on that room until their next check.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use mimalloc::MiMalloc;
use taufit_linalg::memory::{ALWAYS_GRANTED, Room};

/// Enough for what `ensure_room` grants without asking, and for the allocator's own overhead.
const RESERVE_BYTES: f64 = 1.5 * ALWAYS_GRANTED;

static RESERVE: Mutex<Option<Room>> = Mutex::new(None);
static FAILURES: AtomicUsize = AtomicUsize::new(0);

/// Tells whether memory has run out since it was started.
pub struct Watch {
    failures: usize,
    /// Whether there was room for the reserve.
    pub protected: bool,
}

impl Watch {
    /// Renews the reserve, if it has been spent.
    pub fn start() -> Self {
        let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
        if reserve.is_none() {
            *reserve = Room::take(RESERVE_BYTES).ok();
        }
        Self { failures: FAILURES.load(Ordering::Relaxed), protected: reserve.is_some() }
    }

    #[inline]
    pub fn ran_out(&self) -> bool {
        FAILURES.load(Ordering::Relaxed) != self.failures
    }
}

#[cold]
fn spend_reserve() {
    // The lock makes a second thread that fails wait until the room is free.
    let mut reserve = RESERVE.lock().unwrap_or_else(PoisonError::into_inner);
    FAILURES.fetch_add(1, Ordering::Relaxed);
    *reserve = None;
}

#[inline(always)]
fn with_reserve(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if !pointer.is_null() {
        return pointer;
    }
    spend_reserve();
    allocate()
}

/// The system allocator returns a band's memory after each fit and faults it in again page by page.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: each method passes its arguments on to mimalloc. A call that fails has changed nothing,
// so it can be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        with_reserve(|| unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        with_reserve(|| unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        with_reserve(|| unsafe { MiMalloc.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}
