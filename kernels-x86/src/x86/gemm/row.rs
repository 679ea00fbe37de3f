//! The microkernel for one row, which reads each weight once and so packs nothing.
//!
//! Registers: 2 × 4 accumulators, for the even groups and the odd ones, and a broadcast group of
//! the row.

use qmote_kernels::driver::{Accumulators, Block, Microkernel, Panels, Rows, Strip, Tile};
use qmote_kernels::vector::Vector;

use super::byte_dot::{ByteDot, Ints};
use super::*;

/// Two groups of the row.
type Pair = [i8; 2 * GROUP_DEPTH];

#[derive(Clone, Copy)]
pub struct Row<'a, D> {
    dot: D,
    gemm: &'a Int8Gemm<'a>,
}

#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pairs: &'a [Pair],
    /// The values that fill no pair, padded with zeros.
    last: Option<Pair>,
    shortfall: i32,
}

impl<'a, D: ByteDot> Int8Kernel<'a, D::Simd> for Row<'a, D> {
    type Token = D;
    const DYNAMIC: bool = true;
    const STATIC: bool = true;

    #[inline(always)]
    fn new(dot: D, gemm: &'a Int8Gemm<'a>, lhs: Lhs) -> Option<Self> {
        (lhs == Lhs::Rows(1)).then_some(Self { dot, gemm })
    }

    #[inline(always)]
    fn centre(self, _: i8) -> i32 {
        D::CENTRE
    }
}

impl<'a, D: ByteDot> Microkernel for Row<'a, D> {
    type Input = i8;
    type Scratch = ();
    type Packed = Packed<'a>;
    type Seed = Ints<D>;
    type Vector = Ints<D>;

    const HEIGHTS: &'static [usize] = &[1];
    const WIDTHS: &'static [usize] = &[4, 2, 1];
    const LANES: usize = <D::Simd>::LANES;
    const ONE_TILE: bool = true;

    #[inline(always)]
    fn panels(self) -> Panels {
        Panels::int8(self.gemm.weights(), LAYOUT, self.gemm.lhs().columns())
    }

    #[inline(always)]
    fn enter_block<R>(self, body: impl FnOnce() -> R) -> R {
        self.dot.enter(body)
    }

    #[inline(always)]
    unsafe fn pack(self, rows: Rows<i8>, _: Block, _: *mut ()) -> (Packed<'a>, usize) {
        // SAFETY: a block has a row, and what is packed is used only while it is computed.
        let values = unsafe { rows.row(0) };
        let (pairs, rest) = values.as_chunks();
        let last = (!rest.is_empty())
            .then(|| core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        (Packed { pairs, last, shortfall: D::shortfall(values) }, 1)
    }

    #[inline(always)]
    unsafe fn tile<const MR: usize, const NV: usize>(
        self,
        Tile { packed, mut weights, .. }: Tile<Packed>,
        seeds: [Ints<D>; NV],
        accumulators: &mut Accumulators<Ints<D>, MR, NV>,
    ) {
        let simd = self.dot.simd();
        let mut acc = [[simd.splat_int(packed.shortfall); NV], seeds];
        // SAFETY: each vector lies in a panel, whose depth the layout pads to a whole pair.
        unsafe {
            for pair in packed.pairs {
                add_pair(self.dot, &mut acc, pair, weights);
                weights.start = advanced(weights.start, 2 * GROUP_BYTES);
            }
            if let Some(pair) = &packed.last {
                add_pair(self.dot, &mut acc, pair, weights);
            }
        }
        let [mut even, odd] = acc;
        for (even, odd) in even.iter_mut().zip(odd) {
            *even = simd.add_ints(*even, odd);
        }
        accumulators[0].write(even);
    }
}

/// # Safety
///
/// Each vector of the strip has a pair of groups.
#[inline(always)]
unsafe fn add_pair<D: ByteDot, const NV: usize>(
    dot: D,
    acc: &mut [[Ints<D>; NV]; 2],
    pair: &Pair,
    weights: Strip,
) {
    for (half, acc) in acc.iter_mut().enumerate() {
        // SAFETY: a pair has two groups.
        let group = unsafe { pair.as_ptr().cast::<i32>().add(half).read_unaligned() };
        let values = dot.centred(dot.simd().splat_int(group));
        for (vector, sum) in acc.iter_mut().enumerate() {
            let start = weights.column(vector * <D::Simd>::LANES);
            // SAFETY: this vector has both groups, and lies within each.
            let weights =
                unsafe { start.add(half * GROUP_BYTES).cast::<Ints<D>>().read_unaligned() };
            *sum = dot.dot(*sum, values, weights);
        }
    }
}
