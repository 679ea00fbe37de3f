//! Reads constants, from the model file or from a file beside it.

use qmote_format::DType::{self, *};

use super::external::DataFiles;
use super::proto;
use crate::error::{Result, Within, bail, error};
use crate::graph::{Tensor, to_bytes, unpacked};

pub const UINT16: i32 = 4;
const UINT4: i32 = 21;
const INT4: i32 = 22;

/// The element type with this `TensorProto.DataType` number.
pub fn element_type(data_type: i64) -> Result<DType> {
    let name = match data_type {
        1 => return Ok(F32),
        2 => return Ok(U8),
        3 => return Ok(I8),
        5 => return Ok(I16),
        6 => return Ok(I32),
        7 => return Ok(I64),
        9 => return Ok(Bool),
        10 => return Ok(F16),
        4 => "uint16 values other than those of a quantizer",
        8 => "strings",
        11 => "float64 values",
        12 | 13 => "unsigned 32- and 64-bit integers",
        14 | 15 => "complex numbers",
        16 => "bfloat16 values",
        17..=20 | 23 | 24 | 27 | 28 => "floats of 8 bits or fewer",
        21 | 22 => "4-bit integers other than weights",
        25 | 26 => "2-bit integers",
        _ => &format!("elements of type {data_type}"),
    };
    bail!("{name} are not supported; export with f32, f16, 8-bit values, i16, i32, i64 or bool")
}

pub fn read(tensor: &proto::Tensor, files: &DataFiles) -> Result<Tensor> {
    decode(tensor, files).within(format_args!("tensor '{}'", tensor.name))
}

pub fn has_nibbles(tensor: &proto::Tensor) -> bool {
    matches!(tensor.data_type, UINT4 | INT4)
}

/// A tensor of 4-bit integers, as 8-bit ones.
pub fn read_nibbles(tensor: &proto::Tensor, files: &DataFiles) -> Result<Tensor> {
    let widened = sizes(tensor, 1).and_then(|(shape, count)| {
        let bytes = match tensor.data_location {
            1 => files.read(tensor, count.div_ceil(2))?,
            _ if !tensor.raw_data.is_empty() => tensor.raw_data.clone(),
            _ => tensor.int32_data.iter().map(|&pair| pair as u8).collect(),
        };
        let values = unpacked(&bytes, 4, [1, count])?;
        Ok(match tensor.data_type {
            UINT4 => Tensor::new(shape, &values),
            _ => Tensor::new(
                shape,
                &Vec::from_iter(values.into_iter().map(|it| (it << 4) as i8 >> 4)),
            ),
        })
    });
    widened.within(format_args!("tensor '{}'", tensor.name))
}

/// Its shape, and its size for elements of this size.
fn sizes(tensor: &proto::Tensor, each: usize) -> Result<(Vec<usize>, usize)> {
    let impossible = || error!("its shape {:?} is not possible", tensor.dims);
    let shape = tensor.dims.iter().map(|&dim| usize::try_from(dim).map_err(|_| impossible()));
    let shape = shape.collect::<Result<Vec<_>>>()?;
    let size = shape.iter().try_fold(each, |size, &dim| size.checked_mul(dim));
    Ok((shape, size.ok_or_else(impossible)?))
}

fn decode(tensor: &proto::Tensor, files: &DataFiles) -> Result<Tensor> {
    let element =
        if tensor.data_type == UINT16 { I16 } else { element_type(tensor.data_type.into())? };
    let (shape, size) = sizes(tensor, element.bytes())?;

    let narrow = tensor.int32_data.iter();
    let bytes = match element {
        _ if tensor.data_location == 1 => files.read(tensor, size)?,
        _ if !tensor.raw_data.is_empty() => tensor.raw_data.clone(),
        F32 => to_bytes(&tensor.float_data),
        I64 => to_bytes(&tensor.int64_data),
        I32 => to_bytes(&tensor.int32_data),
        F16 | I16 => narrow.flat_map(|&bits| (bits as u16).to_le_bytes()).collect(),
        I8 | U8 | Bool => narrow.map(|&value| value as u8).collect(),
    };
    let read = Tensor::from_file(element, shape, bytes)?;
    let unsigned = read.values::<i16>().filter(|_| tensor.data_type == UINT16);
    let widened =
        unsigned.map(|all| Vec::from_iter(all.into_iter().map(|it| i32::from(it as u16))));
    Ok(widened.map(|all| Tensor::new(read.shape.clone(), &all)).unwrap_or(read))
}
