//! A bound on the stack that a model takes on a microcontroller.
//!
//! No kernel recurses or sizes its frame by its input, so each instruction has a deepest chain of
//! calls. These are the largest sums of frames in the firmware for each core, rounded up.
//! `cargo xtask board check models` holds the measured stack of every instruction to them.

use qmote::Model;
use qmote_format::{Instruction, Opcode};

/// The frames from reset down to the body of an instruction, with room for a caller that loads and
/// runs the model in one function.
const CALLERS: usize = 1024;
/// The most that a unary function adds.
const FUNCTION: usize = 1024;

fn body_bytes(opcode: Opcode) -> usize {
    use Opcode::*;
    match opcode {
        QMatMul | QDepthwise | AsymmetricQDepthwise => 2368,
        QConv | AsymmetricQConv | Q16Conv | QLstmCell => 2048,
        QGemm | AsymmetricQGemm | DynamicConv => 1664,
        Conv | MatMul | LongQ16Conv | Attention | MaskedAttention => 1472,
        BlockGemm | CachedAttention => 1472,
        BlockGather | Append => 640,
        GatherColumns | Reserve => 384,
        Lstm | DynamicLstm | Gru | DynamicGru | QLstm => 1472,
        Add | Sub | SubFrom | Mul | Div | DivInto | Min | Max | PRelu | Remainder | FloorDiv => {
            1472
        }
        PowI64 | ArithmeticI32 | ArithmeticI64 | ArithmeticF32 | QAdd | QBinary | Q16Binary => 1472,
        Copy | Select | DynamicGemm | MatMulI32 | Q16MatMul | QPool => 1024,
        Depthwise | Q16Depthwise | LongQ16Depthwise | Q16Pool => 1024,
        Pool | LongPool | QPoolPart | Resize | QResize | Suppress | TopK | TopKI64 => 640,
        Softmax | LayerNorm | RmsNorm | Reduce | LongSum | Requantize => 640,
        Store | Gather | Sizes | Iota | Cast | Unary | UnaryF16 | Table | FlipSign => 384,
        ComputeQuantParams | Quantize | QuantizeTiesAway | Dequantize | Rescale32 => 384,
        ReduceI64 | ArgMax | ArgMaxI8 | ArgMaxI64 | QSoftmax | QLogSoftmax | QL2Norm => 384,
        Test | Repeat | PutRow | Measure | Scatter | ScatterF32 | ScatterI64 | Compact | Random => {
            384
        }
        Q16Dot | Q16Quantize | Q16Sigmoid | Q16Tanh | Q16Rsqrt | Q16Table => 384,
        Q16Softmax | QSoftmaxTo16 | ChannelTable => 384,
        Fft | Q16Fft | Q32Fft => 640,
        Q16Window | AutoScale | Energy | FilterBank | SquareRoot | SubtractNoise | Pcan => 384,
        FixedLog | QFixedLog | Listen => 384,
    }
}

/// The most stack that loading and running `model` take. Loading takes less than any instruction.
pub fn stack_bytes(model: &Model) -> usize {
    let of = |instruction: &Instruction| {
        let function = if instruction.function == 0 { 0 } else { FUNCTION };
        Some(body_bytes(Opcode::from_code(instruction.opcode)?) + function)
    };
    CALLERS
        + model
            .file()
            .instructions()
            .iter()
            .filter_map(of)
            .fold(body_bytes(Opcode::Cast), usize::max)
}
