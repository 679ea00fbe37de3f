//! Between NumPy's arrays and the arena.

use numpy::prelude::*;
use numpy::{PyArrayDescr, PyArrayDyn, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use qmote::format::DType;
use qmote::{ElementType, f16};
use qmote_cli::inputs::conversion;
use qmote_cli::terminal::printable;
use qmote_compiler::Session;

use crate::errors::{InputError, raised};

/// Evaluates `$body` with `$type` as the Rust type of an [`ElementType`].
macro_rules! with_type {
    ($element:expr, $type:ident => $body:expr) => {
        with_type!(@ $element, $type, $body, F32 f32, F16 f16, I8 i8, U8 u8, I16 i16, I32 i32, I64 i64, Bool bool)
    };
    (@ $element:expr, $type:ident, $body:expr, $($variant:ident $own:ty),*) => {
        match $element.dtype() {
            $(DType::$variant => {
                type $type = $own;
                $body
            })*
        }
    };
}

pub fn dtype(py: Python<'_>, element: ElementType) -> Bound<'_, PyArrayDescr> {
    with_type!(element, T => numpy::dtype::<T>(py))
}

/// `value` as a dense array of `T`, or else the type that it has.
pub fn dense<'py, T: numpy::Element>(
    value: &Bound<'py, PyAny>,
) -> PyResult<Result<PyReadonlyArrayDyn<'py, T>, Bound<'py, PyArrayDescr>>> {
    let py = value.py();
    if let Ok(array) = value.cast::<PyArrayDyn<T>>()
        && array.is_c_contiguous()
        && array.is_aligned()
    {
        return Ok(Ok(array.try_readonly()?));
    }
    let arguments = (value, numpy::dtype::<T>(py));
    let array = py.import("qmote._arrays")?.call_method1("dense", arguments)?;
    Ok(match array.cast::<PyArrayDyn<T>>() {
        Ok(array) => Ok(array.try_readonly()?),
        Err(_) => Err(array.cast::<PyUntypedArray>()?.dtype()),
    })
}

pub fn set_input(session: &mut Session, index: usize, value: &Bound<PyAny>) -> PyResult<()> {
    let element = session.model().input(index).map_err(raised)?.element_type();
    let given = with_type!(element, T => match dense::<T>(value)? {
        Ok(array) => {
            return session.set_input_shaped(index, array.shape(), array.as_slice()?).map_err(raised);
        }
        Err(given) => given,
    });
    let (input, needed) =
        (session.model().input(index).map_err(raised)?, dtype(value.py(), element));
    let like = match (given.kind(), given.itemsize()) {
        (b'f', _) => ElementType::F32,
        (b'i' | b'u', 1) => ElementType::I8,
        _ => ElementType::I64,
    };
    let (name, remedy) = (printable(input.name()), conversion(like, input));
    Err(InputError::new_err(format!("input '{name}' holds {needed}, not {given}; {remedy}")))
}

/// A copy of an output of the last run.
pub fn output<'py>(
    py: Python<'py>,
    session: &Session,
    index: usize,
    element: ElementType,
) -> PyResult<Bound<'py, PyAny>> {
    let shape = session.output_shape(index).map_err(raised)?;
    with_type!(element, T => {
        let array = PyArrayDyn::<T>::zeros(py, &shape[..], false);
        array.readwrite().as_slice_mut()?.copy_from_slice(session.output(index).map_err(raised)?);
        Ok(array.into_any())
    })
}
