//! The check of the float GEMM.

use alloc::vec;

use qmote_kernels::{COLUMN_BLOCK, Clamp, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut};

use crate::gemm::{clamp, extent};
use crate::{Draw, same};

const UNTOUCHED: f32 = -12345.0;

/// Checks [`Kernels::float_gemm`] on packed and on row-major weights.
pub fn float_gemms_are_chains_of_fused_multiply_adds(kernels: impl Kernels, draw: &mut Draw) {
    // Some CPUs do each multiply-add in software.
    let draw = &mut Draw::new(draw.u64(..), draw.budget / 8);
    let [rows, depth, columns] = draw.gemm_shape();
    let (stride, output_stride) = (depth + draw.pick(&[0, 0, 3]), columns + draw.pick(&[0, 0, 5]));
    let (row_stride, panel_stride) = match draw.bool() {
        true => (COLUMN_BLOCK, COLUMN_BLOCK * depth.max(1)),
        false => (columns + draw.pick(&[0, 7]), COLUMN_BLOCK),
    };
    let at = |k: usize, n: usize| n / 16 * panel_stride + k * row_stride + n % 16;
    let length = if depth * columns == 0 { 0 } else { at(depth - 1, columns - 1) + 1 };

    // Factors of 13 bits give products that lie on ties, where a second rounding would show.
    let short = draw.bool();
    let mut value = |draw: &mut Draw| match short {
        true => draw.i32(-8191..8192) as f32 * draw.pick(&[1.0, 1.0, 1.0 / 17_179_869_184.0]),
        false => draw.bell(),
    };
    let mut left = draw.many(extent(rows, depth, stride), &mut value);
    if !left.is_empty() && draw.one_in(8) {
        let index = draw.usize(..left.len());
        left[index] = draw.pick(&[f32::NAN, f32::INFINITY, f32::MAX]);
    }
    let weights = draw.many(length, &mut value);
    let bias = draw.many(columns, |draw| draw.bell() + 0.0);
    let (biased, clamp) = (draw.bool(), clamp(draw));

    let (left, weights, bias) = (draw.guard(&left), draw.guard(&weights), draw.guard(&bias));
    let mut output = draw.guard(&vec![UNTOUCHED; extent(rows, columns, output_stride)]);
    let gemm = FloatGemm::new(
        Matrix::new(&left, rows, depth, stride).unwrap(),
        FloatWeights { values: &weights, columns, row_stride, panel_stride },
        biased.then_some(&bias),
        clamp,
    );
    let matrix = MatrixMut::new(&mut output, rows, columns, output_stride).unwrap();
    kernels.float_gemm(&gemm.unwrap(), matrix);

    for (index, &got) in output.iter().enumerate() {
        let (row, column) = (index / output_stride, index % output_stride);
        if column >= columns {
            assert_eq!(got, UNTOUCHED, "wrote between rows");
            continue;
        }
        let step = |chain, k| libm::fmaf(left[row * stride + k], weights[at(k, column)], chain);
        let sum = (0..depth).fold(0.0, step) + if biased { bias[column] } else { 0.0 };
        let want = if sum.is_nan() { sum } else { sum.max(clamp.low).min(clamp.high) };
        assert!(same(got, want), "{rows}x{depth}x{columns} at {row}, {column}: {got}, not {want}");
    }
}

/// Checks [`Kernels::float_conv`], which may decline, but then must not write.
pub fn float_convolutions_pad_their_windows(kernels: impl Kernels, draw: &mut Draw) {
    let is_common = draw.bool();
    let [down, across] = crate::windows::axes(draw, is_common);
    let is_small = draw.budget >= 1 << 20 && down.output * across.output < 100;
    let channels = if is_small { draw.pick(&[1, 3, 8, 37, 90]) } else { draw.usize(1..4) };
    let window = qmote_kernels::Window { batch: draw.usize(1..3), down, across, channels };
    let (depth, columns) = (window.depth().unwrap(), draw.pick(&[1, 6, 8, 24, 70]));
    let columns = if is_small { columns } else { columns.min(6) };
    let [input, weights, bias] = [window.input_shape().iter().product(), depth * columns, columns]
        .map(|length| draw.many(length, |draw| draw.f32() - 0.5))
        .map(|values| draw.guard(&values));
    let pixels: usize = window.output_shape(1).iter().product();
    let first = if draw.bool() { 0 } else { draw.usize(..=pixels) };
    let rows = if draw.bool() { pixels - first } else { draw.usize(..=pixels - first) };
    let length = depth * draw.pick(&[1, 3, 9, 50]).min(draw.budget / depth / 64 + 1);
    let mut workspace = draw.guard(&alloc::vec![f32::NAN; length]);
    let mut output = draw.guard(&alloc::vec![9.0; rows * columns]);

    let none = Matrix::new(&[], 0, depth, depth).unwrap();
    let packed = FloatWeights::row_major(&weights, columns, columns);
    let gemm = FloatGemm::new(none, packed, Some(&bias), Clamp { low: -0.5, high: 2.0 }).unwrap();
    let convolution = qmote_kernels::FloatConv::new(&window, &input, first, &gemm).unwrap();
    let matrix = MatrixMut::new(&mut output, rows, columns, columns).unwrap();
    let is_done = kernels.float_conv(&convolution, &mut workspace, matrix);
    for (index, &got) in output.iter().enumerate() {
        let (pixel, column) = (first + index / columns, index % columns);
        let chain = (0..depth).fold(0.0, |chain, k| {
            let at = crate::windows::source(&window, pixel, k / channels);
            libm::fmaf(
                at.map_or(0.0, |at| input[at + k % channels]),
                weights[k * columns + column],
                chain,
            )
        });
        let want = if is_done { (chain + bias[column]).clamp(-0.5, 2.0) } else { 9.0 };
        assert_eq!(got, want, "{window:?} at {pixel}, {column}");
    }
}
