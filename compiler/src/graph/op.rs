//! The operations of the graph. They know nothing of any file format.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use qmote_format::DType;
pub use qmote_format::instructions::Operation as Binary;
use qmote_kernels::Clamp;
use qmote_kernels::functions::{FunctionId, Parameters};

use super::Loop;
use super::quantized::{Op16, QOp, StaticLstm};
use super::{
    BlockWeights, Blocks, Cached, Dim, Fft, Kind, Linear, Pooling, Recurrence, Resizing, Sample,
    Stage, Static, Weights, Window,
};

/// What a node computes from its inputs. Quantized values and zero points are `i8` throughout.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// An input of the model, or its streaming state.
    Input,
    Constant(Bytes),
    /// The real values of weights in blocks.
    Blocks(Arc<BlockWeights>),
    /// The `i64` elements of a tensor that depends on the sizes of the inputs.
    Sizes(Vec<Dim>),
    /// 0, 1, 2 and so on, as `i64`.
    Iota,
    /// The second result of its input.
    Second,

    /// The operations of this group are as a model states them. The quantize pass replaces them.
    Linear(Arc<Linear>),
    Static(Arc<Static>),
    /// The same elements, with the quantization of this node.
    Annotate,
    /// Of images, and the scalar that pads them.
    SpaceToBatch(Blocks),
    BatchToSpace(Blocks),
    Resizing(Arc<Resizing>),
    /// `(a - a_zeros) · (b - b_zeros)`, of `a`, `b` and then those zero points.
    IntegerMatMul,
    /// Of the real values of two quantized tensors, with broadcasting.
    StaticCompare(Binary),
    /// Of the input and the state. The second result is the next state.
    StaticLstm(Arc<StaticLstm>),

    /// The same elements in another shape.
    Reshape,
    View(View),
    /// A view of each input, one after the other.
    Concat {
        axis: usize,
        parts: Vec<Part>,
    },
    /// Of a table and `i64` indices.
    Gather {
        axis: usize,
    },
    /// Of `i64` indices: those columns of these weights.
    BlockGather(Arc<BlockWeights>),
    /// The same of a GEMM's int8 weights, or else of the constant matrix that is its second input.
    GatherColumns(Option<Arc<Weights>>),
    Cast,
    /// The same bytes as elements of another size.
    Bitcast,
    /// Turns `u8` values into `i8` ones, 128 lower, or back.
    FlipSign,

    Unary(Function),
    /// On `f32`, `i32` or `i64`, with broadcasting. A comparison gives 1 or 0 in that type.
    Binary(Binary),
    /// The quotient of `f32` tensors, rounded down, with broadcasting.
    FloorDiv,
    /// What that leaves if it rounds toward zero.
    Remainder,
    /// Of `f32` values and the slopes of the negative ones, with broadcasting.
    PRelu,
    /// `i64` bases to the power of `f32` exponents, rounded toward zero, with broadcasting.
    PowI64,
    /// Of the values for false, the condition, and the values for true, with broadcasting.
    Select,

    /// On `f32` or `i64`. The axes keep a length of 1.
    Reduce {
        operation: Binary,
        axes: Range<usize>,
        /// The type that the elements stand for, which decides the result for none.
        of: DType,
    },
    /// The index of an extreme of `f32` or `i64` elements.
    ArgMax {
        axis: usize,
        largest: bool,
        last: bool,
    },
    /// Along the last axis.
    Softmax,
    /// Along the last axis.
    LayerNorm(LayerNorm),

    /// The dynamic scale of each of as many equal runs of the input as the result has elements.
    /// The second result is their zero points.
    ComputeQuantParams,
    /// Of floats, scales and zero points. Those serve the indices of `axes`, flattened.
    Quantize {
        axes: Range<usize>,
    },
    /// The reverse of `Quantize`.
    Dequantize {
        axes: Range<usize>,
    },
    /// The GEMM of quantized values with constant weights. The other inputs are zero points and,
    /// unless the result is `i32`, as many scales; each serves an equal run of rows.
    ///
    /// With a window, this and `MatMul` are convolutions: the rows are the windows of the input.
    DynamicGemm {
        weights: Arc<Weights>,
        scales: Option<Arc<[f32]>>,
        epilogue: Epilogue,
        window: Option<Arc<Window>>,
    },
    /// Of two tensors of `f32` or `i32`, with at least two axes. Leading axes broadcast.
    MatMul {
        epilogue: Epilogue,
        window: Option<Arc<Window>>,
    },
    /// The GEMM of floats with weights in blocks.
    BlockGemm {
        weights: Arc<BlockWeights>,
        epilogue: Epilogue,
    },
    /// Of images and weights.
    Depthwise {
        epilogue: Epilogue,
        window: Arc<Window>,
    },
    Pool {
        pooling: Pooling,
        window: Arc<Window>,
    },
    /// Of `f32` or `i8` images: where each line comes from, and each column.
    Resize(Arc<[Vec<Sample>; 2]>),
    /// Of queries, keys, values and perhaps a mask. It gives `[batch, queries, heads, width]`.
    Attention(Attention),
    /// The same over the graph's context. It has a cache of its own in the state.
    Cached(Cached),
    /// The second result is the last state.
    Recurrent(Recurrence),
    /// A statically quantized operation.
    Quantized(QOp),
    /// One on 16-bit values.
    Int16(Op16),
    /// The indices of the extremes along the last axis, of `f32` or `i64`.
    TopK {
        largest: bool,
    },
    /// Of a matrix, a vector of `i64` indices of its rows, and a row for each. Those take their
    /// place, or merge with them.
    Scatter(Option<Binary>),
    /// The indices of the true elements of a vector, and then zeros. The second result is their
    /// number.
    Compact,
    /// Non-maximum suppression, with the inputs of its instruction. The second result is the scores.
    Suppress {
        requeues: bool,
    },
    /// Uniform between 0 and 1, and the same in each run.
    Random {
        seed: u32,
    },
    /// Along the last axis, of `f32`, `i16` or `i32`.
    Fft(Fft),
    /// With the inputs of its instruction.
    FrontEnd(Stage),
    /// Sets this variable to the value of an `i64` scalar.
    Measure(Dim),
    /// The number of the iteration, from 0. What depends on this node is the body of its loop.
    Iteration,
    /// Of an `Iteration`: this one of the values that its loop carries.
    Carried(usize),
    /// Its first input, which the body of the `Iteration` that follows uses.
    Captured,
    /// It gives the number of iterations.
    Loop(Loop),
    /// Of a `Loop`: the last of a carried value, or after those a stack.
    Final(usize),
}

impl Op {
    /// Whether the quantize pass must replace it.
    pub fn is_as_stated(&self) -> bool {
        use Op::*;
        matches!(self, Linear(_) | Static(_) | StaticCompare(_) | StaticLstm(_) | IntegerMatMul)
            || matches!(self, Annotate | SpaceToBatch(_) | BatchToSpace(_) | Resizing(_))
    }

    pub fn has_second_result(&self) -> bool {
        matches!(
            self,
            Self::ComputeQuantParams
                | Self::Compact
                | Self::Suppress { .. }
                | Self::Recurrent(_)
                | Self::StaticLstm(_)
                | Self::FrontEnd(Stage::AutoScale { .. } | Stage::SubtractNoise(_))
                | Self::Quantized(QOp::Lstm(_))
        )
    }

    /// Whether the operation itself, apart from shapes, is known at pack time.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Input | Self::Sizes(_) | Self::Attention(_) | Self::Cached(_) => false,
            Self::Iteration | Self::Measure(_) | Self::Random { .. } => false,
            Self::View(view) => view.is_known(),
            Self::Linear(linear) if linear.form.varies() => false,
            Self::SpaceToBatch(blocks) | Self::BatchToSpace(blocks) => blocks.is_known(),
            Self::Concat { parts, .. } => parts.iter().all(|part| part.view.is_known()),
            _ => self.window().is_none_or(Window::is_known),
        }
    }

    pub fn window(&self) -> Option<&Window> {
        match self {
            Self::DynamicGemm { window, .. } | Self::MatMul { window, .. } => window.as_deref(),
            Self::Depthwise { window, .. } | Self::Pool { window, .. } => Some(window),
            Self::Linear(linear) => linear.form.window(),
            Self::Static(op) => match &op.kind {
                Kind::Pool(_, window) => Some(window),
                _ => None,
            },
            Self::Quantized(op) => op.window(),
            Self::Int16(op) => op.window(),
            _ => None,
        }
    }

    /// The unary function that it applies, by itself or in its epilogue.
    pub fn function(&self) -> Option<Function> {
        match self {
            Self::Unary(function) => Some(*function),
            Self::DynamicGemm { epilogue, .. }
            | Self::MatMul { epilogue, .. }
            | Self::BlockGemm { epilogue, .. }
            | Self::Depthwise { epilogue, .. } => epilogue.function,
            _ => None,
        }
    }

    /// What follows a GEMM whose result is `f32`.
    pub fn epilogue(&mut self) -> Option<&mut Epilogue> {
        match self {
            Self::DynamicGemm { scales: Some(_), epilogue, .. }
            | Self::MatMul { epilogue, .. }
            | Self::BlockGemm { epilogue, .. }
            | Self::Depthwise { epilogue, .. } => Some(epilogue),
            _ => None,
        }
    }
}

/// Element `i` of the result is element `offset + i · strides` of the flattened input. That is
/// any transpose, slice or broadcast, and any chain of them.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub offset: Dim,
    pub strides: Vec<Dim>,
}

/// One input of a concatenation.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub view: View,
    /// Along the axis.
    pub length: Dim,
}

/// To a mean of 0 and a variance of 1, then times a scale and plus a bias for each column.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerNorm {
    /// If not, the mean is taken to be 0.
    pub centres: bool,
    pub epsilon: f32,
    pub scale: Option<Arc<[f32]>>,
    pub bias: Option<Arc<[f32]>>,
}

/// `softmax(scale × queries · keysᵀ + mask) · values`.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    /// The number of keys.
    pub keys: Dim,
    /// The length of a query and of a key.
    pub depth: Dim,
    pub scale: f32,
    /// Each input as `[batch, heads, rows, columns]`, with contiguous rows.
    pub views: Vec<View>,
    /// Whether the lowest values of the mask take the place of their scores, even of a NaN.
    pub mask_replaces: bool,
    /// Whether a row whose softmax is NaN gets weights of 0.
    pub zeroes_nan: bool,
}

/// A unary function with its constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    pub id: FunctionId,
    pub parameters: Parameters,
}

impl From<FunctionId> for Function {
    fn from(id: FunctionId) -> Self {
        Self { id, parameters: [0.0; 2] }
    }
}

impl Function {
    pub fn clip(low: f32, high: f32) -> Self {
        Self { id: FunctionId::Clip, parameters: [low + 0.0, high + 0.0] }
    }
}

pub fn is_comparison(operation: Binary) -> bool {
    matches!(operation, Binary::Equal | Binary::Less | Binary::LessOrEqual)
}

/// What a GEMM does to each result before it is stored, in this order.
#[derive(Clone, Debug, PartialEq)]
pub struct Epilogue {
    /// One for each column.
    pub bias: Option<Arc<[f32]>>,
    pub clamp: Clamp,
    /// Whether the node's last input, which is as large as its result, is added.
    pub has_residual: bool,
    pub function: Option<Function>,
}

impl Epilogue {
    pub const NONE: Self =
        Self { bias: None, clamp: Clamp::NONE, has_residual: false, function: None };

    /// Whether nothing follows the bias.
    pub fn ends_with_bias(&self) -> bool {
        Self { bias: None, ..*self } == Self::NONE
    }
}
