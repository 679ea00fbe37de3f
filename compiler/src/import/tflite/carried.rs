//! Types that the graph lacks. Between the operators that know them, an integer of the same size
//! carries their bits.

use qmote_format::DType::{self, I32, I64};

use super::schema::{Operator, Tensor};

pub const COMPLEX64: i8 = 8;
pub const UINT64: i8 = 12;
pub const UINT32: i8 = 15;

/// These only move elements.
const LAYOUTS: &str = "RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE CONCATENATION PACK
    UNPACK SPLIT SPLIT_V SHAPE";

pub fn carrier(kind: i8) -> Option<DType> {
    match kind {
        UINT32 => Some(I32),
        UINT64 | COMPLEX64 => Some(I64),
        _ => None,
    }
}

/// Whether the operator would take the tensor's bits for those of its carrier.
pub fn is_mistaken(tensor: &Tensor, operator: &Operator) -> bool {
    let name = operator.name.as_str();
    let is_signal = operator.is_custom && name.starts_with("Signal");
    let is_known = match tensor.kind {
        COMPLEX64 => matches!(name, "RFFT2D" | "REAL" | "IMAG" | "COMPLEX_ABS"),
        UINT32 => is_signal || name == "CAST",
        UINT64 => is_signal,
        _ => true,
    };
    !is_known && !LAYOUTS.split_whitespace().any(|layout| layout == name)
}
