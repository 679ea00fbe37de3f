//! Setting inputs, running, and reading outputs.

use core::ffi::c_void;
use core::ptr;

use qmote::{Instance, Progress, State};

use crate::error::{Failure, report};
use crate::memory::{self, Room};
use crate::tensor::element_type;
use crate::{QMOTE_MAX_RANK, qmote_error, qmote_model, qmote_shape, qmote_status, qmote_type};

/// An arena, a state buffer and a scratch buffer must start at a multiple of this.
pub const QMOTE_ARENA_ALIGNMENT: usize = 16;
const _: () = assert!(QMOTE_ARENA_ALIGNMENT == qmote::ARENA_ALIGNMENT);

/// A model with its working memory. It can be moved, and it points into the model's bytes and the
/// arena, but not to the `qmote_model`.
#[repr(C)]
pub struct qmote_instance {
    private_: [usize; 40],
}

impl Room for qmote_instance {
    type Value = Instance<'static>;
    const MARK: u32 = u32::from_le_bytes(*b"qIns");
}

/// The streaming state of a model, kept apart so that models can take turns on one scratch buffer.
#[repr(C)]
pub struct qmote_state {
    private_: [usize; 24],
}

impl Room for qmote_state {
    type Value = State<'static>;
    const MARK: u32 = u32::from_le_bytes(*b"qSta");
}

/// Makes an instance with fresh state in an arena of at least the model's `arena_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_instance_init(
    instance: *mut qmote_instance,
    model: *const qmote_model,
    arena: *mut c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C lends the `size` bytes of `arena` to this instance alone, for as long as it is
    // used. The instance copies the model, so the borrow of `model` ends with the call.
    unsafe {
        let make = || Ok(qmote_model::get(model)?.instance(memory::bytes_mut(arena, size)?)?);
        report(error, || qmote_instance::fill(instance, make))
    }
}

/// Makes fresh state in a buffer of at least the model's `state_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_state_init(
    state: *mut qmote_state,
    model: *const qmote_model,
    buffer: *mut c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C lends the `size` bytes of `buffer` to this state alone, for as long as it is used.
    // The state copies the model, so the borrow of `model` ends with the call.
    unsafe {
        let make = || Ok(qmote_model::get(model)?.state(memory::bytes_mut(buffer, size)?)?);
        report(error, || qmote_state::fill(state, make))
    }
}

/// Makes an instance that goes on from `state`, in a buffer of at least the model's
/// `scratch_bytes`. It lasts until the state or the scratch is given to another instance.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_instance_resume(
    instance: *mut qmote_instance,
    state: *mut qmote_state,
    scratch: *mut c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C stops using an instance once its state or its scratch is given to another, so the
    // new instance holds the only live borrow of either.
    unsafe {
        let make = || Ok(qmote_state::get_mut(state)?.instance(memory::bytes_mut(scratch, size)?)?);
        report(error, || qmote_instance::fill(instance, make))
    }
}

fn input<'a>(
    instance: &'a mut Instance,
    index: usize,
    element: qmote_type,
    shape: Option<&qmote_shape>,
) -> Result<&'a mut [u8], Failure> {
    let sizes =
        shape.map(|shape| shape.sizes.get(..shape.rank).ok_or(Failure::RankTooHigh(shape.rank)));
    Ok(instance.input_bytes(index, element_type(element)?, sizes.transpose()?)?)
}

/// The place for an input, in the arena, and its size in bytes. Fill all of it before the run. A
/// run may overwrite its inputs, so ask for each of them before every run.
///
/// `shape` may be NULL if the input's shape is fixed, and `size` if it is not wanted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_input(
    instance: *mut qmote_instance,
    index: usize,
    element: qmote_type,
    shape: Option<&qmote_shape>,
    data: *mut *mut c_void,
    size: *mut usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: one thread at a time uses an instance, so `get_mut` is exclusive. The address that
    // goes to `data` lies in C's own arena, and `put` skips a null `size`.
    unsafe {
        report(error, || {
            memory::non_null(data)?;
            let place = input(qmote_instance::get_mut(instance)?, index, element, shape)?;
            let _ = memory::put(size, place.len());
            memory::put(data, place.as_mut_ptr().cast())
        })
    }
}

/// `qmote_input`, then a copy of exactly `size` bytes to that place. With any other size, the
/// input is left unset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_write_input(
    instance: *mut qmote_instance,
    index: usize,
    element: qmote_type,
    shape: Option<&qmote_shape>,
    data: *const c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C has `size` readable bytes at `data`, and `input_of_size` returns a place of exactly
    // that size. The data may be an output, so the copy allows for overlap.
    unsafe {
        report(error, || {
            let data = memory::start(data.cast::<u8>(), size)?;
            let place = input_of_size(instance, index, element, shape, size)?;
            ptr::copy(data, place, size);
            Ok(())
        })
    }
}

/// The place for an input, which is left unset unless it has `given` bytes.
unsafe fn input_of_size(
    instance: *mut qmote_instance,
    index: usize,
    element: qmote_type,
    shape: Option<&qmote_shape>,
    given: usize,
) -> Result<*mut u8, Failure> {
    // SAFETY: `instance` is that of a C call in progress, which no other thread uses and to which
    // the caller holds no reference.
    let instance = unsafe { qmote_instance::get_mut(instance)? };
    let place = input(instance, index, element, shape)?;
    let needed = place.len();
    if given == needed {
        return Ok(place.as_mut_ptr());
    }
    // A refused shape unsets an input, and no tensor has this one.
    let _ = instance.input_bytes(index, element_type(element)?, Some(&[0; QMOTE_MAX_RANK + 1]));
    Err(Failure::WrongSize { given, needed })
}

/// Runs the model, or what `qmote_step` has left of it. If a run fails after it has begun, a model
/// with state needs `qmote_reset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_run(
    instance: *mut qmote_instance,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: one thread at a time uses an instance, and C keeps its arena and its model's bytes
    // alive, which are all that a run touches.
    unsafe { report(error, || Ok(qmote_instance::get_mut(instance)?.run()?)) }
}

/// Runs one operator, so that firmware can feed a watchdog or yield between two. Calling it until
/// `done` is true is the same as `qmote_run`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_step(
    instance: *mut qmote_instance,
    done: *mut bool,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: one thread at a time uses an instance, so `get_mut` is exclusive. `done` is written
    // and never read, so it need not hold a valid `bool`.
    unsafe {
        report(error, || {
            memory::put(done, false)?;
            memory::put(done, qmote_instance::get_mut(instance)?.step()? == Progress::Done)
        })
    }
}

/// Restores the state that a new instance has, and abandons any unfinished run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_reset(
    instance: *mut qmote_instance,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: one thread at a time uses an instance, and the state that this rewrites is memory
    // that C has lent to it.
    unsafe { report(error, || qmote_instance::get_mut(instance).map(Instance::reset)) }
}

/// An output of the last run, in the arena, and its size in bytes. Outputs last until the next
/// input is asked for. `size` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_output(
    instance: *const qmote_instance,
    index: usize,
    element: qmote_type,
    data: *mut *const c_void,
    size: *mut usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: no run changes the instance during this call, so a shared borrow is valid. The
    // address that goes to `data` lies in C's own arena, and `put` skips a null `size`.
    unsafe {
        report(error, || {
            let output =
                qmote_instance::get(instance)?.output_bytes(index, element_type(element)?)?;
            let _ = memory::put(size, output.len());
            memory::put(data, output.as_ptr().cast())
        })
    }
}

/// Copies an output of the last run, which must have exactly `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_read_output(
    instance: *const qmote_instance,
    index: usize,
    element: qmote_type,
    data: *mut c_void,
    size: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: C has `size` writable bytes at `data`, and the output is copied only if it has
    // exactly as many. `data` may lie in the arena, so the copy allows for overlap.
    unsafe {
        report(error, || {
            let output =
                qmote_instance::get(instance)?.output_bytes(index, element_type(element)?)?;
            if output.len() != size {
                return Err(Failure::WrongSize { given: size, needed: output.len() });
            }
            ptr::copy(output.as_ptr(), memory::start(data.cast(), size)?, size);
            Ok(())
        })
    }
}

/// The actual shape of an output of the last run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_output_shape(
    instance: *const qmote_instance,
    index: usize,
    shape: *mut qmote_shape,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: no run changes the instance during this call, so a shared borrow is valid. `put`
    // writes one whole `qmote_shape`, and refuses null.
    unsafe {
        report(error, || {
            let sizes = qmote_instance::get(instance)?.output_shape(index)?;
            let mut actual = qmote_shape { rank: sizes.len(), ..qmote_shape::default() };
            actual.sizes.iter_mut().zip(sizes.iter()).for_each(|(place, &size)| *place = size);
            memory::put(shape, actual)
        })
    }
}
