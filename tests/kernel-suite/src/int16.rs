//! The checks of kernels on 16-bit values.

use alloc::vec;
use alloc::vec::Vec;

use qmote_kernels::int16::{Merge16, Merged16, Q16Gemm, Q16Operation, Q16Pair, Requantization16};
use qmote_kernels::quantized::Multiplier;
use qmote_kernels::{COLUMN_BLOCK, Kernels, Layout, Taps, Weights, WindowRun};

use crate::quantized::{fraction, multiply};
use crate::{Draw, Guarded};

pub(crate) fn values(draw: &mut Draw, count: usize) -> Guarded<i16> {
    let values = draw.many(count, |draw| match draw.u8(..8) {
        0 => draw.pick(&[i16::MIN, i16::MAX, 0, -1]),
        1 => draw.i16(-300..300),
        _ => draw.i16(..),
    });
    draw.guard(&values)
}

fn clamp(draw: &mut Draw) -> [i16; 2] {
    [draw.pick(&[i16::MIN, i16::MIN, 0, -999]), draw.pick(&[i16::MAX, i16::MAX, 6000])]
}

/// Checks [`Kernels::q16_gemm`], and with it splitting and requantizing, in every layout.
pub fn gemms_of_16_bits_round_once(kernels: impl Kernels, draw: &mut Draw) {
    let [rows, depth, columns] = draw.gemm_shape().map(|size| size.clamp(1, 500));
    let (layout, lhs) = (draw.pick(Layout::ALL), values(draw, rows * depth));
    let plain = draw.many(depth * columns, |draw| draw.i8(..));
    let mut packed = vec![0; layout.bytes(depth, columns).unwrap()];
    let mut sums = vec![0; columns.next_multiple_of(COLUMN_BLOCK)];
    for (at, &weight) in plain.iter().enumerate() {
        packed[layout.position(depth, at / columns, at % columns)] = weight;
        sums[at % columns] += i32::from(weight);
    }
    let bias = draw.many(columns, |draw| draw.i32(-1 << 22..1 << 22));
    let fractions = draw.many(columns, |draw| fraction(draw) & !0xffff);
    let shifts = draw.many(columns, |draw| if draw.one_in(9) { draw.i8(-31..-1) } else { -9 });
    let [sums, bias, fractions] = [sums, bias, fractions].map(|words| draw.guard(&words));
    let (packed, shifts, clamp) = (draw.guard(&packed), draw.guard(&shifts), clamp(draw));
    let (values, column_sums, lowest, highest) = (&packed[..], &sums[..], i8::MIN, i8::MAX);
    let weights = Weights { layout, columns, values, lowest, highest, column_sums, zeros: None };
    let by = Requantization16::new(columns, [&bias, &fractions], &shifts, clamp).unwrap();
    let words = Q16Gemm::row_words(depth, columns) * draw.pick(&[1, 3, 3, 30]);
    let (mut workspace, mut output) =
        (draw.guard(&vec![0x5555; words]), draw.guard(&vec![0; rows * columns]));
    kernels.q16_gemm(&Q16Gemm::new(depth, weights, by).unwrap(), &lhs, &mut workspace, &mut output);

    for (at, &got) in output.iter().enumerate() {
        let (row, column) = (at / columns, at % columns);
        let term =
            |k: usize| i32::from(lhs[row * depth + k]) * i32::from(plain[k * columns + column]);
        let sum = (0..depth).map(term).fold(bias[column], i32::wrapping_add);
        let divisor = 1_i64 << (31 - shifts[column]);
        let want =
            (i64::from(sum) * i64::from(fractions[column]) + divisor / 2).div_euclid(divisor);
        let want = want.clamp(clamp[0].into(), clamp[1].into());
        assert_eq!(i64::from(got), want, "{layout:?}, {rows}×{depth}×{columns} at {row}, {column}");
    }
}

/// Checks [`Kernels::merge_i16`].
pub fn windows_of_16_bits_merge_their_taps(kernels: impl Kernels, draw: &mut Draw) {
    let [pixels, channels] = [draw.usize(1..6), draw.size(40).max(1)];
    let ([height, width], pixel_stride) =
        ([draw.size(3), draw.size(4)], channels * draw.usize(1..3));
    let (line, weight_line) = (pixels * pixel_stride + width * channels, (width + 1) * channels);
    let [lines, taps] = [height, width].map(|count| count.saturating_sub(1));
    let input = values(draw, (pixels - 1) * pixel_stride + lines * line + (taps + 1) * channels);
    let weights = draw.many(lines * weight_line + (taps + 1) * channels, |draw| draw.i8(..));
    let (weights, mut acc) = (draw.guard(&weights), draw.guard(&vec![7; pixels * channels]));
    let taps = [
        Taps { count: height, input_stride: line, weight_stride: weight_line },
        Taps { count: width, input_stride: channels, weight_stride: channels },
    ];
    let merge = draw.pick(&[Merge16::Max, Merge16::Sum, Merge16::Weighted(&weights)]);
    let windows = WindowRun { pixels, pixel_stride, channels, taps };
    kernels.merge_i16(&Merged16 { windows, input: &input, merge }, &mut acc);

    for (at, &got) in acc.iter().enumerate() {
        let (start, channel) = (at / channels * pixel_stride, at % channels);
        let places = (0..height * width).map(|tap| (tap / width, tap % width * channels + channel));
        let terms =
            places.map(|(y, x)| (input[start + y * line + x], weights[y * weight_line + x]));
        let terms = terms.map(|(value, weight)| (i32::from(value), i32::from(weight)));
        let want = match merge {
            Merge16::Max => terms.map(|it| it.0).max().unwrap_or(-32768),
            Merge16::Sum => terms.map(|it| it.0).sum(),
            Merge16::Weighted(_) => terms.map(|it| it.0 * it.1).sum(),
        };
        assert_eq!(got, want, "{windows:?} at {at}");
    }
}

/// Checks [`Kernels::q16_binary`], with the multipliers that each operation has, and
/// [`Kernels::dot_i16`].
pub fn pairs_of_16_bits_follow_their_formulas(kernels: impl Kernels, draw: &mut Draw) {
    use Q16Operation::*;
    let operation = draw.pick(&[Add, Add, Sub, SquaredDifference, Mul, PRelu, PRelu, Min, Max]);
    let any = |draw: &mut Draw, usual: i8| match draw.u8(..8) {
        0 => Multiplier::default(),
        1 | 2 => Multiplier::new(fraction(draw), draw.i8(-31..18)),
        _ => Multiplier::new(fraction(draw), usual + draw.i8(-2..2)),
    };
    let [first, second] = [0; 2].map(|_| {
        let left = if operation == SquaredDifference { 0 } else { 15 };
        match operation {
            Mul | PRelu => any(draw, 0),
            _ if draw.bool() => Multiplier { fraction: 1 << 30, left, right: 0 },
            _ => Multiplier { fraction: fraction(draw), left, right: draw.u16(1..9) },
        }
    });
    let (result, clamp, length) = (any(draw, -14), clamp(draw), draw.size(100));
    let [left, right] = [0; 2].map(|_| values(draw, length));
    let (pair, mut results) =
        (Q16Pair { multipliers: [first, second, result], clamp }, draw.guard(&left));
    kernels.q16_binary(operation, &pair, &mut results, &right);

    let saturated = |x: i64, by: Multiplier| match i32::try_from(x << by.left) {
        Ok(_) => multiply(x as i32, by),
        Err(_) => x.signum() << 20,
    };
    let pairs = Vec::from_iter(left.iter().zip(right.iter()).map(|(&a, &b)| [a, b].map(i64::from)));
    for (&[a, b], &got) in pairs.iter().zip(results.iter()) {
        let scaled = || [multiply(a as i32, first), multiply(b as i32, second)];
        let want = match operation {
            Add => saturated(scaled()[0] + scaled()[1], result),
            Sub => saturated(scaled()[0] - scaled()[1], result),
            SquaredDifference => saturated((scaled()[0] - scaled()[1]).pow(2), result),
            PRelu if a >= 0 => saturated(a, first),
            Mul | PRelu => saturated(a * b, result),
            Min => a.min(b),
            Max => a.max(b),
        };
        let want = want.clamp(clamp[0].into(), clamp[1].into());
        assert_eq!(i64::from(got), want, "{operation:?} of {a} and {b}, {pair:?}");
    }
    assert_eq!(kernels.dot_i16(&left, &right), pairs.iter().map(|[a, b]| a * b).sum());
}
