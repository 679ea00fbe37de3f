//! The choice of kernels.

use core::ffi::{CStr, c_char};
use core::ptr;

use qmote::KernelSet;

use crate::error::report;
use crate::memory::{self, Room};
use crate::{qmote_error, qmote_model, qmote_status};

/// The name of a set with a zero after it, which the runtime's own lacks.
pub(crate) fn c_name(set: KernelSet) -> *const c_char {
    const NAMES: &[&CStr] = &[
        c"portable",
        c"sse2",
        c"avx2",
        c"avx-vnni",
        c"avx512-vnni",
        c"avx512",
        c"neon",
        c"neon-dotprod",
        c"neon-i8mm",
        c"dsp",
        c"helium",
        c"rv32im",
    ];
    NAMES.iter().find(|name| name.to_bytes() == set.name().as_bytes()).unwrap_or(&c"").as_ptr()
}

/// The name of a kernel set that this CPU can run, in static memory. Set 0 is the best, and past
/// the last one it is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn qmote_available_kernels(index: usize) -> *const c_char {
    KernelSet::available().nth(index).map_or(ptr::null(), c_name)
}

/// Chooses the kernel set of the instances that are made from now on. The choice changes the
/// speed, and never a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_set_kernels(
    model: *mut qmote_model,
    name: *const c_char,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: no other thread uses the model during this call, and its instances hold copies of it,
    // so `get_mut` is exclusive. `name` ends in a zero.
    unsafe {
        report(error, || {
            let model = qmote_model::get_mut(model)?;
            *model = model.with_kernels(memory::name(name)?.parse()?);
            Ok(())
        })
    }
}
