//! The parameter records of statically quantized operators. Their tensors hold `i8` codes.
//!
//! A *requantization* is three inputs with a value for each column, padded to a multiple of 16:
//! `i32` biases, `i32` fractions and `i8` shifts.

use bytemuck::{Pod, Zeroable};
use qmote_kernels::quantized::{Multiplier, OutputStage, QPair};

use super::Size;
use super::parameters::{Rows, Window};

records! {
    /// Inputs: the codes, a requantization, the weights, and their per-column sums.
    QGemm {
        rows: Size,
        depth: u32,
        columns: u32,
        layout: u16,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        /// What is subtracted from each code. Where the bias already accounts for the zero
        /// point, this is 0 and the sums may be absent.
        zero: i16,
        /// The code that a convolution pads its images with.
        padding: i16,
        output_stage: OutputStage,
        /// The number of 32-bit words at the start of the workspace that are the kernel's.
        spare: u32,
    }

    /// Inputs: the images, a requantization, and weights of `[taps, channels]`.
    QDepthwise {
        window: Window,
        /// The zero point of the images.
        zero: i32,
        output_stage: OutputStage,
    }

    /// Merges the taps of each window that fall on the image, channel by channel.
    QPool {
        window: Window,
        /// One of its constants.
        kind: u32,
        bias: i32,
        multiplier: Multiplier,
        output_stage: OutputStage,
    }

    /// Then axes, as for `Add`.
    QBinary {
        /// A [`QOperation`](crate::operators::QOperation).
        operation: u32,
        pair: QPair,
    }

    /// Softmax along rows, to codes with a scale of 1/256 and a zero point of -128.
    ///
    /// Inputs: the rows, which may be the output; and `e^-x` as a fraction of 2^31, for each number
    /// of steps that a code can lie below the largest. Past the end of that table it is 0.
    QSoftmax {
        shape: Rows,
    }

    /// The logarithm of a softmax, to codes with a scale of 1/16 and a zero point of 127. The
    /// inputs are those of [`QSoftmax`].
    QLogSoftmax {
        shape: Rows,
        /// From steps of the input to 26 bits after the point.
        to_fixed: Multiplier,
    }

    /// Each row over its length, to codes with a scale of 1/128 and a zero point of 0. The input
    /// may be the output.
    QL2Norm {
        shape: Rows,
        /// The zero point of the input.
        zero: i32,
    }

    /// From floats to codes, with halves rounded away from 0.
    Encode {
        length: Size,
        scale: f32,
        zero: i32,
    }

    /// Inputs: `i32` sums, and a requantization.
    Requantize {
        shape: Rows,
        output_stage: OutputStage,
    }

    /// The columns of both products are the gates of each unit in turn: input, forget, candidate
    /// and output. A state is an `i16` cell for each unit of each sequence, then their codes.
    ///
    /// Inputs: the codes; the first state; an `i32` bias for each column; the sigmoid at 256
    /// points, as `u16`; then weights and their sums, for the input and for the hidden state. The
    /// second output starts with the last state, and is workspace too.
    QLstm {
        steps: Size,
        batch: Size,
        depth: u32,
        hidden: u32,
        /// 1 if the first axis is the steps, 0 if it is the batch.
        time_major: u32,
        layout: u32,
        /// The lowest and the highest weight of each product.
        bounds: [[i8; 2]; 2],
        /// The zero point of the input.
        zero: i32,
        /// What takes each gate's two sums to 12 bits after the point.
        gates: [[Multiplier; 2]; 4],
        /// Of the forget gate times the cell.
        kept: Multiplier,
        /// Of the input gate times the candidate.
        added: Multiplier,
        /// Of the output gate times the tanh of the cell.
        shown: Multiplier,
        /// The lowest and the highest cell.
        clip: [i16; 2],
        /// To the left and to the right, below 14: what gives a cell 12 bits after the point.
        cell_shifts: [u16; 2],
        /// That of the hidden state.
        output_stage: OutputStage,
    }
}

impl QPool {
    pub const MAXIMUM: u32 = 0;
    /// With halves rounded away from 0.
    pub const MEAN: u32 = 1;
    /// The sum plus `bias`, times `multiplier`.
    pub const SUM: u32 = 2;
    /// The mean plus `bias`, times 256, times `multiplier`.
    pub const SCALED_MEAN: u32 = 3;
}
