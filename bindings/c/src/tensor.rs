//! Descriptions of inputs and outputs, and the values of statically quantized ones.

use core::ffi::{c_char, c_void};

use qmote::{Dimension, ElementType, Quantization, TensorInfo};

use crate::error::{Failure, report};
use crate::memory::{self, Room};
use crate::{qmote_error, qmote_status};

/// The most dimensions that a tensor can have.
pub const QMOTE_MAX_RANK: usize = 8;
const _: () = assert!(QMOTE_MAX_RANK == qmote::MAX_RANK);

/// The type of a tensor's elements. Later versions may add types.
pub type qmote_type = i32;
/// `float`.
pub const QMOTE_F32: qmote_type = 1;
/// IEEE 754 half precision, as the bits of a `uint16_t`.
pub const QMOTE_F16: qmote_type = 2;
/// `int8_t`.
pub const QMOTE_I8: qmote_type = 3;
/// `uint8_t`.
pub const QMOTE_U8: qmote_type = 4;
/// `int32_t`.
pub const QMOTE_I32: qmote_type = 5;
/// `int64_t`.
pub const QMOTE_I64: qmote_type = 6;
/// One byte, 0 or 1.
pub const QMOTE_BOOL: qmote_type = 7;
/// `int16_t`.
pub const QMOTE_I16: qmote_type = 8;

pub(crate) fn element_type(code: qmote_type) -> Result<ElementType, Failure> {
    Ok(match code {
        QMOTE_F32 => ElementType::F32,
        QMOTE_F16 => ElementType::F16,
        QMOTE_I8 => ElementType::I8,
        QMOTE_U8 => ElementType::U8,
        QMOTE_I16 => ElementType::I16,
        QMOTE_I32 => ElementType::I32,
        QMOTE_I64 => ElementType::I64,
        QMOTE_BOOL => ElementType::Bool,
        _ => return Err(Failure::NoSuchType(code)),
    })
}

/// The size of one element, or 0 if this is not a type.
#[unsafe(no_mangle)]
pub extern "C" fn qmote_type_bytes(element: qmote_type) -> usize {
    element_type(element).map_or(0, ElementType::bytes)
}

/// UTF-8 that lies in the model or in the library, with no zero after it. Print it with
/// `printf("%.*s", (int)text.length, text.data)`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct qmote_text {
    /// Never NULL.
    pub data: *const c_char,
    /// In bytes.
    pub length: usize,
}

impl From<&str> for qmote_text {
    fn from(text: &str) -> Self {
        let data = if text.is_empty() { c"".as_ptr() } else { text.as_ptr().cast() };
        Self { data, length: text.len() }
    }
}

/// The actual size of each dimension of a tensor.
#[derive(Default)]
#[repr(C)]
pub struct qmote_shape {
    /// The number of dimensions.
    pub rank: usize,
    /// Outermost first.
    pub sizes: [usize; QMOTE_MAX_RANK],
}

/// What is known of one dimension before a run.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct qmote_dimension {
    /// The size, or the largest size if it varies.
    pub bound: usize,
    /// Whether it can have any size from 0 to the bound.
    pub variable: bool,
    /// The model's name for a variable size; empty if that is computed from others.
    pub name: qmote_text,
}

/// The private part of a `qmote_tensor_info`.
impl Room for [usize; 8] {
    type Value = Option<Quantization>;
    const MARK: u32 = u32::from_le_bytes(*b"qTen");
}

/// An input or an output of a model.
#[repr(C)]
pub struct qmote_tensor_info {
    /// Its name in the source model.
    pub name: qmote_text,
    /// A second name that finds it, or empty: for a TFLite model, that in its signature.
    pub alias: qmote_text,
    /// The type of its elements.
    pub element: qmote_type,
    /// Positive if the elements are statically quantized, and else 0.
    pub scale: f32,
    /// A quantized value `q` stands for `scale * (q - zero_point)`.
    pub zero_point: i32,
    /// The number of dimensions.
    pub rank: usize,
    /// Outermost first.
    pub dimensions: [qmote_dimension; QMOTE_MAX_RANK],
    private_: [usize; 8],
}

impl qmote_tensor_info {
    pub(crate) fn new(tensor: TensorInfo) -> Result<Self, Failure> {
        let fixed = |bound| qmote_dimension { bound, variable: false, name: "".into() };
        let quantization = tensor.quantization();
        let mut info = Self {
            name: tensor.name().into(),
            alias: tensor.alias().unwrap_or_default().into(),
            element: tensor.element_type() as qmote_type,
            scale: quantization.map_or(0.0, Quantization::scale),
            zero_point: quantization.map_or(0, Quantization::zero_point),
            rank: tensor.dimensions().len(),
            dimensions: [fixed(0); _],
            private_: [0; _],
        };
        for (place, dimension) in info.dimensions.iter_mut().zip(tensor.dimensions()) {
            *place = match dimension {
                Dimension::Variable { name, bound, .. } => {
                    qmote_dimension { bound, variable: true, name: name.into() }
                }
                other => fixed(other.bound()),
            };
        }
        // SAFETY: the room is our own.
        unsafe { Room::fill(&mut info.private_, || Ok(quantization))? };
        Ok(info)
    }
}

fn quantization(tensor: Option<&qmote_tensor_info>) -> Result<Quantization, Failure> {
    // SAFETY: the room is behind a reference.
    unsafe { Room::get(&tensor.ok_or(Failure::Null)?.private_)? }.ok_or(Failure::NotQuantized)
}

/// Quantizes `count` floats for a tensor, to elements of its type. Halves round away from
/// 0, as in TFLite, and NaN gives the zero point.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_quantize(
    tensor: Option<&qmote_tensor_info>,
    values: *const f32,
    codes: *mut c_void,
    count: usize,
    error: *mut qmote_error,
) -> qmote_status {
    let is_wide = tensor.is_some_and(|tensor| tensor.element == QMOTE_I16);
    // SAFETY: C has `count` floats at `values` and room for `count` elements at `codes`, and `at`
    // stays below that. No reference is made, so the arrays may overlap.
    unsafe {
        report(error, || {
            let quantization = quantization(tensor)?;
            let values = memory::start(values, count)?;
            let codes = memory::start(codes.cast::<u8>(), count)?;
            for at in 0..count {
                match quantization.quantize(values.add(at).read()) {
                    code if is_wide => codes.cast::<i16>().add(at).write_unaligned(code as i16),
                    code => codes.add(at).write(code as u8),
                }
            }
            Ok(())
        })
    }
}

/// Turns `count` quantized values of a tensor into the floats that they stand for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_dequantize(
    tensor: Option<&qmote_tensor_info>,
    codes: *const c_void,
    values: *mut f32,
    count: usize,
    error: *mut qmote_error,
) -> qmote_status {
    let element = tensor.map(|tensor| tensor.element);
    // SAFETY: C has `count` elements at `codes` and room for `count` floats at `values`, and `at`
    // stays below that. No reference is made, so the arrays may overlap.
    unsafe {
        report(error, || {
            let quantization = quantization(tensor)?;
            let values = memory::start(values, count)?;
            let codes = memory::start(codes.cast::<u8>(), count)?;
            for at in 0..count {
                let code: i32 = match element {
                    Some(QMOTE_I16) => codes.cast::<i16>().add(at).read_unaligned().into(),
                    Some(QMOTE_I8) => (codes.add(at).read() as i8).into(),
                    _ => codes.add(at).read().into(),
                };
                values.add(at).write(quantization.dequantize(code));
            }
            Ok(())
        })
    }
}
