//! The float product: a row at a time, in strips of columns whose chains stay in registers.

use core::arch::asm;

use qmote_kernels::{COLUMN_BLOCK, FloatGemm, MatrixMut};

/// A row, which is not empty, and the weights of some neighbouring columns.
pub struct Strip<'a> {
    pub left: &'a [f32],
    /// Readable for the strip's width, every `stride` bytes, once for each value of `left`.
    pub weights: *const f32,
    pub stride: usize,
}

/// See [`Kernels::float_gemm`](qmote_kernels::Kernels::float_gemm). `chains` computes a
/// strip; columns left over go one at a time.
#[inline(always)]
pub fn float_gemm<const WIDTH: usize>(
    product: &FloatGemm,
    mut output: MatrixMut<f32>,
    chains: unsafe fn(Strip, &mut [f32; WIDTH]),
) {
    const { assert!(COLUMN_BLOCK.is_multiple_of(WIDTH)) };
    let weights = product.weights();
    let columns = weights.columns.min(output.columns());
    for row in 0..product.left().rows() {
        let left = product.left().row(row);
        let outputs = output.row(row).get_mut(..columns).unwrap_or_default();
        let strip = |column| Strip {
            left,
            weights: weights.values.as_ptr().wrapping_add(weights.position(0, column)),
            stride: weights.row_stride.wrapping_mul(size_of::<f32>()),
        };
        if left.is_empty() {
            outputs.fill(0.0);
        } else {
            let (strips, rest) = outputs.as_chunks_mut();
            // SAFETY: the columns of each strip exist and lie in one panel, and
            // `FloatGemm::new` saw that every weight lies within `values`.
            unsafe {
                for (index, outputs) in strips.iter_mut().enumerate() {
                    chains(strip(index * WIDTH), outputs);
                }
                for (column, output) in (strips.len() * WIDTH..).zip(rest) {
                    *output = one_chain(strip(column));
                }
            }
        }
        let mut bias = product.bias().unwrap_or_default().iter();
        for output in outputs {
            *output = product.clamp().apply(*output + bias.next().unwrap_or(&0.0));
        }
    }
}

/// The chains of eight columns.
///
/// ```text
/// s0-s7  chains      s8-s15  a row of weights      s16  a value of the left side
/// ```
///
/// # Safety
///
/// The strip is as [`Strip`] describes, and eight columns wide.
pub unsafe fn eight_chains(strip: Strip, chains: &mut [f32; 8]) {
    let left = strip.left.as_ptr_range();
    // SAFETY: the loop reads the row and the weights that the caller vouches for.
    unsafe {
        asm!(
            "vmov s0, s1, {zero}, {zero}; vmov s2, s3, {zero}, {zero}",
            "vmov s4, s5, {zero}, {zero}; vmov s6, s7, {zero}, {zero}",
            "2:",
            "vldmia {left}!, {{s16}}",
            "vldmia {weights}, {{s8-s15}}",
            "add {weights}, {stride}",
            "vfma.f32 s0, s16, s8; vfma.f32 s1, s16, s9",
            "vfma.f32 s2, s16, s10; vfma.f32 s3, s16, s11",
            "vfma.f32 s4, s16, s12; vfma.f32 s5, s16, s13",
            "vfma.f32 s6, s16, s14; vfma.f32 s7, s16, s15",
            "cmp {left}, {end}",
            "bne 2b",
            "vstmia {chains}, {{s0-s7}}",
            left = inout(reg) left.start => _,
            end = in(reg) left.end,
            weights = inout(reg) strip.weights => _,
            stride = in(reg) strip.stride,
            chains = in(reg) chains.as_mut_ptr(),
            zero = in(reg) 0,
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("s16") _,
            out("d4") _, out("d5") _, out("d6") _, out("d7") _,
            options(nostack),
        );
    }
}

/// The chain of one column, in s0.
///
/// # Safety
///
/// The strip is as [`Strip`] describes.
unsafe fn one_chain(strip: Strip) -> f32 {
    let (left, mut chain) = (strip.left.as_ptr_range(), 0.0);
    // SAFETY: the loop reads the row and the weights that the caller vouches for.
    unsafe {
        asm!(
            "vmov s0, {chain}",
            "2:",
            "vldmia {left}!, {{s1}}",
            "vldr s2, [{weights}]",
            "add {weights}, {stride}",
            "vfma.f32 s0, s1, s2",
            "cmp {left}, {end}",
            "bne 2b",
            "vmov {chain}, s0",
            left = inout(reg) left.start => _,
            end = in(reg) left.end,
            weights = inout(reg) strip.weights => _,
            stride = in(reg) strip.stride,
            chain = inout(reg) chain,
            out("s0") _, out("s1") _, out("s2") _,
            options(nostack, readonly),
        );
    }
    chain
}
