//! Refusing work that cannot fit, since a failed allocation would abort the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

/// The system would not promise this many bytes.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs {:.1} GiB of memory, which the system cannot provide", .0 / (1u64 << 30) as f64)]
pub struct OutOfMemory(pub f64);

/// Requests below this many bytes are not worth a system call.
const ALWAYS_GRANTED: f64 = 64e6;

/// Asks the system for room for `numbers` doubles, and hands it back untouched.
///
/// It goes past the global allocator, which may reserve addresses without any promise of memory.
pub fn ensure_room(numbers: f64) -> Result<(), OutOfMemory> {
    let bytes = 8.0 * numbers;
    if bytes <= ALWAYS_GRANTED {
        return Ok(());
    }
    let layout = Layout::array::<u8>(bytes as usize).map_err(|_| OutOfMemory(bytes))?;
    // SAFETY: the layout is not empty, and the pointer is only freed, with that same layout.
    unsafe {
        let room = black_box(System.alloc(layout));
        if room.is_null() {
            return Err(OutOfMemory(bytes));
        }
        System.dealloc(room, layout);
    }
    Ok(())
}
