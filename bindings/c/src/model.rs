//! Loading and describing a model.

use core::ffi::{c_char, c_void};

use qmote::Model;

use crate::error::report;
use crate::kernels::c_name;
use crate::memory::{self, Room};
use crate::operators::ROUTINES;
use crate::{qmote_error, qmote_status, qmote_tensor_info};

/// A model's bytes must start at a multiple of this. A multiple of 64 is a little faster.
pub const QMOTE_MODEL_ALIGNMENT: usize = 4;
const _: () = assert!(QMOTE_MODEL_ALIGNMENT == qmote::MODEL_ALIGNMENT);

/// A packed model. It can be copied, and it points into the model's bytes.
#[repr(C)]
pub struct qmote_model {
    private_: [usize; 16],
}

impl Room for qmote_model {
    type Value = Model<'static>;
    const MARK: u32 = u32::from_le_bytes(*b"qMod");
}

/// What a model has and needs.
#[repr(C)]
pub struct qmote_model_info {
    /// The number of inputs.
    pub input_count: usize,
    /// The number of outputs.
    pub output_count: usize,
    /// All the working memory of an instance besides the stack: its state, then its scratch.
    pub arena_bytes: usize,
    /// The part of the arena that carries over from run to run; 0 unless the model streams.
    pub state_bytes: usize,
    /// The part that is needed only from the first input to the last output.
    pub scratch_bytes: usize,
    /// The name of the kernel set that runs it, in static memory.
    pub kernels: *const c_char,
    private_: [usize; 8],
}

/// Checks the checksum and the structure of a packed file, which reads all of it once. The weights
/// are used where they lie, so `bytes` must not change while the model or an instance is in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_init(
    model: *mut qmote_model,
    bytes: *const c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C keeps the `size` bytes alive and unchanged while the model is used, which stands in
    // for the `'static` borrow. `fill` writes no more than a `qmote_model`.
    unsafe {
        report(error, || {
            qmote_model::fill(model, || {
                Ok(Model::with_routines(memory::elements(bytes.cast(), size)?, ROUTINES)?)
            })
        })
    }
}

/// `qmote_model_init` for bytes that something else vouches for. It checks only the structure, in
/// time that does not depend on the weights, so damage can give wrong results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_init_without_checksum(
    model: *mut qmote_model,
    bytes: *const c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: the bytes outlive the model and do not change, as for `qmote_model_init`. The runtime
    // checks every access, so damage that the checksum would find stays within them.
    unsafe {
        let make = || {
            Ok(Model::with_routines_without_checksum(
                memory::elements(bytes.cast(), size)?,
                ROUTINES,
            )?)
        };
        report(error, || qmote_model::fill(model, make))
    }
}

/// Compares the checksum with the whole file, as `qmote_model_init` does. This is for a model that
/// was loaded without that, or whose memory may have decayed since.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_verify(
    model: *const qmote_model,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `get` refuses a null or unfilled model, and a filled one borrows bytes that C keeps
    // alive. They are only read.
    unsafe { report(error, || Ok(qmote_model::get(model)?.verify()?)) }
}

/// Describes a model.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_describe(
    model: *const qmote_model,
    info: *mut qmote_model_info,
    error: *mut qmote_error,
) -> qmote_status {
    let describe = |model: &Model| qmote_model_info {
        input_count: model.inputs().len(),
        output_count: model.outputs().len(),
        arena_bytes: model.arena_bytes(),
        state_bytes: model.state_bytes(),
        scratch_bytes: model.scratch_bytes(),
        kernels: c_name(model.kernels()),
        private_: [0; _],
    };
    // SAFETY: `get` refuses a null or unfilled model, and a filled one borrows bytes that C keeps
    // alive. `info` has room for the struct, whose only pointer is to a static name.
    unsafe { report(error, || memory::put(info, describe(qmote_model::get(model)?))) }
}

/// Describes an input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_describe_input(
    model: *const qmote_model,
    index: usize,
    info: *mut qmote_tensor_info,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `get` refuses a null or unfilled model, and `input` a bad index. `put` writes one
    // struct to `info` and never reads it, so it may be uninitialized.
    unsafe {
        report(error, || {
            let input = qmote_model::get(model)?.input(index)?;
            memory::put(info, qmote_tensor_info::new(input)?)
        })
    }
}

/// Describes an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_describe_output(
    model: *const qmote_model,
    index: usize,
    info: *mut qmote_tensor_info,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `get` refuses a null or unfilled model, and `output` a bad index. The names that go
    // to `info` point into the model's bytes, which outlive the call.
    unsafe {
        report(error, || {
            let output = qmote_model::get(model)?.output(index)?;
            memory::put(info, qmote_tensor_info::new(output)?)
        })
    }
}

/// The index of the input with this name or alias.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_find_input(
    model: *const qmote_model,
    name: *const c_char,
    index: *mut usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `name` ends in a zero and is borrowed only for the search. `get` refuses a null or
    // unfilled model, and `put` a null `index`.
    unsafe {
        report(error, || {
            let input = qmote_model::get(model)?.input(memory::name(name)?)?;
            memory::put(index, input.index())
        })
    }
}

/// The index of the output with this name or alias.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_find_output(
    model: *const qmote_model,
    name: *const c_char,
    index: *mut usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: `name` ends in a zero, and neither it nor the model is borrowed any longer when `put`
    // writes one `usize` to `index`. Each pointer is checked for null.
    unsafe {
        report(error, || {
            let output = qmote_model::get(model)?.output(memory::name(name)?)?;
            memory::put(index, output.index())
        })
    }
}
