//! The options of an operator, and the activation that they may fuse into it.

use planus::TableRead;

use super::table::Table;
use crate::error::{Result, bail};
use crate::graph::{Bounds, UNBOUNDED};

/// The kinds of options that are read, with their numbers in the schema's `BuiltinOptions`.
#[derive(Clone, Copy)]
pub enum OptionsOf {
    Conv2D = 1,
    DepthwiseConv2D = 2,
    Pool2D = 5,
    Svdf = 6,
    FullyConnected = 8,
    Softmax = 9,
    Concatenation = 10,
    Add = 11,
    L2Norm = 12,
    ResizeBilinear = 15,
    Reshape = 17,
    SpaceToDepth = 19,
    Mul = 21,
    Gather = 23,
    Reducer = 27,
    Sub = 28,
    Div = 29,
    Squeeze = 30,
    StridedSlice = 32,
    TransposeConv = 49,
    Pack = 59,
    OneHot = 61,
    Unpack = 64,
    UnidirectionalSequenceLstm = 71,
    ResizeNearestNeighbor = 74,
    LeakyRelu = 75,
    MirrorPad = 77,
    If = 92,
    While = 93,
    DepthToSpace = 94,
    BatchMatMul = 101,
    Cumsum = 102,
    CallOnce = 103,
    Conv3D = 106,
    VarHandle = 111,
    Gelu = 116,
}

/// By the numbers of their fields. A file may leave out any of them, or all.
pub struct OperatorOptions<'a>(pub Option<Table<'a>>);

impl<'a> OperatorOptions<'a> {
    pub fn or<T: TableRead<'a>>(&self, field: usize, default: T) -> Result<T> {
        Ok(self.0.map(|table| table.optional(field)).transpose()?.flatten().unwrap_or(default))
    }

    pub fn get<T: TableRead<'a> + Default>(&self, field: usize) -> Result<T> {
        self.or(field, T::default())
    }

    pub fn list(&self, field: usize) -> Result<Vec<i64>> {
        let numbers = self.0.map(|table| table.numbers::<i32>(field)).transpose()?;
        Ok(numbers.into_iter().flatten().map(i64::from).collect())
    }

    pub fn activation(&self, field: usize) -> Result<Bounds> {
        match self.get::<i8>(field)? {
            0 => Ok(UNBOUNDED),
            1 => Ok([0.0, f32::INFINITY]),
            2 => Ok([-1.0, 1.0]),
            3 => Ok([0.0, 6.0]),
            // TFLite's own kernels ignore these two, so a file with one is not what it seems.
            4 => bail!("the fused activation TANH is not supported"),
            5 => bail!("the fused activation SIGN_BIT is not supported"),
            other => bail!("the fused activation {other} is not supported"),
        }
    }
}
