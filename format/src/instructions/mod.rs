//! The instruction set, by family. The runtime's `ops` and the compiler's `lower` have a file of
//! the same name for each.
//!
//! Tensors are dense and row-major. `y` is the output. A flag is a `u32` of 0 or 1.

#![expect(missing_docs, reason = "the fields without a comment are what their names say")]

mod attention;
mod blocks;
mod cache;
mod cell;
mod control;
mod conv;
mod elementwise;
mod fft;
mod front_end;
mod gemm;
mod geometry;
mod int16;
mod layout;
mod norm;
mod pool;
mod quantize;
mod reduce;
mod resize;
mod rnn;
mod select;
mod stream;

pub use {
    attention::*, blocks::*, cache::*, cell::*, control::*, conv::*, elementwise::*, fft::*,
    front_end::*, gemm::*, geometry::*, int16::*, layout::*, norm::*, pool::*, quantize::*,
    reduce::*, resize::*, rnn::*, select::*, stream::*,
};

use crate::{Definition, Description, Record};

/// Calls `$callback!` with the name of every instruction. The runtime makes its table of bodies
/// from this, and the compiler its list of what it must be able to write.
#[macro_export]
macro_rules! with_instructions {
    ($callback:ident) => {
        $callback! {
            Copy Store Gather GatherColumns Sizes Iota
            Cast Select Unary UnaryF16 Table ChannelTable
            Add Sub SubFrom Mul Div DivInto Min Max PRelu Remainder FloorDiv PowI64
            ArithmeticI32 ArithmeticI64 ArithmeticF32 QAdd QBinary
            FlipSign ComputeQuantParams Quantize QuantizeTiesAway Dequantize Requantize
            MatMul MatMulI32 DynamicGemm QGemm AsymmetricQGemm QMatMul BlockGemm BlockGather
            Conv DynamicConv QConv AsymmetricQConv Depthwise QDepthwise AsymmetricQDepthwise
            Pool LongPool QPool QPoolPart Resize QResize
            Reduce ReduceI64 LongSum ArgMax ArgMaxI8 ArgMaxI64
            Softmax LayerNorm RmsNorm QSoftmax QLogSoftmax QL2Norm
            Attention MaskedAttention Reserve Append CachedAttention
            Lstm DynamicLstm Gru DynamicGru QLstm QLstmCell
            Test Repeat PutRow Measure
            TopK TopKI64 Scatter ScatterF32 ScatterI64 Compact Suppress Random
            Q16Conv LongQ16Conv Q16Depthwise LongQ16Depthwise Q16MatMul Q16Dot Q16Pool Q16Binary Rescale32
            Q16Quantize Q16Sigmoid Q16Tanh Q16Rsqrt Q16Table Q16Softmax QSoftmaxTo16
            Fft Q16Fft Q16Window AutoScale Energy FilterBank SquareRoot SubtractNoise Pcan FixedLog
            QFixedLog Q32Fft Listen
        }
    };
}

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// Names an instruction. The discriminant is its feature code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u16)]
        pub enum Opcode {
            $($name = <$name as Definition>::CODE,)*
        }

        impl Opcode {
            /// Every instruction, by family.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// What tools need to know of it.
            pub fn description(self) -> &'static Description {
                match self {
                    $(Self::$name => &<$name as Definition>::DESCRIPTION,)*
                }
            }
        }
    };
}

with_instructions!(opcodes);

impl Opcode {
    /// The instruction with this feature code.
    pub fn from_code(code: u16) -> Option<Self> {
        Self::ALL.iter().copied().find(|&opcode| opcode as u16 == code)
    }
}

/// Every shared group of parameters.
pub fn records() -> impl Iterator<Item = &'static Record> {
    let families = [
        geometry::RECORDS,
        gemm::RECORDS,
        resize::RECORDS,
        reduce::RECORDS,
        blocks::RECORDS,
        attention::RECORDS,
        cache::RECORDS,
        rnn::RECORDS,
        cell::RECORDS,
        int16::RECORDS,
        fft::RECORDS,
    ];
    families.into_iter().flatten()
}

/// Every shared group of inputs.
pub fn groups() -> impl Iterator<Item = &'static Record> {
    [gemm::GROUPS, blocks::GROUPS, attention::GROUPS, rnn::GROUPS, cell::GROUPS, int16::GROUPS]
        .into_iter()
        .flatten()
}
