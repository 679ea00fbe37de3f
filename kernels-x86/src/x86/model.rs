//! Software models of the VNNI sets, made of AVX2 and scalar code. They run all that is generic
//! over those sets, at their tile sizes, on CPUs that have neither VNNI nor AVX-512.

use bytemuck::{Pod, cast, cast_slice, cast_slice_mut};
use qmote_kernel_suite::Draw;
use qmote_kernels::lanes::Isa;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::{Integers, Terms, Vector};

use super::arch::{__m128i, __m256, __m256i, __m512i};
use super::cpu::Cpu;
use super::gemm::{ByteDot, Vnni};
use super::quantized::{Interleave, Shortcut, Table};
use super::simd::{Avx2, Enter, Simd};
use super::{Recipe, Set};

/// Sixteen lanes, as two vectors of AVX2.
#[derive(Clone, Copy)]
struct Wide(Avx2);

/// `vpdpbusd` on the vectors of `S`.
#[derive(Clone, Copy)]
struct Model<S>(S, Avx2);

fn half<T: Pod, H: Pod>(whole: T, index: usize) -> H {
    cast::<T, [H; 2]>(whole)[index]
}

/// Implements methods as those of AVX2, on each half of the vectors before the semicolon.
macro_rules! by_halves {
    ($trait:ident: $($name:ident($($vector:ident: $type:ty),* $(; $($other:ident: $others:ty),*)?) -> $result:ty;)*) => {$(
        fn $name(self $(, $vector: $type)* $($(, $other: $others)*)?) -> $result {
            cast([0, 1].map(|_at| $trait::$name(self.0 $(, half($vector, _at))* $($(, $other)*)?)))
        }
    )*};
}

type Floats = [__m256; 2];
/// It is only data here, with the alignment that the real sets need.
type Ints = __m512i;
type Scales = [<Avx2 as Integers>::Scales; 2];

impl Enter for Wide {
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

super::simd::apart!(Wide);

impl Isa for Wide {
    type Floats = Floats;
    type Mask = Floats;

    by_halves! { Isa:
        splat(; value: f32) -> Floats;
        add(a: Floats, b: Floats) -> Floats;
        sub(a: Floats, b: Floats) -> Floats;
        mul(a: Floats, b: Floats) -> Floats;
        div(a: Floats, b: Floats) -> Floats;
        sqrt(a: Floats) -> Floats;
        less(a: Floats, b: Floats) -> Floats;
        equal(a: Floats, b: Floats) -> Floats;
        select(mask: Floats, set: Floats, clear: Floats) -> Floats;
        and(a: Floats, b: Floats) -> Floats;
        or(a: Floats, b: Floats) -> Floats;
        xor(a: Floats, b: Floats) -> Floats;
        add_bits(a: Floats, b: Floats) -> Floats;
        shift_left(a: Floats; by: u32) -> Floats;
        shift_right(a: Floats; by: u32) -> Floats;
        integer_to_float(a: Floats) -> Floats;
    }
}

impl Vector for Wide {
    const LANES: usize = 16;

    fn load(self, values: &[f32], fill: f32) -> Floats {
        cast(core::array::from_fn::<_, 16, _>(|lane| values.get(lane).copied().unwrap_or(fill)))
    }

    fn store(self, floats: Floats, values: &mut [f32]) {
        values.iter_mut().zip(cast::<_, [f32; 16]>(floats)).for_each(|(to, lane)| *to = lane);
    }

    fn lanes_from(self, floats: Floats, distance: usize) -> Floats {
        self.load(&cast::<_, [f32; 16]>(floats)[distance..], 0.0)
    }

    fn first_lane(self, floats: Floats) -> f32 {
        self.0.first_lane(floats[0])
    }

    by_halves! { Vector: mul_add(a: Floats, b: Floats, c: Floats) -> Floats; }
}

impl Simd for Wide {
    type Ints = Ints;
    type Halves = [__m128i; 2];

    fn any(self, mask: Floats) -> bool {
        self.0.any(mask[0]) || self.0.any(mask[1])
    }

    fn pack_int8(self, steps: [Ints; 4], zero: i8) -> Ints {
        cast(cast::<_, [[__m256i; 4]; 2]>(steps).map(|steps| self.0.pack_int8(steps, zero)))
    }

    by_halves! { Simd:
        splat_int(; value: i32) -> Ints;
        add_ints(a: Ints, b: Ints) -> Ints;
        mul_ints(a: Ints, b: Ints) -> Ints;
        round_to_ints(floats: Floats) -> Ints;
        truncate_to_ints(floats: Floats) -> Ints;
        widen(halves: [__m128i; 2]) -> Floats;
        narrow(floats: Floats) -> [__m128i; 2];
    }
}

impl Integers for Wide {
    type Bytes = [i8; 16];
    type Ints = Ints;
    type Small = Ints;
    type Scales = Scales;

    fn has_shortcut(self, scales: &Scales, stage: OutputStage) -> bool {
        scales.iter().all(|scales| self.0.has_shortcut(scales, stage))
    }

    fn finish<const N: usize>(self, acc: [Ints; N], terms: [&Terms<Self>; N]) -> [[i8; 16]; N] {
        super::quantized::finish(self, acc, terms)
    }

    fn scales(self, parts: [Ints; 3]) -> Scales {
        [0, 1].map(|at| self.0.scales(parts.map(|part| half(part, at))))
    }

    fn scale(self, x: Ints, scales: &Scales) -> Ints {
        cast([0, 1].map(|at| self.0.scale(half(x, at), &scales[at])))
    }

    fn if_below(self, x: [i8; 16], bound: i8, choices: [[i8; 16]; 2]) -> [i8; 16] {
        cast([0, 1].map(|at| self.0.if_below(half(x, at), bound, choices.map(|it| half(it, at)))))
    }

    by_halves! { Integers:
        same(; value: i32) -> Ints;
        centred(inputs: [i8; 16]; zero: i8) -> Ints;
        widened(centred: Ints) -> Ints;
        product(a: Ints, b: Ints) -> Ints;
        plus(a: Ints, b: Ints) -> Ints;
        minus(a: Ints, b: Ints) -> Ints;
        times(a: Ints, b: Ints) -> Ints;
        larger(a: Ints, b: Ints) -> Ints;
        smaller(a: Ints, b: Ints) -> Ints;
    }
}

impl Interleave for Wide {
    fn pairs(self, lines: [[i8; 16]; 2], centres: [i8; 16]) -> Ints {
        cast([0, 1].map(|at| self.0.pairs(lines.map(|line| half(line, at)), half(centres, at))))
    }

    fn quads(self, lines: [[i8; 16]; 4], flips: i8) -> Ints {
        cast([0, 1].map(|at| self.0.quads(lines.map(|line| half(line, at)), flips)))
    }

    by_halves! { Interleave: pair_products(a: Ints, b: Ints) -> Ints; }
}

impl Table for Wide {
    fn look_up(self, table: &[u8; 256], bytes: &mut [u8]) {
        self.0.look_up(table, bytes)
    }
}

impl Shortcut for Wide {
    fn products(self, acc: Ints, scales: &Scales) -> [Ints; 2] {
        let [low, high] = [0, 1].map(|at| self.0.products(half(acc, at), &scales[at]));
        [0, 1].map(|parity| cast([low[parity], high[parity]]))
    }

    fn steps(self, nudged: [Ints; 2], scales: &Scales, zero: i16) -> Ints {
        cast([0, 1].map(|at| self.0.steps(nudged.map(|it| half(it, at)), &scales[at], zero)))
    }

    fn saturate_four(self, steps: [Ints; 4]) -> [[i8; 16]; 4] {
        cast(self.pack_int8(steps, 0))
    }

    by_halves! { Shortcut:
        nudged(products: Ints; is_signed: bool) -> Ints;
        saturate(steps: Ints) -> [i8; 16];
    }
}

impl<S: Simd> Enter for Model<S> {
    #[inline(never)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }
}

impl<S: Simd> ByteDot for Model<S> {
    type Simd = S;
    const CENTRE: i32 = -128;

    fn simd(self) -> S {
        self.0
    }

    fn centred(self, mut values: S::Ints) -> S::Ints {
        bytemuck::bytes_of_mut(&mut values).iter_mut().for_each(|byte| *byte ^= 0x80);
        values
    }

    #[inline(never)]
    fn dot(self, acc: S::Ints, values: S::Ints, weights: S::Ints) -> S::Ints {
        let (mut acc, values, weights) = ([acc], [values], [weights]);
        let groups =
            cast_slice::<_, [u8; 4]>(&values).iter().zip(cast_slice::<_, [i8; 4]>(&weights));
        for (sum, (values, weights)) in cast_slice_mut::<_, i32>(&mut acc).iter_mut().zip(groups) {
            *sum = sum
                .wrapping_add((0..4).map(|k| i32::from(values[k]) * i32::from(weights[k])).sum());
        }
        acc[0]
    }
}

impl<S: Simd> Vnni for Model<S> {}

impl<S: Simd> super::block_gemm::Blocks for Model<S> {}

impl<S: Simd + Shortcut + Interleave + Table> Recipe for Model<S> {
    const NAME: &str = "model";
    type Floats = S;
    type Dynamic = Self;
    type Static = Self;

    fn floats(self) -> S {
        self.0
    }

    fn for_dynamic(self) -> Self {
        self
    }

    fn for_static(self) -> Option<(Self, Avx2)> {
        Some((self, self.1))
    }
}

macro_rules! checks {
    ($model:ident = $simd:expr; $($check:ident)*) => {
        mod $model {
            use super::*;
            $(
                #[test]
                fn $check() {
                    let avx2 = Avx2::new(Cpu::detect()).expect("the models need a CPU with AVX2");
                    for seed in 0..400 {
                        let draw = &mut Draw::new(seed, 1 << 22);
                        qmote_kernel_suite::$check(Set(Model($simd(avx2), avx2)), draw);
                    }
                }
            )*
        }
    };
}

checks! { vnni_256 = core::convert::identity;
    int8_gemms_are_exact
    quantized_gemms_are_exact
    quantized_convolutions_pad_their_windows
}

checks! { vnni_512 = Wide;
    int8_gemms_are_exact
    float_gemms_are_chains_of_fused_multiply_adds
    quantized_gemms_are_exact
    quantized_convolutions_pad_their_windows
    quantized_depthwise_convolutions_skip_the_padding
    quantized_adds_round_each_side
    quantized_pairs_follow_their_formulas
}
