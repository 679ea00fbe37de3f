//! The cells of the depthwise convolution: two lines of 16-bit values, or with VNNI four of bytes.

use bytemuck::{bytes_of, cast};
use qmote_kernels::driver::depthwise::convolve;
use qmote_kernels::quantized::QDepthwise;
use qmote_kernels::vector::{Cells, Integers, Vectorized};

use super::super::gemm::{ByteDot, Microkernels, Vnni};
use super::super::simd::{Avx2, Avx512, Enter};

/// Puts the values of one channel from several lines into each 32-bit lane.
pub trait Interleave: Integers {
    /// In 16 bits each, less their centres.
    fn pairs(self, lines: [Self::Bytes; 2], centres: Self::Bytes) -> Self::Ints;
    /// As bytes, with these bits inverted.
    fn quads(self, lines: [Self::Bytes; 4], flips: i8) -> Self::Ints;
    /// `vpmaddwd`.
    fn pair_products(self, a: Self::Ints, b: Self::Ints) -> Self::Ints;
}

type Ints<D> = <<D as Microkernels>::Simd as Integers>::Ints;
type Bytes<D> = <<D as Microkernels>::Simd as Integers>::Bytes;

/// An instruction set with depthwise microkernels.
pub trait Depthwise: Microkernels<Simd: Interleave> + Enter {
    /// Adds the products of two pairs to each lane.
    #[inline(always)]
    fn add_pairs(self, acc: Ints<Self>, a: Ints<Self>, b: Ints<Self>) -> Ints<Self> {
        self.simd().plus(acc, self.simd().pair_products(a, b))
    }

    /// Returns `false` and leaves `output` alone if no microkernel takes the layer.
    fn depthwise(self, layer: &QDepthwise, output: &mut [i8]) -> bool {
        convolve(Vectorized(Pairs(self)), layer, output)
    }
}

impl Depthwise for Avx2 {}

impl Depthwise for Avx512 {}

impl<V: Vnni<Simd: Interleave>> Depthwise for V {
    #[inline(always)]
    fn add_pairs(self, acc: Ints<V>, a: Ints<V>, b: Ints<V>) -> Ints<V> {
        let simd = ByteDot::simd(self);
        match self.dot_pairs(cast(acc), cast(a), cast(b)) {
            Some(sums) => cast(sums),
            None => simd.plus(acc, simd.pair_products(a, b)),
        }
    }

    fn depthwise(self, layer: &QDepthwise, output: &mut [i8]) -> bool {
        convolve(Vectorized(Quads(self)), layer, output)
            || convolve(Vectorized(Pairs(self)), layer, output)
    }
}

#[derive(Clone, Copy)]
struct Pairs<D>(D);

impl<D: Depthwise> Cells for Pairs<D> {
    type Isa = D::Simd;
    type Cell = Ints<D>;
    const LINES: usize = 2;

    #[inline(always)]
    fn isa(self) -> D::Simd {
        self.0.simd()
    }

    #[inline(always)]
    fn centre(zero: i8) -> i8 {
        zero
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        self.0.enter(body)
    }

    #[inline(always)]
    fn cell(self, [a, b, ..]: [Bytes<D>; 4], centres: Bytes<D>) -> Ints<D> {
        self.isa().pairs([a, b], centres)
    }

    #[inline(always)]
    fn mul_add(self, acc: Ints<D>, values: Ints<D>, factors: Ints<D>) -> Ints<D> {
        self.0.add_pairs(acc, values, factors)
    }
}

#[derive(Clone, Copy)]
struct Quads<V>(V);

impl<V: Vnni<Simd: Interleave>> Cells for Quads<V> {
    type Isa = <V as ByteDot>::Simd;
    type Cell = Ints<V>;
    const LINES: usize = 4;

    #[inline(always)]
    fn isa(self) -> Self::Isa {
        ByteDot::simd(self.0)
    }

    /// `vpdpbusd` takes unsigned values.
    #[inline(always)]
    fn centre(_: i8) -> i8 {
        i8::MIN
    }

    #[inline(always)]
    fn enter(self, body: impl FnOnce()) {
        self.0.enter(body)
    }

    /// All centres are -128, or all are 0.
    #[inline(always)]
    fn cell(self, lines: [Bytes<V>; 4], centres: Bytes<V>) -> Ints<V> {
        self.isa().quads(lines, bytes_of(&centres)[0] as i8)
    }

    #[inline(always)]
    fn mul_add(self, acc: Ints<V>, values: Ints<V>, factors: Ints<V>) -> Ints<V> {
        cast(self.0.dot(cast(acc), cast(values), cast(factors)))
    }
}
