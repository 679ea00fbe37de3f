//! The check of the int8 GEMM.

use alloc::vec;
use alloc::vec::Vec;

use qmote_kernels::{
    COLUMN_BLOCK, Clamp, Int8Gemm, Kernels, Layout, Matrix, MatrixMut, PerRow, Scaling, Weights,
};

use crate::Draw;

const UNTOUCHED: u32 = 0xdead_beef;

/// Quantized values in one of the distributions that kernels treat differently: extremes, which
/// overflow 16-bit accumulators; the whole range; and narrow or wide bells with outliers.
pub fn quantized_values(
    draw: &mut Draw,
    length: usize,
    centre: i8,
    [low, high]: [i8; 2],
) -> Vec<i8> {
    let (kind, spread) = (draw.u8(..8), draw.pick(&[3.0, 12.0, 30.0]));
    let extreme = draw.pick(&[low, high]);
    draw.many(length, |draw| match kind {
        0 => extreme,
        1 => draw.pick(&[low, high]),
        2 => draw.i8(low..=high),
        _ if draw.one_in(100) => draw.pick(&[low, high]),
        _ => ((f32::from(centre) + draw.bell() * spread) as i8).clamp(low, high),
    })
}

pub fn clamp(draw: &mut Draw) -> Clamp {
    let (low, high) = draw.pick(&[(0.0, f32::INFINITY), (0.0, 6.0), (-3.0, 0.0), (2.0, 1.0)]);
    if draw.bool() { Clamp::NONE } else { Clamp { low, high } }
}

/// The length of a matrix that ends with its last row.
pub fn extent(rows: usize, columns: usize, stride: usize) -> usize {
    (rows * stride + columns).saturating_sub(stride)
}

/// Row-major weights in a layout, and the sum of each column, padded.
pub fn pack(weights: &[i8], [depth, columns]: [usize; 2], layout: Layout) -> (Vec<i8>, Vec<i32>) {
    let mut packed = vec![0; layout.bytes(depth, columns).unwrap()];
    let mut column_sums = vec![0; columns.next_multiple_of(COLUMN_BLOCK)];
    for (index, &weight) in weights.iter().enumerate() {
        packed[layout.position(depth, index / columns, index % columns)] = weight;
        column_sums[index % columns] += i32::from(weight);
    }
    (packed, column_sums)
}

/// Checks [`Kernels::gemm`] in every layout.
pub fn int8_gemms_are_exact(kernels: impl Kernels, draw: &mut Draw) {
    let [rows, depth, columns] = draw.gemm_shape();
    let padded = columns.next_multiple_of(COLUMN_BLOCK);
    let (stride, output_stride) = (depth + draw.pick(&[0, 0, 3]), columns + draw.pick(&[0, 0, 5]));
    let groups = draw.pick(&[1, rows]);

    let centre = draw.pick(&[-128, -100, 0, 3, 127]);
    let row_zeros = draw.many(groups, |draw| if draw.one_in(8) { draw.i8(..) } else { centre });
    let activations = quantized_values(draw, extent(rows, depth, stride), centre, [-128, 127]);
    let bounds = draw.pick(&[[-128, 127], [-128, 127], [-127, 127], [-64, 64], [-128, 0], [0, 9]]);
    let weights = quantized_values(draw, depth * columns, 0, bounds);
    let asymmetric = draw.one_in(3);
    let column_zeros = draw.many(padded, |draw| if asymmetric { draw.i32(-128..128) } else { 0 });
    let row_scales = draw.many(groups, |draw| draw.f32() / 64.0 + 1e-6);
    let column_scales = draw.many(padded, |draw| draw.bell() / 64.0);
    let bias = draw.many(padded, |draw| draw.bell() * draw.pick(&[0.0, 1.0]) + 0.0);
    let (scaled, clamp) = (!draw.one_in(4), clamp(draw));

    let layout = draw.pick(Layout::ALL);
    let (packed, mut column_sums) = pack(&weights, [depth, columns], layout);
    column_sums.iter_mut().zip(&column_zeros).for_each(|(sum, zero)| *sum -= depth as i32 * zero);

    let mut output = draw.guard(&vec![UNTOUCHED; extent(rows, columns, output_stride)]);
    let (activations, row_zeros) = (draw.guard(&activations), draw.guard(&row_zeros));
    let (packed, column_sums, zeros) =
        (draw.guard(&packed), draw.guard(&column_sums), draw.guard(&column_zeros));
    let (row_scales, scales) = (draw.guard(&row_scales), draw.guard(&column_scales));
    let bias = draw.guard(&bias);
    let gemm = Int8Gemm::new(
        Matrix::new(&activations, rows, depth, stride).unwrap(),
        PerRow(&row_zeros),
        Weights {
            layout,
            columns,
            values: &packed,
            lowest: bounds[0],
            highest: bounds[1],
            column_sums: &column_sums,
            zeros: asymmetric.then_some(&zeros),
        },
        scaled.then_some(Scaling {
            row_scales: PerRow(&row_scales),
            column_scales: &scales,
            bias: &bias,
            clamp,
        }),
    );
    let matrix = MatrixMut::new(&mut output, rows, columns, output_stride).unwrap();
    kernels.gemm(&gemm.unwrap(), matrix);

    for (index, &got) in output.iter().enumerate() {
        let (row, column) = (index / output_stride, index % output_stride);
        if column >= columns {
            assert_eq!(got, UNTOUCHED, "wrote between rows");
            continue;
        }
        let term = |k: usize| {
            let input =
                i32::from(activations[row * stride + k]) - i32::from(row_zeros[row % groups]);
            i64::from(input * (i32::from(weights[k * columns + column]) - column_zeros[column]))
        };
        let sum = (0..depth).map(term).sum::<i64>() as i32;
        let value = sum as f32 * (row_scales[row % groups] * scales[column]) + bias[column];
        let want = if scaled { value.max(clamp.low).min(clamp.high).to_bits() } else { sum as u32 };
        assert_eq!(got, want, "{rows}x{depth}x{columns} {layout:?}, row {row}, column {column}");
    }
}
