//! NEON as an [`Isa`]: one register, or two side by side.

use core::arch::aarch64::*;

use bytemuck::cast;
use qmote_kernels::lanes::Isa;
use qmote_kernels::vector::{Apart, Both, Vector, Zip};

/// Four lanes in one register.
#[derive(Clone, Copy)]
pub struct Quad;

/// Eight lanes in two registers. A polynomial is one long chain, and a second one fills the gaps
/// that it leaves on an in-order core.
pub type TwoQuads = Both<Quad>;

type Floats = float32x4_t;

/// Implements each operation for [`Quad`] as given.
macro_rules! operations {
    ($($name:ident($($vector:ident: $kind:ident),* $(; $scalar:ident: $type:ty)?) -> $result:ident = $body:expr;)*) => {
        impl Isa for Quad {
            type Floats = Floats;
            type Mask = uint32x4_t;

            $(#[inline(always)]
            fn $name(self, $($vector: Self::$kind,)* $($scalar: $type)?) -> Self::$result {
                // SAFETY: this module is compiled only for targets that have NEON.
                unsafe { $body }
            })*
        }
    };
}

operations! {
    splat(; value: f32) -> Floats = vdupq_n_f32(value);
    add(a: Floats, b: Floats) -> Floats = vaddq_f32(a, b);
    sub(a: Floats, b: Floats) -> Floats = vsubq_f32(a, b);
    mul(a: Floats, b: Floats) -> Floats = vmulq_f32(a, b);
    div(a: Floats, b: Floats) -> Floats = vdivq_f32(a, b);
    sqrt(a: Floats) -> Floats = vsqrtq_f32(a);
    less(a: Floats, b: Floats) -> Mask = vcltq_f32(a, b);
    equal(a: Floats, b: Floats) -> Mask = vceqq_f32(a, b);
    select(mask: Mask, set: Floats, clear: Floats) -> Floats = vbslq_f32(mask, set, clear);
    and(a: Floats, b: Floats) -> Floats = cast(vandq_u32(cast(a), cast(b)));
    or(a: Floats, b: Floats) -> Floats = cast(vorrq_u32(cast(a), cast(b)));
    xor(a: Floats, b: Floats) -> Floats = cast(veorq_u32(cast(a), cast(b)));
    add_bits(a: Floats, b: Floats) -> Floats = cast(vaddq_u32(cast(a), cast(b)));
    shift_left(a: Floats; by: u32) -> Floats = cast(vshlq_s32(cast(a), vdupq_n_s32(by as i32)));
    shift_right(a: Floats; by: u32) -> Floats = cast(vshlq_s32(cast(a), vdupq_n_s32(-(by as i32))));
    integer_to_float(a: Floats) -> Floats = vcvtq_f32_s32(cast(a));
    at_least(a: Floats, bound: Floats) -> Floats = vmaxq_f32(a, bound);
    at_most(a: Floats, bound: Floats) -> Floats = vminq_f32(a, bound);
    minimum(a: Floats, b: Floats) -> Floats = vminq_f32(a, b);
    maximum(a: Floats, b: Floats) -> Floats = vmaxq_f32(a, b);
    round(a: Floats) -> Floats = vrndnq_f32(a);
    floor(a: Floats) -> Floats = vrndmq_f32(a);
}

impl Vector for Quad {
    const LANES: usize = 4;
    const STEPS: usize = 4;

    #[inline(always)]
    unsafe fn load_many<const N: usize>(self, values: *const f32) -> [Floats; N] {
        // SAFETY: each arm reads `N` vectors. One instruction for all can also move its pointer.
        unsafe {
            match N {
                2 => core::mem::transmute_copy(&vld1q_f32_x2(values)),
                4 => core::mem::transmute_copy(&vld1q_f32_x4(values)),
                _ => values.cast::<[Floats; N]>().read_unaligned(),
            }
        }
    }

    #[inline(always)]
    fn splat_lane(self, values: Floats, step: usize) -> Floats {
        self.splat(cast::<_, [f32; 4]>(values)[step])
    }

    #[inline(always)]
    fn load(self, values: &[f32], fill: f32) -> Floats {
        if values.len() >= 4 {
            // SAFETY: the target has NEON, and the slice four values.
            return unsafe { vld1q_f32(values.as_ptr()) };
        }
        let lane = |index| values.get(index).copied().unwrap_or(fill);
        cast([lane(0), lane(1), lane(2), fill])
    }

    #[inline(always)]
    fn store(self, floats: Floats, values: &mut [f32]) {
        // SAFETY: the target has NEON, and each arm stores no more lanes than the slice has.
        unsafe {
            match (values.as_mut_ptr(), values.len()) {
                (to, 4..) => vst1q_f32(to, floats),
                (to, 1) => vst1q_lane_f32::<0>(to, floats),
                (to, length @ (2 | 3)) => {
                    vst1_f32(to, vget_low_f32(floats));
                    if length == 3 {
                        vst1q_lane_f32::<2>(to.add(2), floats);
                    }
                }
                (_, 0) => {}
            }
        }
    }

    #[inline(always)]
    fn mul_add(self, a: Floats, b: Floats, c: Floats) -> Floats {
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe { vfmaq_f32(c, a, b) }
    }

    #[inline(always)]
    fn lanes_from(self, floats: Floats, distance: usize) -> Floats {
        let [a, b, c, d]: [f32; 4] = cast(floats);
        cast(if distance == 2 { [c, d, a, b] } else { [b, c, d, a] })
    }

    #[inline(always)]
    fn first_lane(self, floats: Floats) -> f32 {
        cast::<_, [f32; 4]>(floats)[0]
    }
}

impl Apart for Quad {
    #[inline(never)]
    fn apart(self, body: impl FnOnce()) {
        body()
    }
}

impl Zip for Quad {
    #[inline(always)]
    fn zip(self, a: [u8; 16], b: [u8; 16], size: usize) -> [[u8; 16]; 2] {
        // SAFETY: this module is compiled only for targets that have NEON.
        unsafe {
            match size {
                1 => cast([vzip1q_u8(cast(a), cast(b)), vzip2q_u8(cast(a), cast(b))]),
                _ => cast([vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]),
            }
        }
    }
}
