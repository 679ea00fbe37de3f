//! Pooling, eight channels of a pixel at a time.
//!
//! ```text
//! r1  input    r2  output    r3  strips    r4  a line of taps    r5  lines    r6  a tap    r7  taps
//! q0, q1  results    q2, q3  a tap    q8  what they start from    d18  the upper bound
//! ```

use qmote_kernels::{Pooled, WindowRun, portable};

use super::Neon;
use super::routine::{each, routine, splat, times};

const WIDTH: usize = 8;
const MAX: u8 = 0;
const SUM: u8 = 1;
const MAX_I8: u8 = 2;
const SUM_I8: u8 = 3;

/// Strips at equal distances, in the order that they are loaded. Strides are in bytes.
#[repr(C)]
struct Strips {
    /// What a word of the results starts from, and the upper bound of bytes.
    constants: [u32; 2],
    input: *const u8,
    output: *mut u8,
    count: usize,
    /// The count and the stride of the taps, down and across.
    taps: [[usize; 2]; 2],
    /// Of the input and the output.
    strides: [usize; 2],
}

/// Returns `false` if there are too few channels.
fn pool<const KIND: u8, T, R>(
    _: Neon,
    pooled: &Pooled<T>,
    constants: [u32; 2],
    output: &mut [R],
) -> bool {
    let (&WindowRun { pixel_stride, channels, taps, .. }, pixels) =
        (pooled.windows(), pooled.pixels_in(output.len()));
    let Some(last) = channels.checked_sub(WIDTH) else { return false };
    let bytes = |[from, to]: [usize; 2]| {
        [from.wrapping_mul(size_of::<T>()), to.wrapping_mul(size_of::<R>())]
    };
    let mut run = |[from, to]: [usize; 2], count: usize, strides: [usize; 2]| {
        let (input, output) = (
            pooled.input().as_ptr().wrapping_add(from).cast(),
            output.as_mut_ptr().wrapping_add(to).cast(),
        );
        let taps = taps.map(|it| [it.count, it.input_stride.wrapping_mul(size_of::<T>())]);
        // SAFETY: the token proves NEON, `Pooled::new` saw each tap of these strips, and the output
        // has them.
        unsafe {
            merge::<KIND>(&Strips {
                constants,
                input,
                output,
                count,
                taps,
                strides: bytes(strides),
            })
        };
    };
    if pixels < channels / WIDTH {
        (0..pixels).for_each(|pixel| {
            run([pixel * pixel_stride, pixel * channels], channels / WIDTH, [WIDTH; 2])
        });
    } else {
        (0..=last)
            .step_by(WIDTH)
            .for_each(|first| run([first; 2], pixels, [pixel_stride, channels]));
    }
    if last % WIDTH != 0 {
        run([last; 2], pixels, [pixel_stride, channels]);
    }
    true
}

/// See [`Kernels::max_pool`](qmote_kernels::Kernels::max_pool).
pub fn max(neon: Neon, pooled: &Pooled<f32>, output: &mut [f32]) {
    if !pool::<MAX, _, _>(neon, pooled, [f32::NEG_INFINITY.to_bits(), 0], output) {
        portable::max_pool(qmote_kernels::Portable, pooled, output);
    }
}

/// See [`Kernels::sum_pool`](qmote_kernels::Kernels::sum_pool).
pub fn sum(neon: Neon, pooled: &Pooled<f32>, output: &mut [f32]) {
    if !pool::<SUM, _, _>(neon, pooled, [0, 0], output) {
        portable::sum_pool(qmote_kernels::Portable, pooled, output);
    }
}

/// See [`Kernels::max_pool_i8`](qmote_kernels::Kernels::max_pool_i8).
pub fn max_i8(neon: Neon, pooled: &Pooled<i8>, bounds: [i8; 2], output: &mut [i8]) {
    if !pool::<MAX_I8, _, _>(neon, pooled, bounds.map(|it| bytemuck::cast([it; 4])), output) {
        portable::max_pool_i8(pooled, bounds, output, portable::max_i8);
    }
}

/// See [`Kernels::sum_pool_i8`](qmote_kernels::Kernels::sum_pool_i8).
pub fn sum_i8(neon: Neon, pooled: &Pooled<i8>, bias: i32, output: &mut [i32]) {
    if !pool::<SUM_I8, _, _>(neon, pooled, [bias as u32, 0], output) {
        portable::sum_pool_i8(pooled, bias, output, portable::accumulate_i8);
    }
}

#[unsafe(naked)]
unsafe extern "C" fn merge<const KIND: u8>(strips: &Strips) {
    routine!("neon", kind = KIND, max = MAX, max_i8 = MAX_I8, sum_i8 = SUM_I8;
        "push {{r4-r7, lr}}",
        splat!("r0" => 16 17, 18 19),
        "ldm r0!, {{r1-r3}}",
        "ldr lr, [r0, #12]",
        "cmp r3, #0",
        "beq 9f",
        "6:",
        "vmov q0, q8",
        "vmov q1, q8",
        "mov r4, r1",
        "ldr r5, [r0]",
        "cmp r5, #0",
        "beq 8f",
        "7:",
        "mov r6, r4",
        "ldr r7, [r0, #8]",
        times!("r7",
            ".if {kind} == {max_i8}",
            "vld1.8 {{d4}}, [r6], lr",
            "vmax.s8 d0, d0, d4",
            ".elseif {kind} == {sum_i8}",
            "vld1.8 {{d4}}, [r6], lr",
            "vmovl.s8 q2, d4",
            "vaddw.s16 q0, q0, d4",
            "vaddw.s16 q1, q1, d5",
            ".elseif {kind} == {max}",
            "vld1.32 {{d4-d7}}, [r6], lr",
            each!("vmax.f32", [0 1], [2 3]),
            ".else",
            "vld1.32 {{d4-d7}}, [r6], lr",
            each!("vadd.f32", [0 1], [2 3]),
            ".endif",
        ),
        "ldr r12, [r0, #4]",
        "subs r5, r5, #1",
        "add r4, r4, r12",
        "bne 7b",
        "8:",
        "ldrd r4, r5, [r0, #16]",
        ".if {kind} == {max_i8}",
        "vmin.s8 d0, d0, d18",
        "vst1.8 {{d0}}, [r2], r5",
        ".else",
        // The upper bound of floats is +0, and adding that leaves no -0.
        ".if {kind} == {max}",
        each!("vadd.f32", [0 1], "q9"),
        ".endif",
        "vst1.32 {{d0-d3}}, [r2], r5",
        ".endif",
        "add r1, r1, r4",
        "subs r3, r3, #1",
        "bne 6b",
        "9:",
        "pop {{r4-r7, lr}}",
    )
}
