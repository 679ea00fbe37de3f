//! Status codes. Their numbers never change.

use core::ffi::c_char;

/// QMOTE_OK, or what kind of failure. Later versions may add kinds.
pub type qmote_status = i32;

/// Success.
pub const QMOTE_OK: qmote_status = 0;
/// An argument is NULL.
pub const QMOTE_NULL_ARGUMENT: qmote_status = 1;
/// The object was not initialized, or that failed.
pub const QMOTE_NOT_INITIALIZED: qmote_status = 2;
/// This is not a packed qmote model.
pub const QMOTE_NOT_A_MODEL: qmote_status = 3;
/// The model is damaged or cut short.
pub const QMOTE_DAMAGED: qmote_status = 4;
/// The model needs a newer or fuller build of qmote.
pub const QMOTE_UNSUPPORTED: qmote_status = 5;
/// The model or the arena is not aligned.
pub const QMOTE_MISALIGNED: qmote_status = 6;
/// The arena is too small.
pub const QMOTE_ARENA_TOO_SMALL: qmote_status = 7;
/// This CPU and build have no such kernel set.
pub const QMOTE_KERNELS_UNAVAILABLE: qmote_status = 8;
/// The model has no such input or output.
pub const QMOTE_NO_SUCH_TENSOR: qmote_status = 9;
/// The tensor holds another type.
pub const QMOTE_WRONG_TYPE: qmote_status = 10;
/// The model does not take this shape.
pub const QMOTE_WRONG_SHAPE: qmote_status = 11;
/// The data is not as large as the tensor.
pub const QMOTE_WRONG_SIZE: qmote_status = 12;
/// An input is not set.
pub const QMOTE_INPUT_MISSING: qmote_status = 13;
/// An input holds a value that the model cannot process.
pub const QMOTE_BAD_VALUE: qmote_status = 14;
/// There are no outputs now.
pub const QMOTE_NO_OUTPUTS: qmote_status = 15;
/// The state is not valid until a reset.
pub const QMOTE_STATE_INVALID: qmote_status = 16;
/// A failure of no other kind.
pub const QMOTE_FAILED: qmote_status = 17;
/// The tokens do not fit into the rest of the context. The state is as it was.
pub const QMOTE_CONTEXT_FULL: qmote_status = 18;
/// That many threads cannot be started.
pub const QMOTE_THREADS_UNAVAILABLE: qmote_status = 19;

/// What a status means, in static memory. `qmote_error_message` says more.
#[unsafe(no_mangle)]
pub extern "C" fn qmote_status_message(status: qmote_status) -> *const c_char {
    let message = match status {
        QMOTE_OK => c"success",
        QMOTE_NULL_ARGUMENT => c"an argument is NULL",
        QMOTE_NOT_INITIALIZED => c"the object was not initialized, or that failed",
        QMOTE_NOT_A_MODEL => c"this is not a packed qmote model",
        QMOTE_DAMAGED => c"the model is damaged or cut short",
        QMOTE_UNSUPPORTED => c"the model needs a newer or fuller build of qmote",
        QMOTE_MISALIGNED => c"the model or the arena is not aligned",
        QMOTE_ARENA_TOO_SMALL => c"the arena is too small",
        QMOTE_KERNELS_UNAVAILABLE => c"this CPU and build have no such kernel set",
        QMOTE_NO_SUCH_TENSOR => c"the model has no such input or output",
        QMOTE_WRONG_TYPE => c"the tensor holds another type",
        QMOTE_WRONG_SHAPE => c"the model does not take this shape",
        QMOTE_WRONG_SIZE => c"the data is not as large as the tensor",
        QMOTE_INPUT_MISSING => c"an input is not set",
        QMOTE_BAD_VALUE => c"an input holds a value that the model cannot process",
        QMOTE_NO_OUTPUTS => c"there are no outputs now",
        QMOTE_STATE_INVALID => c"the state is not valid until a reset",
        QMOTE_FAILED => c"the call failed",
        QMOTE_CONTEXT_FULL => c"the context is full",
        QMOTE_THREADS_UNAVAILABLE => c"that many threads cannot be started",
        _ => c"this is not a qmote status",
    };
    message.as_ptr()
}
