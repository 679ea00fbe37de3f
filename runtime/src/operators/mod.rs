//! The operators, and the table through which a model reaches them.
//!
//! An operator trusts nothing in the file. It asks its context for operands of the actual size,
//! and gets an error if they do not fit their room. Its work is bounded by the size of those.

mod attention;
mod binary;
mod cast;
mod convolution;
mod copy;
mod dense;
mod epilogue;
mod gather;
mod generate;
mod integer;
mod matmul;
mod normalize;
mod pool;
mod quantize;
mod quantized;
mod recurrent;
mod reduce;
mod select;
mod slices;
mod softmax;
mod sum;
mod unary;
mod unfold;
mod walk;

use qmote_kernels::functions::{self, Function, FunctionId, Parameters};
use qmote_kernels::{Layout, pairwise};

pub use self::attention::QUERY_BLOCK;
pub use self::binary::Operation;
pub use self::gather::INDEX_ERROR_BYTES;
pub(crate) use self::gather::IndexError;
use self::integer::Long;
pub use self::quantized::QOperation;
pub use self::sum::SUM_BLOCK;
use crate::context::{Context, Output};
use crate::error::Damaged;
use crate::kernel_set::Sets;

/// No step has more operands than this.
pub const MOST_OPERANDS: usize = 16;

/// Why an operator stopped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Damaged,
    NotFinite,
    /// The second output holds a [`IndexError`].
    OutOfRange,
}

impl From<Damaged> for Fault {
    fn from(_: Damaged) -> Self {
        Self::Damaged
    }
}

pub(crate) type Outcome = Result<(), Fault>;
type OperatorBody = fn(&Context, Output, Output) -> Outcome;
pub(crate) type FunctionBody = fn(Sets, Parameters, &mut [f32]);

#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// Takes the output and the second output or workspace.
    Operator(OperatorBody),
    /// Takes the state as its output.
    StateWriter(OperatorBody),
    Function(FunctionBody),
    /// The kernels know this weight layout.
    Layout,
}

/// The code behind one feature of the file format.
#[derive(Clone, Copy)]
pub struct Routine {
    code: u16,
    body: Body,
}

pub(crate) fn find(routines: &[Routine], code: u32) -> Option<Body> {
    // With the whole table, as on phones and hosts, there is no need to search.
    #[cfg(not(target_os = "none"))]
    if let Some(routine) = PLACES.get(code as usize).and_then(|&at| routines.get(usize::from(at)))
        && u32::from(routine.code) == code
    {
        return Some(routine.body);
    }
    let index = routines.binary_search_by_key(&code, |routine| routine.code.into()).ok()?;
    Some(routines.get(index)?.body)
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident = $code:literal, $kind:ident($body:expr);)*) => {
        /// An operator. The discriminant is its feature code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operator {
            $($(#[$doc])* $name = $code,)*
        }

        impl Operator {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        const OPERATORS: &[Routine] = &[$(Routine { code: $code, body: Body::$kind($body) }),*];
    };
}

operators! {
    /// [`Copy`](crate::format::parameters::Copy): transposes, slices, expands and concatenates.
    Copy = 1, Operator(copy::copy);
    /// [`Store`](crate::format::parameters::Store).
    Store = 2, StateWriter(copy::store);
    /// [`Cast`](crate::format::parameters::Cast).
    Cast = 3, Operator(cast::cast);
    /// [`Count`](crate::format::parameters::Count): turns signed codes into unsigned ones or back.
    FlipSign = 4, Operator(quantize::flip_sign);
    /// [`Rows`](crate::format::parameters::Rows): the dynamic scale and zero point of each row.
    ComputeQuantParams = 5, Operator(quantize::calibrate);
    /// [`Quantize`](crate::format::parameters::Quantize).
    Quantize = 6, Operator(quantize::quantize);
    /// [`AxisSplit`](crate::format::parameters::AxisSplit), with inputs like those of `Quantize`.
    Dequantize = 7, Operator(quantize::dequantize);
    /// [`DynamicGemm`](crate::format::parameters::DynamicGemm).
    DynamicGemm = 8, Operator(dense::dense);
    /// [`MatMul`](crate::format::parameters::MatMul).
    MatMul = 9, Operator(matmul::float);
    /// [`MatMul`](crate::format::parameters::MatMul), wrapping, with no bias or activation.
    MatMulI32 = 10, Operator(matmul::integer);
    /// [`Unary`](crate::format::parameters::Unary).
    Unary = 11, Operator(unary::float);
    /// [`Unary`](crate::format::parameters::Unary), computed in f32 and rounded once.
    UnaryF16 = 12, Operator(unary::half);
    /// [`Rows`](crate::format::parameters::Rows).
    Softmax = 13, Operator(softmax::softmax);
    /// Only [`Size`](crate::format::Size) records, which become `i64` elements.
    Sizes = 14, Operator(generate::sizes);
    /// [`Count`](crate::format::parameters::Count): 0, 1, 2 and so on, as `i64`.
    Iota = 15, Operator(generate::iota);
    /// [`Gather`](crate::format::parameters::Gather).
    Gather = 16, Operator(gather::gather);
    /// [`Select`](crate::format::parameters::Select).
    Select = 17, Operator(select::select);
    /// [`Reduce`](crate::format::parameters::Reduce).
    Reduce = 18, Operator(reduce::float);
    /// [`Reduce`](crate::format::parameters::Reduce).
    ReduceI64 = 19, Operator(reduce::integer);
    /// [`ArgMax`](crate::format::parameters::ArgMax).
    ArgMax = 20, Operator(reduce::locate::<f32, f32>);
    /// [`ArgMax`](crate::format::parameters::ArgMax).
    ArgMaxI64 = 21, Operator(reduce::locate::<Long, i64>);
    /// [`LayerNorm`](crate::format::parameters::LayerNorm).
    LayerNorm = 22, Operator(normalize::normalize);
    /// [`Attention`](crate::format::parameters::Attention).
    Attention = 23, Operator(attention::attention);
    /// [`AxisSplit`](crate::format::parameters::AxisSplit): a sum of many rows, taken in blocks. The
    /// workspace holds two rows.
    LongSum = 24, Operator(reduce::long_sum);
    /// As `Attention`, then [`Masking`](crate::format::parameters::Masking).
    MaskedAttention = 25, Operator(attention::masked);

    /// Only axes, over the left and the right input. The left one is as large as the output, and
    /// may be it. The operators up to `Max` are alike.
    Add = 32, Operator(binary::float::<pairwise::Add>);
    Sub = 33, Operator(binary::float::<pairwise::Sub>);
    SubFrom = 34, Operator(binary::float::<pairwise::SubFrom>);
    Mul = 35, Operator(binary::float::<pairwise::Mul>);
    Div = 36, Operator(binary::float::<pairwise::Div>);
    DivInto = 37, Operator(binary::float::<pairwise::DivInto>);
    Min = 38, Operator(binary::float::<pairwise::Min>);
    Max = 39, Operator(binary::float::<pairwise::Max>);
    /// An [`Operation`], then axes as for `Add`.
    ArithmeticI32 = 40, Operator(binary::integer::<i32>);
    /// An [`Operation`], then axes as for `Add`.
    ArithmeticI64 = 41, Operator(binary::integer::<Long>);
    /// An [`Operation`] from `Pow` on, then axes as for `Add`.
    ArithmeticF32 = 42, Operator(binary::float_without_kernel);
    /// Only axes, as for `Add`.
    FloorDiv = 43, Operator(binary::floor_div);
    /// Only axes, as for `Add`, over `i64` bases and `f32` exponents.
    PowI64 = 44, Operator(binary::integer_to_float_power);

    /// [`Window`](crate::format::parameters::Window), then a `MatMul` record, with its inputs. A
    /// row of its left side is one window. The workspace holds some of those rows.
    Conv = 64, Operator(convolution::float);
    /// As `Conv`, with a `DynamicGemm` record. Its groups are 1 or the batch.
    DynamicConv = 65, Operator(convolution::int8);
    /// [`Depthwise`](crate::format::parameters::Depthwise).
    Depthwise = 66, Operator(convolution::depthwise);
    /// [`Pool`](crate::format::parameters::Pool).
    Pool = 67, Operator(pool::pool::<false>);
    /// [`Recurrent`](crate::format::parameters::Recurrent). The gates are input, output, forget
    /// and cell; the state is hidden, then cell.
    Lstm = 68, Operator(recurrent::lstm::<recurrent::Floats>);
    LstmInt8 = 69, Operator(recurrent::lstm::<recurrent::Int8>);
    /// [`Recurrent`](crate::format::parameters::Recurrent). The first product makes the update
    /// and reset gates, and the second the candidate.
    Gru = 70, Operator(recurrent::gru::<recurrent::Floats>);
    GruInt8 = 71, Operator(recurrent::gru::<recurrent::Int8>);
    /// As `Pool`, for the mean of many taps. The workspace holds two pixels.
    LongPool = 72, Operator(pool::pool::<true>);

    /// [`QGemm`](crate::format::quantized::QGemm).
    QGemm = 96, Operator(quantized::dense);
    /// [`Window`](crate::format::parameters::Window), then a `QGemm` record, with its inputs.
    /// The rest of the workspace holds some windows as rows.
    QConv = 97, Operator(quantized::convolution);
    /// [`QDepthwise`](crate::format::quantized::QDepthwise).
    QDepthwise = 98, Operator(quantized::depthwise);
    /// [`QPool`](crate::format::quantized::QPool).
    QPool = 99, Operator(quantized::pool);
    /// A [`QPair`](qmote_kernels::quantized::QPair), then axes as for `Add`.
    QAdd = 100, Operator(quantized::add);
    /// [`QBinary`](crate::format::quantized::QBinary).
    QBinary = 101, Operator(quantized::binary);
    /// [`QSoftmax`](crate::format::quantized::QSoftmax).
    QSoftmax = 102, Operator(quantized::softmax);
    /// [`Count`](crate::format::parameters::Count). Inputs: bytes, which may be the output, and
    /// what each of the 256 becomes.
    Table = 103, Operator(quantized::table);
    /// [`Encode`](crate::format::quantized::Encode).
    Encode = 104, Operator(quantized::encode);
    /// [`Requantize`](crate::format::quantized::Requantize).
    Requantize = 105, Operator(quantized::requantize);
    /// [`QLogSoftmax`](crate::format::quantized::QLogSoftmax).
    QLogSoftmax = 106, Operator(quantized::log_softmax);
    /// [`QL2Norm`](crate::format::quantized::QL2Norm).
    QL2Norm = 107, Operator(quantized::l2_norm);
    /// [`QLstm`](crate::format::quantized::QLstm).
    QLstm = 112, Operator(quantized::lstm);
}

/// Where each operator's code lies in [`ALL`].
#[cfg(not(target_os = "none"))]
static PLACES: [u8; 128] = {
    let (mut places, mut index) = ([0; _], 0);
    while index < OPERATORS.len() {
        places[OPERATORS[index].code as usize] = index as u8;
        index += 1;
    }
    places
};

/// The feature code of a unary function.
pub const fn function_code(function: FunctionId) -> u16 {
    0x100 + function as u16
}

/// The feature code of a weight layout.
pub const fn layout_code(layout: Layout) -> u16 {
    0x200 + layout as u16
}

macro_rules! function_routines {
    ($($name:ident)*) => {
        &[$(Routine {
            code: function_code(FunctionId::$name),
            body: Body::Function(functions::$name::apply),
        }),*]
    };
}

const FUNCTIONS: &[Routine] = qmote_kernels::with_functions!(function_routines);

const COUNT: usize = OPERATORS.len() + FUNCTIONS.len() + Layout::ALL.len();

/// Every routine, in the order of their codes.
pub const ALL: &[Routine] = &{
    let mut all = [OPERATORS[0]; COUNT];
    let mut index = 1;
    while index < COUNT {
        all[index] = match index.checked_sub(OPERATORS.len()) {
            None => OPERATORS[index],
            Some(function) if function < FUNCTIONS.len() => FUNCTIONS[function],
            Some(rest) => Routine {
                code: layout_code(Layout::ALL[rest - FUNCTIONS.len()]),
                body: Body::Layout,
            },
        };
        assert!(all[index - 1].code < all[index].code);
        index += 1;
    }
    all
};

/// The routine with this feature code, for a table that is built at compile time.
pub const fn routine(code: u16) -> Option<Routine> {
    let mut index = 0;
    while index < ALL.len() {
        if ALL[index].code == code {
            return Some(ALL[index]);
        }
        index += 1;
    }
    None
}
