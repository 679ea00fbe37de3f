//! The steps of the GEMM with 4-bit weights. Weights from 0 to 15 are signed bytes as they are.
//!
//! Registers: two for each row and vector of a tile, four of weights for each vector, and the values.

use core::arch::aarch64::*;

use bytemuck::cast;
use qmote_kernels::MatrixMut;
use qmote_kernels::blocks::{BlockGemm, GROUP_BYTES};
use qmote_kernels::driver::Strip;
use qmote_kernels::vector::{self, NibbleDot};

use super::Neon;
use super::isa::Quad;
use super::sdot::Sdot;
use super::smmla::Smmla;

/// See [`Kernels::block_gemm`](qmote_kernels::Kernels::block_gemm). One row takes a whole panel at a
/// time, so that it reads memory in order.
#[inline(never)]
pub fn block_gemm(cpu: Neon, gemm: &BlockGemm, mut output: MatrixMut<f32>) {
    let (rows, output) = (gemm.rows().rows(), &mut output);
    match (rows, Smmla::new(cpu), Sdot::new(cpu)) {
        (1, _, Some(sdot)) => vector::block_gemm::<_, 1, 4, false>(Step(sdot), gemm, output),
        (1, _, None) => vector::block_gemm::<_, 1, 4, false>(Step(Widening), gemm, output),
        (_, Some(smmla), _) => vector::block_gemm::<_, 4, 2, false>(Step(smmla), gemm, output),
        (_, _, Some(sdot)) => vector::block_gemm::<_, 4, 2, false>(Step(sdot), gemm, output),
        (_, _, None) => vector::block_gemm::<_, 4, 2, false>(Step(Widening), gemm, output),
    }
}

/// Both groups of four columns.
type Groups = [uint8x16_t; 2];

/// A way to add the products of a step.
trait Products: Copy {
    /// Whether an accumulator holds two columns of two rows.
    const IN_SQUARES: bool = false;

    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    /// # Safety
    ///
    /// Each row has sixteen values.
    unsafe fn add<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[int32x4_t; NV]; MR],
        rows: [*const u8; MR],
        weights: [Groups; NV],
    );
}

/// The weights for each word of a row's values.
#[inline(always)]
fn unpacked<const NV: usize>(weights: [Groups; NV]) -> [[int8x16_t; 4]; NV] {
    // SAFETY: this module is compiled only for targets that have NEON.
    weights.map(|[first, second]| unsafe {
        let mask = vdupq_n_u8(15);
        cast([
            vandq_u8(first, mask),
            vshrq_n_u8::<4>(first),
            vandq_u8(second, mask),
            vshrq_n_u8::<4>(second),
        ])
    })
}

/// `smlal` into 16 bits for a whole step, and then two pairwise additions.
#[derive(Clone, Copy)]
struct Widening;

impl Products for Widening {
    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn add<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[int32x4_t; NV]; MR],
        rows: [*const u8; MR],
        weights: [Groups; NV],
    ) {
        let weights = unpacked(weights);
        for (acc, row) in acc.iter_mut().zip(rows) {
            // SAFETY: the target has NEON, and the row four words.
            unsafe {
                let int32x4x4_t(a, b, c, d) = vld4q_dup_s32(row.cast());
                let values: [int8x16_t; 4] = cast([a, b, c, d]);
                for (acc, weights) in acc.iter_mut().zip(weights) {
                    let (mut low, mut high) = (vdupq_n_s16(0), vdupq_n_s16(0));
                    for (weights, values) in weights.into_iter().zip(values) {
                        low = vmlal_s8(low, vget_low_s8(weights), vget_low_s8(values));
                        high = vmlal_high_s8(high, weights, values);
                    }
                    *acc = vpadalq_s16(*acc, vpaddq_s16(low, high));
                }
            }
        }
    }
}

impl Products for Sdot {
    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        Sdot::enter(self, body)
    }

    #[inline(always)]
    unsafe fn add<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[int32x4_t; NV]; MR],
        rows: [*const u8; MR],
        weights: [Groups; NV],
    ) {
        // SAFETY: the target has NEON, and each row sixteen values.
        let (weights, rows) = (unpacked(weights), rows.map(|row| unsafe { vld1q_s8(row.cast()) }));
        // Word by word, so that an in-order core never waits for an accumulator.
        macro_rules! words {
            ($($word:literal)*) => {$(
                for (acc, values) in acc.iter_mut().zip(rows) {
                    for (acc, weights) in acc.iter_mut().zip(weights) {
                        *acc = self.by_lane::<$word>(*acc, weights[$word], values);
                    }
                }
            )*};
        }
        words!(0 1 2 3);
    }
}

/// One `smmla` is eight deep. Here those are words 0 and 2 of a step, or words 1 and 3, since then
/// weights can be zipped before they are unpacked.
impl Products for Smmla {
    const IN_SQUARES: bool = true;

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        Smmla::enter(self, body)
    }

    #[inline(always)]
    unsafe fn add<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[int32x4_t; NV]; MR],
        rows: [*const u8; MR],
        weights: [Groups; NV],
    ) {
        // SAFETY: the target has NEON, and each row four words.
        unsafe {
            let weights = unpacked(weights.map(|groups| {
                let [first, second]: [int32x4_t; 2] = cast(groups);
                cast([vzip1q_s32(first, second), vzip2q_s32(first, second)])
            }));
            for ([left, right], rows) in acc.as_chunks_mut().0.iter_mut().zip(rows.as_chunks().0) {
                let [upper, lower] = rows.map(|row: *const u8| vld1q_s32(row.cast()));
                let (even, odd) = (vuzp1q_s32(upper, lower), vuzp2q_s32(upper, lower));
                for ((left, right), [a, b, c, d]) in left.iter_mut().zip(right).zip(weights) {
                    *left = self.multiply(self.multiply(*left, even, a), odd, b);
                    *right = self.multiply(self.multiply(*right, even, c), odd, d);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Step<P>(P);

impl<P: Products> NibbleDot for Step<P> {
    type Isa = Quad;

    #[inline(always)]
    fn isa(self) -> Quad {
        Quad
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.enter(body)
    }

    #[inline(always)]
    unsafe fn bytes(self, from: *const u8) -> float32x4_t {
        // SAFETY: the target has NEON, and there is a byte for each lane.
        unsafe {
            let bytes = cast([from.cast::<u32>().read_unaligned(); 2]);
            cast(vmovl_u16(vget_low_u16(vmovl_u8(bytes))))
        }
    }

    #[inline(always)]
    unsafe fn upper_halves(self, from: *const u8) -> float32x4_t {
        // SAFETY: the target has NEON, and there is a half for each lane.
        unsafe { cast(vshll_n_u16::<16>(from.cast::<uint16x4_t>().read_unaligned())) }
    }

    #[inline(always)]
    fn times(self, integers: float32x4_t, factor: i32) -> float32x4_t {
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe { cast(vmulq_n_s32(cast(integers), factor)) }
    }

    #[inline(always)]
    fn rearrange<const MR: usize, const NV: usize>(self, acc: &mut [[float32x4_t; NV]; MR]) {
        for [upper, lower] in acc.as_chunks_mut().0.iter_mut().filter(|_| P::IN_SQUARES) {
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let [a, b]: [int64x2_t; 2] = cast([*upper, *lower]);
                // SAFETY: this module is compiled only for targets that have NEON.
                [*upper, *lower] = unsafe { cast([vzip1q_s64(a, b), vzip2q_s64(a, b)]) };
            }
        }
    }

    #[inline(always)]
    unsafe fn step<const MR: usize, const NV: usize>(
        self,
        acc: &mut [[float32x4_t; NV]; MR],
        rows: [*const u8; MR],
        strip: Strip,
    ) {
        // SAFETY: the strip lies in one panel and has two groups, and each row has sixteen values.
        unsafe {
            let weights = core::array::from_fn(|vector| {
                [0, GROUP_BYTES].map(|group| vld1q_u8(strip.start.add(group + 16 * vector)))
            });
            let mut integers = acc.map(|row| row.map(cast));
            self.0.add(&mut integers, rows, weights);
            *acc = integers.map(|row| row.map(cast));
        }
    }
}
