//! The checks of statically quantized layers.

use alloc::vec;
use alloc::vec::Vec;

use qmote_kernels::quantized::{
    Asymmetric, Multiplier, OutputStage, QConv, QDepthwise, QGemm, Requantization, Symmetric,
};
use qmote_kernels::{
    COLUMN_BLOCK, Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Weights, Window,
};

use crate::gemm::{extent, quantized_values};
use crate::windows::{axes, source, three_by_three};
use crate::{Draw, Guarded};

const UNTOUCHED: i8 = 0x55;

/// The two roundings, with divisions: halves go up in the first, and away from 0 in the second.
pub(crate) fn multiply(x: i32, Multiplier { fraction, left, right }: Multiplier) -> i64 {
    let product = i64::from(x.wrapping_mul(1 << left)) * i64::from(fraction);
    let (high, divisor) = ((product + (1 << 30)).div_euclid(1 << 31), 1_i64 << right);
    (high + high.signum() * (divisor / 2)) / divisor
}

pub(crate) fn output_value(steps: i64, OutputStage { zero, low, high }: OutputStage) -> i8 {
    (steps + i64::from(zero)).clamp(low.into(), high.into()) as i8
}

pub(crate) fn output_stage(draw: &mut Draw) -> OutputStage {
    let zero = if draw.bool() { -128 } else { draw.i8(..) };
    let (low, high) = (draw.pick(&[-128, -128, zero, -100]), draw.pick(&[127, 127, 90]));
    OutputStage { zero: zero.into(), low, high: high.max(low) }
}

/// Often a power of two, whose products have many halves to round.
pub(crate) fn fraction(draw: &mut Draw) -> i32 {
    let any = draw.i32(1 << 30..);
    draw.pick(&[any, any, any, any, 1 << 30, 3 << 29, i32::MAX])
}

/// The parts of a [`Requantization`].
struct Columns {
    bias: Guarded<i32>,
    fractions: Guarded<i32>,
    shifts: Guarded<i8>,
    output_stage: OutputStage,
}

impl Columns {
    /// For accumulators of about `bits` bits. Some layers also have columns of every kind of
    /// extreme.
    fn new(draw: &mut Draw, count: usize, bits: u32) -> Self {
        let (padded, has_extremes) = (count.next_multiple_of(COLUMN_BLOCK), draw.one_in(3));
        let [mut bias, mut fractions] = [Vec::new(), Vec::new()];
        let shifts = draw.many(padded, |draw| {
            let is_extreme = has_extremes && draw.one_in(4);
            let spread = if is_extreme { i32::MAX } else { 1 << bits };
            bias.push(draw.i32(-spread..=spread));
            fractions.push(if is_extreme && draw.one_in(8) { 0 } else { fraction(draw) });
            if is_extreme { draw.i8(-31..=2) } else { (draw.i8(5..9) - bits as i8).min(-1) }
        });
        let (bias, fractions) = (draw.guard(&bias), draw.guard(&fractions));
        Self { bias, fractions, shifts: draw.guard(&shifts), output_stage: output_stage(draw) }
    }

    fn requantization(&self) -> Requantization<'_> {
        let words: [&[i32]; 2] = [&self.bias, &self.fractions];
        Requantization::new(self.bias.len(), words, &self.shifts, self.output_stage).unwrap()
    }

    fn requantize(&self, column: usize, sum: i32) -> i8 {
        let by = Multiplier::new(self.fractions[column], self.shifts[column]);
        output_value(multiply(sum.wrapping_add(self.bias[column]), by), self.output_stage)
    }

    /// Runs `kernel` on a matrix with gaps, and checks it against each row's and column's sum.
    fn check(
        &self,
        draw: &mut Draw,
        [rows, columns]: [usize; 2],
        kernel: impl FnOnce(MatrixMut<i8>),
        sum: impl Fn(usize, usize) -> i32,
    ) {
        let stride = columns + draw.pick(&[0, 0, 5]);
        let mut output = draw.guard(&vec![UNTOUCHED; extent(rows, columns, stride)]);
        kernel(MatrixMut::new(&mut output, rows, columns, stride).unwrap());
        for (index, &got) in output.iter().enumerate() {
            let (row, column) = (index / stride, index % stride);
            let want = if column < columns {
                self.requantize(column, sum(row, column))
            } else {
                UNTOUCHED
            };
            assert_eq!(got, want, "row {row} of {rows}, column {column} of {columns}");
        }
    }
}

/// The zero points of the weights of each column, padded: often none, or the same for all.
fn weight_zeros(draw: &mut Draw, columns: usize) -> Option<Vec<i8>> {
    let (same, differ) = (draw.i8(..), draw.bool());
    let zero = |draw: &mut Draw| if differ { draw.i8(..) } else { same };
    draw.one_in(3).then(|| draw.many(columns.next_multiple_of(COLUMN_BLOCK), zero))
}

/// Takes the zero points of the weights off their sums, and gives them as kernels take them.
fn centre(draw: &mut Draw, zeros: &[i8], depth: usize, sums: &mut [i32]) -> Guarded<i32> {
    let zeros = Vec::from_iter(zeros.iter().copied().map(i32::from));
    sums.iter_mut().zip(&zeros).for_each(|(sum, zero)| *sum -= zero * depth as i32);
    draw.guard(&zeros)
}

fn centred(weight: i8, zeros: &Option<Vec<i8>>, column: usize) -> i32 {
    i32::from(weight) - zeros.as_ref().map_or(0, |zeros| zeros[column].into())
}

/// Checks [`Kernels::requantize`].
pub fn requantizing_rounds_twice(kernels: impl Kernels, draw: &mut Draw) {
    let (shape @ [rows, columns], bits) = ([draw.size(9), draw.size(70)], draw.u32(6..31));
    let acc = draw.many(rows * columns, |draw| draw.i32(-1 << bits..1 << bits) as u32);
    let (acc, by) = (draw.guard(&acc), Columns::new(draw, columns, bits));
    let matrix = Matrix::new(&acc, rows, columns, columns).unwrap();
    let kernel = |output: MatrixMut<i8>| kernels.requantize(matrix, &by.requantization(), output);
    by.check(draw, shape, kernel, |row, column| acc[row * columns + column] as i32);
}

/// Checks [`Kernels::qgemm`] in every layout, with workspaces small and large.
pub fn quantized_gemms_are_exact(kernels: impl Kernels, draw: &mut Draw) {
    let [rows, depth, columns] = draw.gemm_shape();
    let rows = if draw.one_in(4) { rows.min(1) } else { rows };
    let (stride, zero) = (depth + draw.pick(&[0, 0, 3]), draw.pick(&[0, 0, 0, -128, 5]));
    let activations = quantized_values(draw, extent(rows, depth, stride), zero, [-128, 127]);
    let [lowest, highest] = draw.pick(&[[-128, 127], [-127, 127]]);
    let (weights, layout) =
        (quantized_values(draw, depth * columns, 0, [lowest, highest]), draw.pick(Layout::ALL));
    let (packed, mut column_sums) = crate::gemm::pack(&weights, [depth, columns], layout);
    let weight_zeros = weight_zeros(draw, columns);
    let wide_zeros = weight_zeros.as_ref().map(|it| centre(draw, it, depth, &mut column_sums));
    let by = Columns::new(draw, columns, 11 + depth.max(1).ilog2() / 2);

    let (activations, packed, column_sums) =
        (draw.guard(&activations), draw.guard(&packed), draw.guard(&column_sums));
    let length = COLUMN_BLOCK + draw.size(3000);
    let mut workspace = draw.guard(&vec![u32::MAX; length]);
    let (inputs, zeros) = (Matrix::new(&activations, rows, depth, stride).unwrap(), [zero]);
    let packed = Weights {
        layout,
        columns,
        values: &packed,
        lowest,
        highest,
        column_sums: &column_sums,
        zeros: wide_zeros.as_deref(),
    };
    let gemm = Int8Gemm::new(inputs, PerRow(&zeros), packed, None).unwrap();
    let layer = QGemm::new(gemm, by.requantization()).unwrap();
    let kernel = |output: MatrixMut<i8>| match wide_zeros {
        Some(_) => kernels.qgemm::<Asymmetric>(&layer, &mut workspace, output),
        None => kernels.qgemm::<Symmetric>(&layer, &mut workspace, output),
    };
    by.check(draw, [rows, columns], kernel, |row, column| {
        let term = |k: usize| {
            let input = i32::from(activations[row * stride + k]) - i32::from(zero);
            input * centred(weights[k * columns + column], &weight_zeros, column)
        };
        (0..depth).map(term).fold(0, i32::wrapping_add)
    });
}

/// Checks [`Kernels::qconv`], which may decline, but then must not write.
pub fn quantized_convolutions_pad_their_windows(kernels: impl Kernels, draw: &mut Draw) {
    let is_common = draw.bool();
    let [down, across] = axes(draw, is_common);
    let (few, many) = (draw.usize(1..9), draw.pick(&[12, 16, 24, 36, 132]));
    let is_small = draw.budget >= 1 << 20 && down.output * across.output < 100;
    let channels = if is_small && draw.bool() { many } else { few };
    let window = Window { batch: draw.usize(1..3), down, across, channels };
    let (depth, columns) = (window.depth().unwrap(), draw.pick(&[1, 6, 8, 13, 32, 70]));
    let (zero, padding, layout) =
        (draw.pick(&[0, 0, -7, -128]), draw.i8(..), draw.pick(Layout::ALL));
    let input = quantized_values(draw, window.input_shape().iter().product(), zero, [-128, 127]);
    let lowest = draw.pick(&[-128, -127]);
    let weights = quantized_values(draw, depth * columns, 0, [lowest, 127]);
    let (packed, mut column_sums) = crate::gemm::pack(&weights, [depth, columns], layout);
    let weight_zeros = weight_zeros(draw, columns);
    let wide_zeros = weight_zeros.as_ref().map(|it| centre(draw, it, depth, &mut column_sums));
    let by = Columns::new(draw, columns, 11 + depth.ilog2() / 2);

    let (input, values, column_sums) =
        (draw.guard(&input), &draw.guard(&packed), &draw.guard(&column_sums));
    let length = depth.div_ceil(4) * draw.pick(&[2, 3, 9, 9, 9, if is_small { 60 } else { 20 }]);
    let mut workspace = draw.guard(&vec![u32::MAX; length]);
    let mut output = draw.guard(&vec![UNTOUCHED; window.output_shape(columns).iter().product()]);
    let packed = Weights {
        layout,
        columns,
        values,
        lowest,
        highest: 127,
        column_sums,
        zeros: wide_zeros.as_deref(),
    };
    let (rows, zeros) = (Matrix::new(&[], 0, depth, depth).unwrap(), [zero]);
    let gemm = Int8Gemm::new(rows, PerRow(&zeros), packed, None).unwrap();
    let layer = QGemm::new(gemm, by.requantization()).unwrap();
    let convolution = QConv::new(&window, &input, padding, &layer).unwrap();
    let is_done = match wide_zeros {
        Some(_) => kernels.qconv::<Asymmetric>(&convolution, &mut workspace, &mut output),
        None => kernels.qconv::<Symmetric>(&convolution, &mut workspace, &mut output),
    };
    assert!(is_done || output.is_empty() || !kernels.always_convolves(), "{window:?}");

    for (index, &got) in output.iter().enumerate() {
        let (pixel, column) = (index / columns, index % columns);
        let term = |k: usize| {
            let at = source(&window, pixel, k / window.channels);
            let input = at.map_or(padding, |at| input[at + k % window.channels]);
            (i32::from(input) - i32::from(zero))
                * centred(weights[k * columns + column], &weight_zeros, column)
        };
        let want =
            if is_done { by.requantize(column, (0..depth).map(term).sum()) } else { UNTOUCHED };
        assert_eq!(got, want, "{window:?} at {pixel}, {column}");
    }
}

/// Checks [`Kernels::qdepthwise`], also with windows that lie wholly in the padding.
pub fn quantized_depthwise_convolutions_skip_the_padding(kernels: impl Kernels, draw: &mut Draw) {
    let is_common = draw.bool();
    // Some kernels have loops of their own for long lines of such windows.
    let is_mobile = !is_common && draw.one_in(3);
    let [down, across] = if is_mobile { three_by_three(draw) } else { axes(draw, is_common) };
    let channels = if is_common { draw.pick(&[8, 16, 24, 72, 133]) } else { draw.usize(1..28) };
    let (window, zero) =
        (Window { batch: draw.usize(1..3), down, across, channels }, draw.pick(&[-128, 0, 77]));
    let input = quantized_values(draw, window.input_shape().iter().product(), zero, [-128, 127]);
    let weights = quantized_values(draw, down.taps * across.taps * channels, 0, [-128, 127]);
    let (input, weights, by) =
        (draw.guard(&input), draw.guard(&weights), Columns::new(draw, channels, 13));
    let mut output = draw.guard(&vec![UNTOUCHED; window.output_shape(channels).iter().product()]);
    let convolution = QDepthwise::new(window, [&input, &weights], zero, by.requantization());
    let (convolution, zeros) = (convolution.unwrap(), weight_zeros(draw, channels));
    match zeros.as_ref().map(|zeros| draw.guard(zeros)) {
        Some(zeros) => kernels
            .qdepthwise::<Asymmetric>(&convolution.with_weight_zeros(&zeros).unwrap(), &mut output),
        None => kernels.qdepthwise::<Symmetric>(&convolution, &mut output),
    }

    for (index, &got) in output.iter().enumerate() {
        let (pixel, channel) = (index / channels, index % channels);
        let term = |tap: usize| {
            let input = i32::from(input[source(&window, pixel, tap)? + channel]) - i32::from(zero);
            Some(input * centred(weights[tap * channels + channel], &zeros, channel))
        };
        let sum = (0..down.taps * across.taps).filter_map(term).sum();
        assert_eq!(got, by.requantize(channel, sum), "{window:?} at {pixel}, {channel}");
    }
}
