//! The integer arithmetic of statically quantized layers, sixteen lanes in four registers.

use core::arch::aarch64::*;

use bytemuck::cast;
use qmote_kernels::quantized::OutputStage;
use qmote_kernels::vector::{Integers, Maxima, Terms};

#[derive(Clone, Copy)]
pub struct Sixteen;

pub type Ints = [int32x4_t; 4];
type Small = [int16x8_t; 2];

#[derive(Clone, Copy)]
pub struct Scales {
    fractions: Ints,
    left: Ints,
    /// The shifts to the right, negated.
    right: Ints,
    /// The shifts that leave a number of half steps in the upper 16 bits.
    to_halves: Ints,
    /// Whether any lane shifts left, any shifts right, and all do.
    has_left: bool,
    has_right: bool,
    all_right: bool,
}

/// Implements methods that are one expression of intrinsics.
macro_rules! intrinsics {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: $type),*) -> $result {
            // SAFETY: this module is built only where NEON is part of the target, and none of
            // these touches memory.
            unsafe { $body }
        }
    )*};
}

/// `$body` for each of the four registers.
macro_rules! four {
    ($at:ident => $body:expr) => {
        four!($at in [0 1 2 3] => $body)
    };
    ($at:ident in [$($index:literal)*] => $body:expr) => {
        [$({
            let $at: usize = $index;
            $body
        }),*]
    };
}

pub(super) use {four, intrinsics};

impl Integers for Sixteen {
    type Bytes = int8x16_t;
    type Ints = Ints;
    type Small = Small;
    type Scales = Scales;

    intrinsics! {
        same(value: i32) -> Ints = [vdupq_n_s32(value); 4];
        centred(inputs: int8x16_t, zero: i8) -> Small =
            [vsubl_s8(vget_low_s8(inputs), vdup_n_s8(zero)), vsubl_high_s8(inputs, vdupq_n_s8(zero))];
        widened(x: Small) -> Ints =
            [vmovl_s16(vget_low_s16(x[0])), vmovl_high_s16(x[0]), vmovl_s16(vget_low_s16(x[1])), vmovl_high_s16(x[1])];
        product(a: Small, b: Small) -> Ints = [
            vmull_s16(vget_low_s16(a[0]), vget_low_s16(b[0])),
            vmull_high_s16(a[0], b[0]),
            vmull_s16(vget_low_s16(a[1]), vget_low_s16(b[1])),
            vmull_high_s16(a[1], b[1]),
        ];
        plus(a: Ints, b: Ints) -> Ints = four!(at => vaddq_s32(a[at], b[at]));
        minus(a: Ints, b: Ints) -> Ints = four!(at => vsubq_s32(a[at], b[at]));
        times(a: Ints, b: Ints) -> Ints = four!(at => vmulq_s32(a[at], b[at]));
        larger(a: Ints, b: Ints) -> Ints = four!(at => vmaxq_s32(a[at], b[at]));
        smaller(a: Ints, b: Ints) -> Ints = four!(at => vminq_s32(a[at], b[at]));
        if_below(x: int8x16_t, bound: i8, choices: [int8x16_t; 2]) -> int8x16_t =
            vbslq_s8(vcltq_s8(x, vdupq_n_s8(bound)), choices[0], choices[1]);
        scales(parts: [Ints; 3]) -> Scales = {
            let [fractions, left, right] = parts;
            let most = |x: Ints| vmaxvq_s32(vmaxq_s32(vmaxq_s32(x[0], x[1]), vmaxq_s32(x[2], x[3])));
            // A lane of padding has no fraction, and takes any way.
            let unshifted = four!(at => cast(vandq_u32(vceqzq_s32(right[at]), cast(fractions[at]))));
            Scales {
                fractions,
                left,
                right: four!(at => vnegq_s32(right[at])),
                to_halves: four!(at => vsubq_s32(vdupq_n_s32(17), right[at])),
                has_left: most(left) > 0,
                has_right: most(right) > 0,
                all_right: most(unshifted) == 0,
            }
        };
        scale(x: Ints, scales: &Scales) -> Ints = {
            let x = four!(at => vqrdmulhq_s32(vshlq_s32(x[at], scales.left[at]), scales.fractions[at]));
            match scales.has_right {
                true => four!(at => vrshlq_s32(lowered(x[at], scales.right[at]), scales.right[at])),
                false => x,
            }
        };
    }

    /// Then no lane shifts left, and either all negative products are lowered or none need be.
    #[inline(always)]
    fn has_shortcut(self, scales: &Scales, stage: OutputStage) -> bool {
        !scales.has_left & (scales.all_right | !stage.is_signed())
    }

    /// A saturating shift and `uzp2` leave half steps in 16 bits, which are then rounded up.
    #[inline(always)]
    fn finish<const N: usize>(
        self,
        mut acc: [Ints; N],
        terms: [&Terms<Self>; N],
    ) -> [int8x16_t; N] {
        let (stage, has_shortcut) = (terms[0].stage, terms.iter().all(|terms| terms.has_shortcut));
        let mut outputs = [cast([0_i8; 16]); N];
        // SAFETY: this module is built only where NEON is part of the target.
        unsafe {
            if has_shortcut {
                for (x, Terms { scales, .. }) in acc.iter_mut().zip(terms) {
                    *x = four!(at => vqrdmulhq_s32(x[at], scales.fractions[at]));
                }
                if stage.is_signed() {
                    for x in &mut acc {
                        *x = four!(at => vsraq_n_s32::<31>(x[at], x[at]));
                    }
                }
            } else {
                for (x, Terms { scales, .. }) in acc.iter_mut().zip(terms) {
                    let products = four!(at => vqrdmulhq_s32(vshlq_s32(x[at], scales.left[at]), scales.fractions[at]));
                    *x = four!(at => lowered(products[at], scales.right[at]));
                }
            }
            for ((outputs, x), Terms { scales, .. }) in outputs.iter_mut().zip(acc).zip(terms) {
                let [a, b, c, d] =
                    four!(at => vreinterpretq_s16_s32(vqshlq_s32(x[at], scales.to_halves[at])));
                let zero = vdupq_n_s16(stage.zero.wrapping_mul(2));
                let [low, high] =
                    [vqaddq_s16(vuzp2q_s16(a, b), zero), vqaddq_s16(vuzp2q_s16(c, d), zero)];
                *outputs = vqrshrn_high_n_s16::<1>(vqrshrn_n_s16::<1>(low), high);
            }
            if stage.clamps() {
                for outputs in &mut outputs {
                    *outputs =
                        vminq_s8(vmaxq_s8(*outputs, vdupq_n_s8(stage.low)), vdupq_n_s8(stage.high));
                }
            }
        }
        outputs
    }
}

impl Maxima for Sixteen {
    type Bytes = int8x16_t;

    intrinsics! {
        larger_bytes(a: int8x16_t, b: int8x16_t) -> int8x16_t = vmaxq_s8(a, b);
        smaller_bytes(a: int8x16_t, b: int8x16_t) -> int8x16_t = vminq_s8(a, b);
    }
}

/// Takes 1 from each negative value that will be shifted. Rounding its halves up then rounds them
/// away from zero.
#[inline(always)]
fn lowered(x: int32x4_t, negated_shifts: int32x4_t) -> int32x4_t {
    // SAFETY: this module is built only where NEON is part of the target.
    unsafe { vsraq_n_s32::<31>(x, vandq_s32(x, negated_shifts)) }
}

/// See [`Kernels::look_up`](qmote_kernels::Kernels::look_up). The table takes sixteen registers.
#[target_feature(enable = "neon")]
pub fn look_up(table: &[u8; 256], bytes: &mut [u8]) {
    let quarters: [[uint8x16_t; 4]; 4] = cast(*table);
    let [a, b, c, d] = quarters.map(|[a, b, c, d]| uint8x16x4_t(a, b, c, d));
    // An index past a quarter gives 0. `tbx` would need no `orr`, but takes longer on Cortex cores.
    let found = |x: uint8x16_t| {
        let part = |quarter, first: u8| vqtbl4q_u8(quarter, veorq_u8(x, vdupq_n_u8(first)));
        vorrq_u8(vorrq_u8(part(a, 0), part(b, 64)), vorrq_u8(part(c, 128), part(d, 192)))
    };
    let (blocks, rest) = bytes.as_chunks_mut::<32>();
    for block in blocks {
        let [low, high] = cast(*block);
        *block = cast([found(low), found(high)]);
    }
    qmote_kernels::portable::look_up(table, rest);
}
