//! The arithmetic of the 16-bit FFT, with a complex value in one register.

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};

use super::instruction;
use crate::fft::{Fft, Sample};

/// See [`Kernels::fft_i16`](crate::Kernels::fft_i16).
#[inline(always)]
pub fn fft(&Fft { twiddles, real, is_inverse }: &Fft<i16>, [values, spare]: [&mut [[i16; 2]]; 2]) {
    Fft::<Half> { twiddles, real, is_inverse }.run([cast_slice_mut(values), cast_slice_mut(spare)])
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Half(i16);

#[inline(always)]
fn word(value: impl Pod) -> u32 {
    cast(value)
}

macro_rules! as_for_integers {
    ($($name:ident)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self(self.0.$name(other.0))
        }
    )*};
}

impl Sample for Half {
    type Scalar = i16;

    as_for_integers!(plus minus half_sum half_difference);

    #[inline(always)]
    fn fours(twiddles: &[[i16; 2]], count: usize, from: &[[Self; 2]], to: &mut [[Self; 2]]) {
        super::radix_4::stage(twiddles, count, bytemuck::cast_slice(from), cast_slice_mut(to))
    }

    #[inline(always)]
    fn times(self, factor: i16) -> Self {
        Self(self.0.times(factor))
    }

    #[inline(always)]
    fn rotated(value: [Self; 2], twiddle: [i16; 2]) -> [Self; 2] {
        let re = instruction!("smlsd {}, {}, {}, {}", word(value), word(twiddle), 1 << 14);
        let im = instruction!("smladx {}, {}, {}, {}", word(value), word(twiddle), 1 << 14);
        cast(instruction!("pkhtb {}, {}, {}, asr #15", im << 1, re))
    }

    /// With the factor doubled, each result is the top half of its product.
    #[inline(always)]
    fn shrunk(value: [Self; 2], radix: usize) -> [Self; 2] {
        if radix < 2 {
            return cast(i16::shrunk(cast(value), radix));
        }
        let factor = 2 * (i16::MAX as usize / radix);
        let re = instruction!("smlabb {}, {}, {}, {}", word(value), factor, 1 << 15);
        let im = instruction!("smlatb {}, {}, {}, {}", word(value), factor, 1 << 15);
        cast(instruction!("pkhtb {}, {}, {}, asr #16", im, re))
    }

    #[inline(always)]
    fn sum(x: [Self; 2], y: [Self; 2]) -> [Self; 2] {
        cast(instruction!("sadd16 {}, {}, {}", word(x), word(y)))
    }

    #[inline(always)]
    fn difference(x: [Self; 2], y: [Self; 2]) -> [Self; 2] {
        cast(instruction!("ssub16 {}, {}, {}", word(x), word(y)))
    }

    #[inline(always)]
    fn plus_and_minus_i(x: [Self; 2], y: [Self; 2]) -> [[Self; 2]; 2] {
        let plus = instruction!("sasx {}, {}, {}", word(x), word(y));
        [cast(plus), cast(instruction!("ssax {}, {}, {}", word(x), word(y)))]
    }

    #[inline(always)]
    fn halves(x: [Self; 2], y: [Self; 2]) -> [[Self; 2]; 2] {
        let sum = instruction!("shadd16 {}, {}, {}", word(x), word(y));
        let re = instruction!("shsub16 {}, {}, {}", word(x), word(y));
        let im = instruction!("shsub16 {}, {}, {}", word(y), word(x));
        [cast(sum), cast(instruction!("pkhbt {}, {}, {}", re, im))]
    }
}
