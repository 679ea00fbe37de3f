//! The parameter record of each operator, with its operands.
//!
//! Tensors are dense and row-major. "Then axes" means that [`Axis`] records follow.

use bytemuck::{Pod, Zeroable};

use super::Size;

records! {
    /// One loop over two operands, outermost first. Strides count elements.
    Axis {
        length: Size,
        strides: [Size; 2],
    }

    /// Operators that need only a number of elements.
    Count {
        length: Size,
    }

    /// A tensor seen as a matrix.
    Rows {
        rows: Size,
        columns: Size,
    }

    /// A tensor seen around one of its axes.
    AxisSplit {
        outer: Size,
        length: Size,
        inner: Size,
    }

    /// Then axes, over the input and the output. Elements that they miss are left as they are.
    Copy {
        element_bytes: u32,
        offsets: [Size; 2],
    }

    /// Copies the input to this offset of the state.
    Store {
        offset: u32,
        bytes: u32,
    }

    /// Applies the step's function, in place if the input is the output.
    Unary {
        length: Size,
        parameters: [f32; 2],
    }

    /// Element type codes.
    Cast {
        length: Size,
        from: u32,
        to: u32,
    }

    /// Inputs: floats, then a scale and a zero point for each index of the axis.
    Quantize {
        shape: AxisSplit,
        /// 0 if the floats are already known to hold no NaN.
        may_hold_nan: u32,
    }

    /// What follows a product's bias: a clamp, then the residual, then the step's function.
    Activation {
        clamp: [f32; 2],
        parameters: [f32; 2],
    }

    /// The int8 product.
    ///
    /// Inputs: the codes; their zero points; their scales, absent for an `i32` result; then the
    /// weights with their per-column sums, zero points (or absent), scales and bias; then a
    /// residual as large as the output (or absent).
    DynamicGemm {
        rows: Size,
        depth: u32,
        columns: u32,
        /// The number of zero points and scales. Each serves an equal run of rows.
        groups: Size,
        layout: u16,
        /// The lowest and the highest weight.
        bounds: [i8; 2],
        activation: Activation,
    }

    /// A float product, or an `i32` one. Then axes, over the matrices of both sides.
    ///
    /// Inputs: the left side, the right side, a bias for each column (or absent), and a residual
    /// as large as the output (or absent).
    MatMul {
        rows: Size,
        depth: Size,
        columns: Size,
        /// 1 if the right side is stored in panels, 0 if by rows.
        packed: u32,
        activation: Activation,
    }

    /// Picks slices of the input by `count` indices of type `i64`. Negative ones count from the
    /// end. The second output takes 12 bytes, for the index that was out of range.
    Gather {
        /// Its `inner` counts bytes.
        shape: AxisSplit,
        count: Size,
    }

    /// Then axes, over the condition and the third input.
    ///
    /// Inputs: the values where the condition is false, as large as the output and perhaps it; the
    /// condition; the values where it is true.
    Select {
        element_bytes: u32,
    }

    /// Merges the elements along an axis.
    Reduce {
        shape: AxisSplit,
        /// An [`Operation`](crate::operators::Operation): `Add`, `Mul`, `Min` or `Max`.
        operation: u32,
        /// The result for no elements, as an element in the first bytes.
        identity: [u8; 8],
    }

    /// The index of the extreme along an axis, as `i64`. A NaN is the extreme.
    ArgMax {
        shape: AxisSplit,
        /// 1 for the largest, 0 for the smallest.
        largest: u32,
        /// 1 for the last of equals, 0 for the first.
        last: u32,
    }

    /// Gives each row a mean of 0 and a variance of 1.
    ///
    /// Inputs: the rows, which may be the output; a scale and a bias for each column (or absent).
    LayerNorm {
        shape: Rows,
        epsilon: f32,
    }

    /// How a window moves along one axis of an image.
    WindowAxis {
        input: Size,
        output: Size,
        taps: u32,
        stride: u32,
        dilation: u32,
        /// The padding before and after the image.
        padding: [Size; 2],
    }

    /// Windows over images of `[batch, height, width, channels]`.
    Window {
        batch: Size,
        /// Down, then across.
        axes: [WindowAxis; 2],
        channels: Size,
    }

    /// Inputs: the images, weights of `[taps, channels]`, and a bias for each channel.
    Depthwise {
        window: Window,
        activation: Activation,
    }

    /// Merges each window, channel by channel.
    Pool {
        window: Window,
        /// One of its constants.
        kind: u32,
    }

    /// Where the matrices of one operand of attention lie. Their rows are contiguous.
    Heads {
        offset: Size,
        /// Between batch items, heads and rows.
        strides: [Size; 3],
    }

    /// `softmax(queries · (scale × keys)ᵀ + mask) · values`, as `[batch, queries, heads, width]`.
    ///
    /// Inputs: the queries, the keys, the values, and the mask (or absent). The workspace holds one
    /// head's keys and values, and the scores of some queries.
    Attention {
        batch: Size,
        heads: Size,
        queries: Size,
        keys: Size,
        /// The length of a query and of a key.
        depth: Size,
        /// The length of a value.
        width: Size,
        scale: f32,
        operands: [Heads; 4],
    }

    /// What attention does beyond adding its mask.
    Masking {
        /// 1 if a mask value of at most [`Masking::HIDDEN`] takes the place of its score.
        replaces: u32,
        /// 1 if a row whose softmax is NaN gets weights of 0.
        zeroes_nan: u32,
    }

    /// One direction of a recurrent layer. Then a `MatMul` or `DynamicGemm` record for each product
    /// with the hidden state: one for LSTM, two for GRU.
    ///
    /// Inputs: what the input adds to each gate, `[steps, batch, gates × hidden]`; the first state,
    /// `[1 or 2, batch, hidden]`; an `i32` length for each sequence (or absent); then the constant
    /// inputs of each product. The second output starts with the last state, and is workspace too.
    Recurrent {
        steps: Size,
        batch: Size,
        hidden: u32,
        /// 1 to go from the last step to the first.
        reverse: u32,
        /// For GRU, 1 if the reset gate applies after its product and 0 if before.
        reset_after: u32,
        /// For int8 weights, 1 if each row of the hidden state has its own range.
        per_row: u32,
        /// For LSTM, the largest magnitude of a cell; 0 for no limit.
        cell_clip: f32,
    }
}

impl Masking {
    pub const HIDDEN: f32 = -1e30;
}

impl Pool {
    pub const MAXIMUM: u32 = 0;
    /// Of the taps that fall on the image.
    pub const MEAN: u32 = 1;
    pub const MEAN_WITH_PADDING: u32 = 2;
}
