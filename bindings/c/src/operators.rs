//! One symbol for each operator, so that a linker keeps only those that a model's table names.

use core::ffi::c_void;
use core::slice;

use qmote::Model;
use qmote::ops::{self, Routine};

use crate::error::{Failure, report};
use crate::memory::{self, Room};
use crate::{qmote_error, qmote_model, qmote_status};

/// The operators of this build.
///
/// cbindgen:ignore
pub(crate) const ROUTINES: &[Routine] = qmote::chosen_routines!();

/// The code behind one feature of the file format. The static library has `qmote_operator_N` for
/// feature N.
pub struct qmote_operator(Option<Routine>);

/// Room for a model to keep one operator in.
#[repr(C)]
pub struct qmote_operator_slot {
    private_: [usize; 4],
}

const _: () = assert!(size_of::<Routine>() <= size_of::<qmote_operator_slot>());
const _: () = assert!(align_of::<Routine>() <= align_of::<qmote_operator_slot>());

/// A name cannot be computed from the runtime's table, so every code in these ranges gets one.
macro_rules! export {
    ($($first:literal..$end:literal),*) => {
        $(seq_macro::seq!(CODE in $first..$end {
            #[unsafe(no_mangle)]
            static qmote_operator_~CODE: qmote_operator = qmote_operator(ops::routine_among(ROUTINES, CODE));
        });)*

        const _: () = {
            let mut exported = 0;
            $(seq_macro::seq!(CODE in $first..$end {
                exported += ops::routine(CODE).is_some() as usize;
            });)*
            assert!(exported == ops::ALL.len(), "widen the ranges");
        };
    };
}

export!(1..160, 256..320, 512..528);

/// `qmote_model_init` with only these operators, in the order of their numbers. `slots` has room
/// for `count`, and lasts as `bytes` do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_init_with_operators(
    model: *mut qmote_model,
    bytes: *const c_void,
    size: usize,
    operators: *const *const qmote_operator,
    slots: *mut qmote_operator_slot,
    count: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: both arrays have `count` elements, and C keeps `slots` and the `size` bytes alive and
    // unchanged while the model is used, which stands in for the `'static` borrows.
    unsafe {
        let make = || {
            let routines = routines(operators, slots, count)?;
            Ok(Model::with_routines(memory::elements(bytes.cast(), size)?, routines)?)
        };
        report(error, || qmote_model::fill(model, make))
    }
}

/// The same for bytes that are part of the program, as in the source that `qmote pack --emit c`
/// writes. See `qmote_model_init_without_checksum`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_model_init_with_operators_without_checksum(
    model: *mut qmote_model,
    bytes: *const c_void,
    size: usize,
    operators: *const *const qmote_operator,
    slots: *mut qmote_operator_slot,
    count: usize,
    error: *mut qmote_error,
) -> qmote_status {
    // SAFETY: the arrays have `count` elements, and `slots` and the bytes outlive the model, as
    // above. The runtime checks every access, so damaged bytes cannot lead outside them.
    unsafe {
        let make = || {
            let routines = routines(operators, slots, count)?;
            Ok(Model::with_routines_without_checksum(
                memory::elements(bytes.cast(), size)?,
                routines,
            )?)
        };
        report(error, || qmote_model::fill(model, make))
    }
}

/// Copies the routines of `operators` into `slots`.
///
/// # Safety
///
/// Both pointers have `count` elements behind them, and `slots` outlives every use of the result.
#[inline(always)]
unsafe fn routines(
    operators: *const *const qmote_operator,
    slots: *mut qmote_operator_slot,
    count: usize,
) -> Result<&'static [Routine], Failure> {
    // SAFETY: each operator that is not null is one of this library's statics. A slot is as large
    // and as aligned as a routine, at most `count` are written, and only those are read.
    unsafe {
        let (routines, mut known) = (memory::start(slots, count)?.cast::<Routine>(), 0);
        for &operator in memory::elements(operators, count)? {
            // The model is refused by name if it needs one that this library lacks.
            if let Some(routine) = &(*memory::non_null(operator.cast_mut())?).0 {
                // An assignment would link `memmove`, a tenth of a small firmware.
                routines.add(known).copy_from_nonoverlapping(routine, 1);
                known += 1;
            }
        }
        Ok(slice::from_raw_parts(routines, known))
    }
}
