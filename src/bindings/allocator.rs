//! The global allocator: the system's, with a reserve that turns running out into a `MemoryError`.
//!
//! Rust aborts when an allocation fails. Large ones are tried in advance by `ensure_room`, but
//! bands and working sets grow by small blocks, to a size that depends on the data. So some
//! untouched addresses are held back. The first failure gives them up and stops the running jobs,
//! which live on that room until their next check.
//!
//! Nothing here takes a lock, since a child forked meanwhile would wait for it for ever. The
//! system's own allocator is made safe across a fork by the system.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::time::Duration;

use taufit_linalg::memory::{ALWAYS_GRANTED, Room};

/// Enough for what `ensure_room` grants without asking, and for the allocator's own overhead.
const RESERVE_BYTES: f64 = 1.5 * ALWAYS_GRANTED;
/// Another thread may be giving up the reserve, so a failed allocation is tried for a second.
const RETRIES: u32 = 100;
const RETRY_AFTER: Duration = Duration::from_millis(10);
/// Just under the largest block that glibc adapts its thresholds to, which is 32 MiB.
const LARGEST_KEPT_BYTES: f64 = 31.0 * (1 << 20) as f64;
/// The alignment of what `malloc` returns.
const PLAIN_ALIGNMENT: usize = 16;
/// glibc's `malloc` takes blocks up to this size from a cache of the thread's, but its `calloc` does not.
const CACHED_BYTES: usize = 1024;

static RESERVE: AtomicPtr<Room> = AtomicPtr::new(null_mut());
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
        let protected = !RESERVE.load(Ordering::Relaxed).is_null()
            || Room::take(RESERVE_BYTES).map(|room| replace_reserve(Some(room))).is_ok();
        Self { failures: FAILURES.load(Ordering::Relaxed), protected }
    }

    #[inline]
    pub fn ran_out(&self) -> bool {
        FAILURES.load(Ordering::Relaxed) != self.failures
    }
}

fn replace_reserve(room: Option<Room>) {
    let new = room.map_or(null_mut(), |room| Box::into_raw(Box::new(room)));
    let old = RESERVE.swap(new, Ordering::AcqRel);
    if !old.is_null() {
        // SAFETY: it was a box, and the swap gave it to this thread alone.
        drop(unsafe { Box::from_raw(old) });
    }
}

/// Has the system keep a fit's memory for the next fit. Faulting it in again doubles their time.
///
/// glibc keeps up to twice the largest block that it has seen freed (see `mallopt(3)`), as after
/// any NumPy array of this size. Limits that the user has set are left as they are.
pub fn keep_freed_memory() {
    drop(Room::take(LARGEST_KEPT_BYTES));
}

/// Hands back the free memory that lies between blocks in use, which glibc would keep.
pub fn release_freed_memory() {
    // SAFETY: it may be called at any time, and touches no block in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Asks for huge pages under a large block, as NumPy does. They take far fewer faults to fill.
#[cfg(target_os = "linux")]
#[inline(always)]
fn prefer_huge_pages(start: *mut u8, size: usize) {
    /// A smaller block may not hold a whole huge page.
    const LEAST_BYTES: usize = 4 << 20;
    if size >= LEAST_BYTES {
        // SAFETY: the advice changes no contents. It covers whole pages, since advice on a part of
        // a mapping would split it, and `realloc` could then no longer move it without a copy.
        unsafe {
            let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
        }
    }
}

#[cold]
fn spend_reserve(allocate: &dyn Fn() -> *mut u8) -> *mut u8 {
    FAILURES.fetch_add(1, Ordering::Relaxed);
    for _ in 0..RETRIES {
        replace_reserve(None);
        let pointer = allocate();
        if !pointer.is_null() {
            return pointer;
        }
        std::thread::sleep(RETRY_AFTER);
    }
    null_mut()
}

#[inline(always)]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn with_reserve(size: usize, allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if pointer.is_null() {
        return spend_reserve(&allocate);
    }
    #[cfg(target_os = "linux")]
    prefer_huge_pages(pointer, size);
    pointer
}

/// How many bytes more than its size are taken for a block, to find its alignment among them.
///
/// Blocks of rows are aligned for vector loads, and glibc's own aligned allocation is slow.
#[inline(always)]
fn slack(layout: Layout) -> usize {
    if layout.align() > PLAIN_ALIGNMENT { layout.align() } else { 0 }
}

/// What is asked of the system for a block.
#[inline(always)]
fn plain(layout: Layout) -> Layout {
    let alignment = layout.align().min(PLAIN_ALIGNMENT);
    // A size that overflows stays as it is, since no system can grant it.
    Layout::from_size_align(layout.size() + slack(layout), alignment).unwrap_or(layout)
}

/// Allocates a block. One with slack is preceded by the address that the system gave.
#[inline(always)]
fn aligned(layout: Layout, allocate: impl Fn(Layout) -> *mut u8) -> *mut u8 {
    let given = with_reserve(layout.size(), || allocate(plain(layout)));
    if slack(layout) == 0 || given.is_null() {
        return given;
    }
    // SAFETY: the block starts from `PLAIN_ALIGNMENT` to `slack` bytes into what was given.
    unsafe {
        let start = given.add(layout.align() - (given.addr() & (layout.align() - 1)));
        start.cast::<*mut u8>().sub(1).write(given);
        start
    }
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: the system frees each address that it gave, with the layout that it was asked for. A call
// that fails has changed nothing, so it can be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        aligned(layout, |plain| unsafe { System.alloc(plain) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.size() > CACHED_BYTES {
            return aligned(layout, |plain| unsafe { System.alloc_zeroed(plain) });
        }
        // The compiler would turn the two steps back into one `calloc` if it saw through them.
        let pointer = black_box(unsafe { self.alloc(layout) });
        if !pointer.is_null() {
            unsafe { pointer.write_bytes(0, layout.size()) };
        }
        pointer
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if slack(layout) == 0 {
            return with_reserve(size, || unsafe { System.realloc(pointer, layout, size) });
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(pointer, size.min(layout.size()));
                self.dealloc(pointer, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe {
            let has_slack = slack(layout) > 0;
            let given = if has_slack { pointer.cast::<*mut u8>().sub(1).read() } else { pointer };
            System.dealloc(given, plain(layout));
        }
    }
}
