//! Refusing work that cannot fit, since a failed allocation would abort the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::ptr::NonNull;
use std::sync::OnceLock;

/// The system would not promise this many bytes.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs {:.1} GiB of memory, which the system cannot provide", .0 / (1u64 << 30) as f64)]
pub struct OutOfMemory(pub f64);

/// Requests below this many bytes are not worth a system call.
pub const ALWAYS_GRANTED: f64 = 64e6;

/// Memory that the system has promised, and that is never touched.
///
/// It goes past the global allocator, which may reserve addresses without any promise of memory.
pub struct Room(NonNull<u8>, Layout);

// SAFETY: the pointer is only ever freed, which any thread may do.
unsafe impl Send for Room {}

impl Room {
    pub fn take(bytes: f64) -> Result<Self, OutOfMemory> {
        let layout = Layout::array::<u8>((bytes as usize).max(1)).or(Err(OutOfMemory(bytes)))?;
        // SAFETY: the layout is not empty.
        let start = black_box(unsafe { System.alloc(layout) });
        NonNull::new(start).map(|start| Self(start, layout)).ok_or(OutOfMemory(bytes))
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        // SAFETY: the system allocated it, with this layout.
        unsafe { System.dealloc(self.0.as_ptr(), self.1) }
    }
}

static AVAILABLE: OnceLock<fn() -> f64> = OnceLock::new();

/// Makes [`ensure_room`] refuse more than the `available` bytes. A container promises more than
/// its limit, and kills the process that touches it.
pub fn limit_to(available: fn() -> f64) {
    AVAILABLE.get_or_init(|| available);
}

/// Asks the system for room for `numbers` doubles, and hands it back.
pub fn ensure_room(numbers: f64) -> Result<(), OutOfMemory> {
    let bytes = 8.0 * numbers;
    if bytes <= ALWAYS_GRANTED {
        Ok(())
    } else if AVAILABLE.get().is_some_and(|available| bytes > available()) {
        Err(OutOfMemory(bytes))
    } else {
        Room::take(bytes).map(drop)
    }
}
