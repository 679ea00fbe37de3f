//! The checks of the GEMM with 4-bit weights, and of its quantizer.

use alloc::vec;
use alloc::vec::Vec;

use qmote_kernels::blocks::{BLOCKS, BlockGemm, BlockWeights};
use qmote_kernels::{Clamp, Kernels, Matrix, MatrixMut};

use crate::{Draw, same};

/// Checks [`Kernels::quantize_blocks`].
pub fn blocks_are_quantized_by_their_largest(kernels: impl Kernels, draw: &mut Draw) {
    let (block, length) = (draw.pick(&BLOCKS), draw.size(200));
    let magnitude = draw.pick(&[1.0, 1.0, 0.0, 1e-33, 1e-20, 1e30]);
    let mut values = draw.many(length, |draw| draw.bell() * magnitude);
    if length > 0 && draw.one_in(4) {
        values[draw.usize(..length)] = draw.pick(&[f32::NAN, f32::NEG_INFINITY, f32::MAX]);
    }
    let (values, words) = (draw.guard(&values), block / 4 + 2);
    let mut row = draw.guard(&vec![7; length.div_ceil(block) * words]);
    kernels.quantize_blocks(&values, block, &mut row);

    for (values, got) in values.chunks(block).zip(row.chunks(words)) {
        let (scale, bytes) = (f32::from_bits(got[words - 2]), bytemuck::cast_slice::<_, i8>(got));
        if !values.iter().all(|value| value.is_finite()) {
            assert!(scale.is_nan());
            continue;
        }
        let top = values.iter().fold(0.0, |top: f32, value| top.max(value.abs()));
        let [step, factor] =
            if top < 1e-30 { [0.0; 2] } else { [top * (1.0 / 127.0), 127.0 / top] };
        let mut want = Vec::from_iter(values.iter().map(|it| libm::rintf(it * factor) as i8));
        want.resize(block, 0);
        assert_eq!((scale, &bytes[..block]), (step, &want[..]));
        assert_eq!(got[words - 1] as i32, -want.iter().map(|&it| i32::from(it)).sum::<i32>());
    }
}

/// Checks [`Kernels::block_gemm`].
pub fn block_gemms_scale_each_block(kernels: impl Kernels, draw: &mut Draw) {
    let ([rows, depth, columns], block) = (draw.gemm_shape(), draw.pick(&BLOCKS));
    let (blocks, is_extreme) = (depth.div_ceil(block).max(1), draw.one_in(4));
    let (words, terms) = (block / 4 + 2, columns.next_multiple_of(16) * blocks);
    let extreme = draw.pick(&[-127_i8, 127]);
    let values =
        draw.many(rows * blocks * block, |draw| if is_extreme { extreme } else { draw.i8(-127..) });
    let row_scales = draw.many(rows * blocks, Draw::bell);
    let mut left = Vec::<u32>::new();
    for (values, scale) in values.chunks(block).zip(&row_scales) {
        left.extend(values.as_chunks().0.iter().map(|&four| bytemuck::cast::<[i8; 4], u32>(four)));
        left.extend([scale.to_bits(), -values.iter().map(|&it| i32::from(it)).sum::<i32>() as u32]);
    }

    let nibbles = draw.many(terms * block / 2, |draw| if is_extreme { 255 } else { draw.u8(..) });
    let has_short_scales = draw.bool();
    let kept = if has_short_scales { 2 } else { 0 };
    let scales =
        draw.many(terms, |draw| f32::from_bits(draw.bell().to_bits() & (!0 << (8 * kept))));
    let stored =
        Vec::from_iter(scales.iter().flat_map(|it| it.to_le_bytes().into_iter().skip(kept)));
    let zeros = draw.bool().then(|| draw.many(terms, |draw| draw.u8(..16)));
    let bias = draw.bool().then(|| draw.many(columns, |draw| draw.bell() + 0.0));
    let clamp = draw.pick(&[Clamp::NONE, Clamp { low: 0.0, high: 60.0 }]);

    let (left, nibbles, stored) = (draw.guard(&left), draw.guard(&nibbles), draw.guard(&stored));
    let (zeros, bias) = (zeros.map(|it| draw.guard(&it)), bias.map(|it| draw.guard(&it)));
    let weights = BlockWeights {
        columns,
        blocks,
        block,
        nibbles: &nibbles,
        scales: &stored,
        has_short_scales,
        zeros: zeros.as_deref(),
    };
    let left = Matrix::new(&left, rows, blocks * words, blocks * words).unwrap();
    let gemm = BlockGemm::new(left, weights, bias.as_deref(), clamp).unwrap();
    let stride = columns + draw.usize(..3);
    let mut output = draw.guard(&vec![-1.0; rows * stride]);
    kernels.block_gemm(&gemm, MatrixMut::new(&mut output, rows, columns, stride).unwrap());

    let result = |row: usize, column: usize| {
        let of_block = |index: usize| {
            let (own, panel_block) = (row * blocks + index, column / 16 * blocks + index);
            let term = panel_block * 16 + column % 16;
            let product = |k: usize| {
                let byte = nibbles[panel_block * block * 8 + k / 8 * 64 + column % 16 * 4 + k % 4];
                let weight = if k % 8 < 4 { byte % 16 } else { byte / 16 };
                let centred = i32::from(weight) - zeros.as_ref().map_or(8, |it| it[term].into());
                centred * i32::from(values[own * block + k])
            };
            (0..block).map(product).sum::<i32>() as f32 * (scales[term] * row_scales[own])
        };
        let sum = (0..blocks).map(of_block).fold(0.0, |sum, term| sum + term);
        (sum + bias.as_ref().map_or(0.0, |it| it[column])).clamp(clamp.low, clamp.high)
    };
    for (at, &got) in output.iter().enumerate() {
        let want = if at % stride < columns { result(at / stride, at % stride) } else { -1.0 };
        assert!(same(got, want), "{got} for {want} at {at} of {rows}×{blocks}×{block}×{columns}");
    }
}
