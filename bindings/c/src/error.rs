//! The details of a failure. They become text only on request, so firmware that asks for none
//! links no formatting.

use core::ffi::c_char;
use core::fmt::{self, Write};

use qmote::Error;

use crate::memory::{self, Room};
use crate::*;

/// The details of a failure. A call that succeeds leaves it as it was.
#[repr(C)]
pub struct qmote_error {
    private_: [u64; 20],
}

impl Room for qmote_error {
    type Value = Failure;
    const MARK: u32 = u32::from_le_bytes(*b"qErr");
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Runtime(#[from] Error),
    #[error("an argument is NULL")]
    Null,
    #[error("the object was not initialized, or that failed; check the status of its `init`")]
    NotInitialized,
    #[error("a size is larger than any memory")]
    Oversized,
    #[error("{0} is not a qmote_type")]
    NoSuchType(qmote_type),
    #[error("a shape has at most {QMOTE_MAX_RANK} dimensions, not {0}")]
    RankTooHigh(usize),
    #[error("the tensor has {needed} bytes, not {given}")]
    WrongSize { given: usize, needed: usize },
    #[error("the tensor does not hold the codes of a statically quantized model")]
    NotQuantized,
    #[cfg(any(unix, windows))]
    #[error(
        "cannot start {0} threads; ask for 1 to {QMOTE_MAX_THREADS}, or fewer if the system refuses"
    )]
    Threads(usize),
}

impl Failure {
    fn status(&self) -> qmote_status {
        use Error::*;
        match self {
            Self::Null => QMOTE_NULL_ARGUMENT,
            Self::NotInitialized => QMOTE_NOT_INITIALIZED,
            Self::Oversized | Self::WrongSize { .. } => QMOTE_WRONG_SIZE,
            Self::NoSuchType(_) | Self::NotQuantized => QMOTE_WRONG_TYPE,
            Self::RankTooHigh(_) => QMOTE_WRONG_SHAPE,
            #[cfg(any(unix, windows))]
            Self::Threads(_) => QMOTE_THREADS_UNAVAILABLE,
            Self::Runtime(error) => match error {
                NotAModel => QMOTE_NOT_A_MODEL,
                Truncated { .. } | Damaged | ChecksumMismatch => QMOTE_DAMAGED,
                NewerFormat { .. } | Unsupported { .. } => QMOTE_UNSUPPORTED,
                ModelMisaligned | ArenaMisaligned => QMOTE_MISALIGNED,
                ArenaTooSmall { .. } => QMOTE_ARENA_TOO_SMALL,
                KernelsUnavailable { .. } => QMOTE_KERNELS_UNAVAILABLE,
                NoSuchName { .. } | NoSuchIndex { .. } | NoFrontEnd => QMOTE_NO_SUCH_TENSOR,
                WrongType { .. } => QMOTE_WRONG_TYPE,
                ShapeNeeded { .. } | WrongRank { .. } | WrongShape { .. } => QMOTE_WRONG_SHAPE,
                PastBound { .. } | SizesDoNotFit { .. } => QMOTE_WRONG_SHAPE,
                InputMissing { .. } => QMOTE_INPUT_MISSING,
                NotFinite { .. }
                | IndexOutOfRange { .. }
                | SizeOutOfRange { .. }
                | LoopTooLong { .. } => QMOTE_BAD_VALUE,
                NoOutputs => QMOTE_NO_OUTPUTS,
                StateInvalid => QMOTE_STATE_INVALID,
                ContextFull { .. } => QMOTE_CONTEXT_FULL,
                _ => QMOTE_FAILED,
            },
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn leave_in(self, error: *mut qmote_error) -> qmote_status {
        let status = self.status();
        // SAFETY: `error` is the caller's to write. If it is null, no details are wanted.
        let _ = unsafe { qmote_error::fill(error, || Ok(self)) };
        status
    }
}

/// The status of `call`, whose failure goes to `error`.
pub(crate) unsafe fn report(
    error: *mut qmote_error,
    call: impl FnOnce() -> Result<(), Failure>,
) -> qmote_status {
    // SAFETY: `error` is null or the caller's to write.
    call().map_or_else(|failure| unsafe { failure.leave_in(error) }, |()| QMOTE_OK)
}

/// Keeps as many whole characters as fit, and counts all.
struct Message<'a> {
    room: &'a mut [u8],
    kept: usize,
    length: usize,
}

impl Write for Message<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.kept == self.length {
            let room = self.room.get_mut(self.kept..).unwrap_or_default();
            let count = text.floor_char_boundary(room.len());
            room.iter_mut().zip(text.bytes()).take(count).for_each(|(place, byte)| *place = byte);
            self.kept += count;
        }
        self.length += text.len();
        Ok(())
    }
}

/// Writes the cause and the remedy of a failure as UTF-8. Like `snprintf`, it writes at most
/// `size` bytes, the last of them a zero, and returns the length of the whole message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_error_message(
    error: *const qmote_error,
    buffer: *mut c_char,
    size: usize,
) -> usize {
    // SAFETY: `get` refuses an error that is null or that no failure has filled. C has `size`
    // writable bytes at `buffer`, apart from the error.
    let (failure, buffer) =
        unsafe { (qmote_error::get(error), memory::bytes_mut(buffer.cast(), size)) };
    let buffer = buffer.unwrap_or_default();
    let room = buffer.split_last_mut().map(|(_, room)| room).unwrap_or_default();
    let mut message = Message { room, kept: 0, length: 0 };
    // Writing to a `Message` cannot fail.
    let _ = match failure {
        Ok(failure) => write!(message, "{failure}"),
        Err(_) => message.write_str("no failure was recorded"),
    };
    let Message { kept, length, .. } = message;
    if let Some(end) = buffer.get_mut(kept) {
        *end = 0;
    }
    length
}
