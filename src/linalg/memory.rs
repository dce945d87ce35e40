//! Refusing work that cannot fit, since a failed allocation would abort the process.

use std::hint::black_box;

/// The system would not promise this many bytes.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("this needs {:.1} GiB of memory, which the system cannot provide", .0 / (1u64 << 30) as f64)]
pub struct OutOfMemory(pub f64);

/// Requests below this many bytes are not worth a system call.
const ALWAYS_GRANTED: f64 = 64e6;

/// Asks the system for room for `numbers` doubles, and hands it back untouched.
pub fn ensure_room(numbers: f64) -> Result<(), OutOfMemory> {
    let bytes = 8.0 * numbers;
    let mut probe = Vec::<u8>::new();
    if bytes > ALWAYS_GRANTED && probe.try_reserve_exact(bytes as usize).is_err() {
        return Err(OutOfMemory(bytes));
    }
    black_box(probe);
    Ok(())
}
