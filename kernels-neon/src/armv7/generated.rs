//! Written by `cargo xtask generate` from `qmote_kernels::{functions, pairwise}`. Do not edit.
//!
//! ```text
//! r0  values    r1  their count    r2  parameters or right-hand values    r3, r12  constants
//! ```

use core::arch::naked_asm;

use qmote_kernels::functions::FunctionId;
use qmote_kernels::pairwise::PairwiseId;

use super::elementwise::Routine;

pub const fn function(id: FunctionId) -> Routine {
    match id {
        FunctionId::Abs => function_abs,
        FunctionId::Neg => function_neg,
        FunctionId::Sign => function_sign,
        FunctionId::Floor => function_floor,
        FunctionId::Ceil => function_ceil,
        FunctionId::Round => function_round,
        FunctionId::Sqrt => function_sqrt,
        FunctionId::Rsqrt => function_rsqrt,
        FunctionId::Reciprocal => function_reciprocal,
        FunctionId::Exp => function_exp,
        FunctionId::Log => function_log,
        FunctionId::Sin => function_sin,
        FunctionId::Cos => function_cos,
        FunctionId::Erf => function_erf,
        FunctionId::Clip => function_clip,
        FunctionId::LeakyRelu => function_leakyrelu,
        FunctionId::Elu => function_elu,
        FunctionId::Sigmoid => function_sigmoid,
        FunctionId::HardSigmoid => function_hardsigmoid,
        FunctionId::HardSwish => function_hardswish,
        FunctionId::Tanh => function_tanh,
        FunctionId::Softplus => function_softplus,
        FunctionId::Gelu => function_gelu,
        FunctionId::GeluTanh => function_gelutanh,
        FunctionId::ExpBelow => function_expbelow,
        FunctionId::Power => function_power,
    }
}

#[unsafe(naked)]
unsafe extern "C" fn function_abs(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d20[], d21[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vand q8, q8, q10
        vand q9, q9, q10
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_neg(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d20[], d21[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        veor q8, q8, q10
        veor q9, q9, q10
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_sign(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d28[], d29[]}, [r3]!
        vld1.32 {d30[], d31[]}, [r3]!
        vld1.32 {d0[], d1[]}, [r3]!
        vld1.32 {d2[], d3[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vand q10, q8, q14
        vand q11, q9, q14
        vclt.f32 q12, q15, q10
        vclt.f32 q13, q15, q11
        vand q8, q8, q0
        vand q9, q9, q0
        vorr q8, q8, q1
        vorr q9, q9, q1
        vbsl q12, q8, q10
        vbsl q13, q9, q11
        subs r1, r1, #8
        vst1.32 {d24-d27}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x00000000  @ 0.0
        .4byte 0x80000000  @ -0.0
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_floor(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d2[], d3[]}, [r3]!
        vld1.32 {d0[], d1[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vand q10, q8, q1
        vand q11, q9, q1
        vadd.f32 q12, q10, q0
        vadd.f32 q13, q11, q0
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q0
        vand q14, q8, q2
        vand q15, q9, q2
        vorr q12, q12, q14
        vorr q13, q13, q15
        vclt.f32 q10, q10, q0
        vclt.f32 q11, q11, q0
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        vclt.f32 q8, q8, q10
        vclt.f32 q9, q9, q11
        vsub.f32 q12, q10, q3
        vsub.f32 q13, q11, q3
        vbsl q8, q12, q10
        vbsl q9, q13, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x4b000000  @ 8388608.0
        .4byte 0x80000000  @ -0.0
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_ceil(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d0[], d1[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d2[], d3[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        veor q8, q8, q0
        veor q9, q9, q0
        vand q10, q8, q2
        vand q11, q9, q2
        vadd.f32 q12, q10, q1
        vadd.f32 q13, q11, q1
        vsub.f32 q12, q12, q1
        vsub.f32 q13, q13, q1
        vand q14, q8, q0
        vand q15, q9, q0
        vorr q12, q12, q14
        vorr q13, q13, q15
        vclt.f32 q10, q10, q1
        vclt.f32 q11, q11, q1
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        vclt.f32 q8, q8, q10
        vclt.f32 q9, q9, q11
        vsub.f32 q12, q10, q3
        vsub.f32 q13, q11, q3
        vbsl q8, q12, q10
        vbsl q9, q13, q11
        veor q8, q8, q0
        veor q9, q9, q0
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x80000000  @ -0.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x4b000000  @ 8388608.0
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_round(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d2[], d3[]}, [r3]!
        vld1.32 {d0[], d1[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vand q10, q8, q1
        vand q11, q9, q1
        vadd.f32 q12, q10, q0
        vadd.f32 q13, q11, q0
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q0
        vand q14, q8, q2
        vand q15, q9, q2
        vorr q12, q12, q14
        vorr q13, q13, q15
        vclt.f32 q10, q10, q0
        vclt.f32 q11, q11, q0
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x4b000000  @ 8388608.0
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_sqrt(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d0-d3}, [r0]
        vsqrt.f32 s0, s0
        vsqrt.f32 s1, s1
        vsqrt.f32 s2, s2
        vsqrt.f32 s3, s3
        vsqrt.f32 s4, s4
        vsqrt.f32 s5, s5
        vsqrt.f32 s6, s6
        vsqrt.f32 s7, s7
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_rsqrt(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d16[], d17[]}, [r3]!
    2:
        vmov q0, q8
        vmov q1, q8
        vld1.32 {d4-d7}, [r0]
        vsqrt.f32 s8, s8
        vsqrt.f32 s9, s9
        vsqrt.f32 s10, s10
        vsqrt.f32 s11, s11
        vsqrt.f32 s12, s12
        vsqrt.f32 s13, s13
        vsqrt.f32 s14, s14
        vsqrt.f32 s15, s15
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_reciprocal(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d16[], d17[]}, [r3]!
    2:
        vmov q0, q8
        vmov q1, q8
        vld1.32 {d4-d7}, [r0]
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_exp(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d6[], d7[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vmul.f32 q10, q8, q3
        vmul.f32 q11, q9, q3
        vadd.f32 q10, q10, q2
        vadd.f32 q11, q11, q2
        vsub.f32 q12, q10, q2
        vsub.f32 q13, q11, q2
        vmul.f32 q14, q12, q4
        vmul.f32 q15, q13, q4
        vsub.f32 q14, q8, q14
        vsub.f32 q15, q9, q15
        vmul.f32 q12, q12, q5
        vmul.f32 q13, q13, q5
        vsub.f32 q14, q14, q12
        vsub.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q7, q14
        vmul.f32 q13, q7, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q0, q14, q14
        vmul.f32 q1, q15, q15
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vadd.f32 q0, q0, q14
        vadd.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vshl.i32 q10, q10, #23
        vshl.i32 q11, q11, #23
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.i32 q10, q10, q7
        vadd.i32 q11, q11, q7
        vadd.i32 q0, q0, q10
        vadd.i32 q1, q1, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q10, q8, q6
        vclt.f32 q11, q9, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q8, q7
        vadd.f32 q13, q9, q7
        vbsl q10, q0, q12
        vbsl q11, q1, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q8, q8, q6
        vclt.f32 q9, q9, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q8, q7, q10
        vbsl q9, q7, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0xc0800000  @ -4.0
        .4byte 0x42b17218  @ 88.72284
        .4byte 0x7f800000  @ inf
        .4byte 0xc2aeac4f  @ -87.33654
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_log(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q10, q8, q7
        vclt.f32 q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q8, q6
        vmul.f32 q13, q9, q6
        vbif q12, q8, q10
        vbif q13, q9, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.i32 q12, q12, q7
        vadd.i32 q13, q13, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vand q14, q12, q6
        vand q15, q13, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.i32 q14, q14, q7
        vadd.i32 q15, q15, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vsub.f32 q0, q14, q6
        vsub.f32 q1, q15, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q2, q0, q7
        vadd.f32 q3, q1, q7
        vdiv.f32 s8, s0, s8
        vdiv.f32 s9, s1, s9
        vdiv.f32 s10, s2, s10
        vdiv.f32 s11, s3, s11
        vdiv.f32 s12, s4, s12
        vdiv.f32 s13, s5, s13
        vdiv.f32 s14, s6, s14
        vdiv.f32 s15, s7, s15
        vmul.f32 q14, q2, q2
        vmul.f32 q15, q3, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q4, q6, q14
        vmul.f32 q5, q6, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q4, q4, q7
        vadd.f32 q5, q5, q7
        vmul.f32 q4, q4, q14
        vmul.f32 q5, q5, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q4, q4, q6
        vadd.f32 q5, q5, q6
        vmul.f32 q14, q14, q4
        vmul.f32 q15, q15, q5
        vmul.f32 q4, q0, q0
        vmul.f32 q5, q1, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q4, q4, q7
        vmul.f32 q5, q5, q7
        vadd.f32 q14, q4, q14
        vadd.f32 q15, q5, q15
        vmul.f32 q2, q2, q14
        vmul.f32 q3, q3, q15
        vshr.s32 q12, q12, #23
        vshr.s32 q13, q13, #23
        vcvt.f32.s32 q12, q12
        vcvt.f32.s32 q13, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q10, q6, q7
        vbsl q11, q6, q7
        vsub.f32 q12, q12, q10
        vsub.f32 q13, q13, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q10, q12, q6
        vmul.f32 q11, q13, q6
        vadd.f32 q2, q2, q10
        vadd.f32 q3, q3, q11
        vsub.f32 q4, q4, q2
        vsub.f32 q5, q5, q3
        vsub.f32 q0, q0, q4
        vsub.f32 q1, q1, q5
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q12, q7
        vmul.f32 q13, q13, q7
        vadd.f32 q12, q12, q0
        vadd.f32 q13, q13, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q10, q8, q6
        vclt.f32 q11, q9, q6
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        vld1.32 {d14[], d15[]}, [r12]!
        vceq.f32 q12, q8, q7
        vceq.f32 q13, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q12, q6, q7
        vbsl q13, q6, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q8, q6, q8
        vclt.f32 q9, q6, q9
        vbsl q8, q10, q12
        vbsl q9, q11, q13
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x4b000000  @ 8388608.0
        .4byte 0xc0cafb0d  @ -6.343146
        .4byte 0x007fffff  @ 1.1754942e-38
        .4byte 0x3f3504f3  @ 0.70710677
        .4byte 0x3f800000  @ 1.0
        .4byte 0x40000000  @ 2.0
        .4byte 0x3e98f04c  @ 0.29870832
        .4byte 0x3eccaf6b  @ 0.39977583
        .4byte 0x3f2aaabd  @ 0.66666776
        .4byte 0x3f000000  @ 0.5
        .4byte 0x41b80000  @ 23.0
        .4byte 0x00000000  @ 0.0
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0x7f800000  @ inf
        .4byte 0x00000000  @ 0.0
        .4byte 0xff800000  @ -inf
        .4byte 0x7fc00000  @ NaN
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_sin(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vand q10, q8, q7
        vand q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q12, q10, q6
        vclt.f32 q13, q11, q6
        vbsl q12, q4, q10
        vbsl q13, q4, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q10, q12, q7
        vmul.f32 q11, q13, q7
        vadd.f32 q10, q10, q5
        vadd.f32 q11, q11, q5
        vsub.f32 q14, q10, q5
        vsub.f32 q15, q11, q5
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q0, q14, q7
        vmul.f32 q1, q15, q7
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q14, q7
        vmul.f32 q15, q15, q7
        vsub.f32 q12, q12, q14
        vsub.f32 q13, q13, q15
        vmul.f32 q14, q12, q12
        vmul.f32 q15, q13, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q6, q14
        vmul.f32 q1, q6, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q2, q7, q14
        vmul.f32 q3, q7, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q2, q2, q6
        vadd.f32 q3, q3, q6
        vmul.f32 q2, q2, q14
        vmul.f32 q3, q3, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q2, q2, q7
        vadd.f32 q3, q3, q7
        vmul.f32 q14, q12, q14
        vmul.f32 q15, q13, q15
        vmul.f32 q14, q14, q2
        vmul.f32 q15, q15, q3
        vadd.f32 q14, q14, q12
        vadd.f32 q15, q15, q13
        vadd.i32 q10, q10, q4
        vadd.i32 q11, q11, q4
        vshl.i32 q10, q10, #30
        vshl.i32 q11, q11, #30
        vceq.f32 q12, q10, q4
        vceq.f32 q13, q11, q4
        vbsl q12, q14, q0
        vbsl q13, q15, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vand q10, q10, q6
        vand q11, q11, q6
        veor q12, q12, q10
        veor q13, q13, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vand q8, q8, q7
        vand q9, q9, q7
        veor q12, q12, q8
        veor q13, q13, q9
        subs r1, r1, #8
        vst1.32 {d24-d27}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
        .4byte 0x4b400000  @ 12582912.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x3f22f983  @ 0.63661975
        .4byte 0x3fc90000  @ 1.5703125
        .4byte 0x39fda000  @ 0.0004837513
        .4byte 0x33a22000  @ 7.5495336e-8
        .4byte 0x2c34611a  @ 2.563344e-12
        .4byte 0x37ccf19a  @ 2.44312e-5
        .4byte 0xbab6060f  @ -0.0013887304
        .4byte 0x3d2aaaa5  @ 0.041666646
        .4byte 0xbf000000  @ -0.5
        .4byte 0x3f800000  @ 1.0
        .4byte 0xb94c8dfa  @ -0.00019507846
        .4byte 0x3c088363  @ 0.008332106
        .4byte 0xbe2aaaa2  @ -0.16666654
        .4byte 0x80000000  @ -0.0
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_cos(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d6[], d7[]}, [r3]!
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vand q8, q8, q3
        vand q9, q9, q3
        vmul.f32 q10, q8, q4
        vmul.f32 q11, q9, q4
        vadd.f32 q10, q10, q2
        vadd.f32 q11, q11, q2
        vsub.f32 q12, q10, q2
        vsub.f32 q13, q11, q2
        vmul.f32 q14, q12, q5
        vmul.f32 q15, q13, q5
        vsub.f32 q8, q8, q14
        vsub.f32 q9, q9, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q12, q7
        vmul.f32 q15, q13, q7
        vsub.f32 q8, q8, q14
        vsub.f32 q9, q9, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q12, q6
        vmul.f32 q15, q13, q6
        vsub.f32 q8, q8, q14
        vsub.f32 q9, q9, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q12, q7
        vmul.f32 q13, q13, q7
        vsub.f32 q8, q8, q12
        vsub.f32 q9, q9, q13
        vmul.f32 q12, q8, q8
        vmul.f32 q13, q9, q9
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q12
        vmul.f32 q15, q6, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q0, q7, q12
        vmul.f32 q1, q7, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q12, q8, q12
        vmul.f32 q13, q9, q13
        vmul.f32 q12, q12, q0
        vmul.f32 q13, q13, q1
        vadd.f32 q12, q12, q8
        vadd.f32 q13, q13, q9
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.i32 q10, q10, q6
        vadd.i32 q11, q11, q6
        vshl.i32 q10, q10, #30
        vshl.i32 q11, q11, #30
        vld1.32 {d14[], d15[]}, [r12]!
        vceq.f32 q8, q10, q7
        vceq.f32 q9, q11, q7
        vbsl q8, q12, q14
        vbsl q9, q13, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vand q10, q10, q6
        vand q11, q11, q6
        veor q8, q8, q10
        veor q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x3f22f983  @ 0.63661975
        .4byte 0x4b400000  @ 12582912.0
        .4byte 0x3fc90000  @ 1.5703125
        .4byte 0x39fda000  @ 0.0004837513
        .4byte 0x33a22000  @ 7.5495336e-8
        .4byte 0x2c34611a  @ 2.563344e-12
        .4byte 0x37ccf19a  @ 2.44312e-5
        .4byte 0xbab6060f  @ -0.0013887304
        .4byte 0x3d2aaaa5  @ 0.041666646
        .4byte 0xbf000000  @ -0.5
        .4byte 0x3f800000  @ 1.0
        .4byte 0xb94c8dfa  @ -0.00019507846
        .4byte 0x3c088363  @ 0.008332106
        .4byte 0xbe2aaaa2  @ -0.16666654
        .4byte 0x00000001  @ 1e-45
        .4byte 0x00000000  @ 0.0
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_erf(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vand q10, q8, q7
        vand q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vmin.f32 q10, q10, q6
        vmin.f32 q11, q11, q6
        vsub.f32 q12, q10, q4
        vsub.f32 q13, q11, q4
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q7, q12
        vmul.f32 q15, q7, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q14, q6
        vmul.f32 q13, q15, q6
        vadd.f32 q12, q12, q5
        vadd.f32 q13, q13, q5
        vsub.f32 q0, q12, q5
        vsub.f32 q1, q13, q5
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q2, q0, q7
        vmul.f32 q3, q1, q7
        vsub.f32 q14, q14, q2
        vsub.f32 q15, q15, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q0, q6
        vmul.f32 q1, q1, q6
        vsub.f32 q14, q14, q0
        vsub.f32 q15, q15, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q0, q7, q14
        vmul.f32 q1, q7, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q2, q14, q14
        vmul.f32 q3, q15, q15
        vmul.f32 q2, q2, q0
        vmul.f32 q3, q3, q1
        vadd.f32 q2, q2, q14
        vadd.f32 q3, q3, q15
        vadd.f32 q2, q2, q4
        vadd.f32 q3, q3, q4
        vshl.i32 q12, q12, #23
        vshl.i32 q13, q13, #23
        vmul.f32 q2, q2, q12
        vmul.f32 q3, q3, q13
        vsub.f32 q2, q4, q2
        vsub.f32 q3, q4, q3
        vmul.f32 q12, q10, q10
        vmul.f32 q13, q11, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q12
        vmul.f32 q15, q6, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q12
        vmul.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q10, q7
        vmul.f32 q13, q11, q7
        vmul.f32 q14, q12, q14
        vmul.f32 q15, q13, q15
        vadd.f32 q14, q14, q12
        vadd.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q14, q6
        vmul.f32 q15, q15, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q12, q14, q7
        vclt.f32 q13, q15, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vbsl q12, q6, q14
        vbsl q13, q6, q15
        vclt.f32 q10, q10, q4
        vclt.f32 q11, q11, q4
        vbsl q10, q12, q2
        vbsl q11, q13, q3
        vld1.32 {d14[], d15[]}, [r12]!
        vand q8, q8, q7
        vand q9, q9, q7
        vorr q10, q10, q8
        vorr q11, q11, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x40800000  @ 4.0
        .4byte 0x38daa31f  @ 0.00010425434
        .4byte 0xbac8da5d  @ -0.0015323866
        .4byte 0x3c1bef79  @ 0.009517544
        .4byte 0xbd2926df  @ -0.041296836
        .4byte 0xbf57d9a8  @ -0.8431649
        .4byte 0xc028e4c6  @ -2.6389632
        .4byte 0xbfecbfe0  @ -1.8496056
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x38a3b8fe  @ 7.806903e-5
        .4byte 0xba51a8af  @ -0.0007997853
        .4byte 0x3ba9f912  @ 0.005187162
        .4byte 0xbcdbfb8d  @ -0.026853347
        .4byte 0x3de71673  @ 0.11283579
        .4byte 0xbec0939f  @ -0.37612626
        .4byte 0x3e0375d4  @ 0.12837917
        .4byte 0x41000000  @ 8.0
        .4byte 0x3e000000  @ 0.125
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x00000000  @ 0.0
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_clip(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q10, r12
        ldr r12, [r2, #4]
        vdup.32 q11, r12
        vld1.32 {d24[], d25[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vmax.f32 q8, q8, q10
        vmax.f32 q9, q9, q10
        vmin.f32 q8, q8, q11
        vmin.f32 q9, q9, q11
        vadd.f32 q8, q8, q12
        vadd.f32 q9, q9, q12
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_leakyrelu(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d30[], d31[]}, [r3]!
        ldr r12, [r2, #0]
        vdup.32 q14, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vclt.f32 q10, q8, q15
        vclt.f32 q11, q9, q15
        vmul.f32 q12, q8, q14
        vmul.f32 q13, q9, q14
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_elu(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d10[], d11[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
        ldr r12, [r2, #0]
        vdup.32 q2, r12
        vld1.32 {d8[], d9[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vmax.f32 q10, q8, q5
        vmax.f32 q11, q9, q5
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q10, q7
        vmul.f32 q13, q11, q7
        vadd.f32 q12, q12, q3
        vadd.f32 q13, q13, q3
        vsub.f32 q14, q12, q3
        vsub.f32 q15, q13, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q10, q10, q0
        vsub.f32 q11, q11, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q14, q7
        vmul.f32 q15, q15, q7
        vsub.f32 q10, q10, q14
        vsub.f32 q11, q11, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q10
        vmul.f32 q15, q6, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q0, q10, q10
        vmul.f32 q1, q11, q11
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vadd.f32 q0, q0, q10
        vadd.f32 q1, q1, q11
        vshl.i32 q12, q12, #23
        vshl.i32 q13, q13, #23
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vsub.f32 q12, q12, q7
        vsub.f32 q13, q13, q7
        vadd.f32 q0, q0, q12
        vadd.f32 q1, q1, q13
        vmul.f32 q0, q0, q2
        vmul.f32 q1, q1, q2
        vld1.32 {d12[], d13[]}, [r12]!
        vand q10, q0, q6
        vand q11, q1, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q12, q10, q7
        vclt.f32 q13, q11, q7
        vbsl q12, q4, q10
        vbsl q13, q4, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vand q0, q0, q6
        vand q1, q1, q6
        vorr q12, q12, q0
        vorr q13, q13, q1
        vclt.f32 q10, q8, q4
        vclt.f32 q11, q9, q4
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0xc1a00000  @ -20.0
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x00000000  @ 0.0
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_sigmoid(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d10[], d11[]}, [r3]!
        vld1.32 {d8[], d9[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vand q10, q8, q7
        vand q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        veor q10, q10, q6
        veor q11, q11, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q10, q7
        vmul.f32 q13, q11, q7
        vadd.f32 q12, q12, q5
        vadd.f32 q13, q13, q5
        vsub.f32 q14, q12, q5
        vsub.f32 q15, q13, q5
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q0, q10, q0
        vsub.f32 q1, q11, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q14, q7
        vmul.f32 q15, q15, q7
        vsub.f32 q0, q0, q14
        vsub.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q0
        vmul.f32 q15, q6, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q2, q0, q0
        vmul.f32 q3, q1, q1
        vmul.f32 q2, q2, q14
        vmul.f32 q3, q3, q15
        vadd.f32 q2, q2, q0
        vadd.f32 q3, q3, q1
        vadd.f32 q2, q2, q4
        vadd.f32 q3, q3, q4
        vshl.i32 q12, q12, #23
        vshl.i32 q13, q13, #23
        vmul.f32 q2, q2, q12
        vmul.f32 q3, q3, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q10, q10, q7
        vclt.f32 q11, q11, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vbsl q10, q6, q2
        vbsl q11, q6, q3
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q8, q8, q7
        vclt.f32 q9, q9, q7
        vmov q0, q8
        vbsl q0, q10, q4
        vmov q1, q9
        vbsl q1, q11, q4
        vadd.f32 q2, q10, q4
        vadd.f32 q3, q11, q4
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x3f800000  @ 1.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x80000000  @ -0.0
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0xc2aeac4f  @ -87.33654
        .4byte 0x00000000  @ 0.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_hardsigmoid(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q10, r12
        ldr r12, [r2, #4]
        vdup.32 q11, r12
        vld1.32 {d24[], d25[]}, [r3]!
        vld1.32 {d26[], d27[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vmul.f32 q8, q8, q10
        vmul.f32 q9, q9, q10
        vadd.f32 q8, q8, q11
        vadd.f32 q9, q9, q11
        vmax.f32 q8, q8, q12
        vmax.f32 q9, q9, q12
        vmin.f32 q8, q8, q13
        vmin.f32 q9, q9, q13
        vadd.f32 q8, q8, q12
        vadd.f32 q9, q9, q12
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
        .4byte 0x3f800000  @ 1.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_hardswish(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d24[], d25[]}, [r3]!
        vld1.32 {d26[], d27[]}, [r3]!
        vld1.32 {d28[], d29[]}, [r3]!
        vld1.32 {d30[], d31[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vmax.f32 q8, q8, q12
        vmax.f32 q9, q9, q12
        vadd.f32 q10, q8, q13
        vadd.f32 q11, q9, q13
        vmin.f32 q10, q10, q14
        vmin.f32 q11, q11, q14
        vmul.f32 q10, q10, q15
        vmul.f32 q11, q11, q15
        vmul.f32 q8, q8, q10
        vmul.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0xc0400000  @ -3.0
        .4byte 0x40400000  @ 3.0
        .4byte 0x40c00000  @ 6.0
        .4byte 0x3e2aaaab  @ 0.16666667
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_tanh(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vand q10, q8, q7
        vand q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vmin.f32 q10, q10, q6
        vmin.f32 q11, q11, q6
        vmul.f32 q10, q10, q4
        vmul.f32 q11, q11, q4
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q10, q7
        vmul.f32 q13, q11, q7
        vadd.f32 q12, q12, q5
        vadd.f32 q13, q13, q5
        vsub.f32 q14, q12, q5
        vsub.f32 q15, q13, q5
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q10, q10, q0
        vsub.f32 q11, q11, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q14, q7
        vmul.f32 q15, q15, q7
        vsub.f32 q10, q10, q14
        vsub.f32 q11, q11, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q10
        vmul.f32 q15, q6, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q10
        vmul.f32 q15, q15, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q0, q10, q10
        vmul.f32 q1, q11, q11
        vmul.f32 q0, q0, q14
        vmul.f32 q1, q1, q15
        vadd.f32 q0, q0, q10
        vadd.f32 q1, q1, q11
        vshl.i32 q12, q12, #23
        vshl.i32 q13, q13, #23
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vsub.f32 q12, q12, q7
        vsub.f32 q13, q13, q7
        vadd.f32 q0, q0, q12
        vadd.f32 q1, q1, q13
        vadd.f32 q2, q0, q4
        vadd.f32 q3, q1, q4
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q10, q0, q6
        vclt.f32 q11, q1, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q10, q7, q0
        vbsl q11, q7, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vand q8, q8, q6
        vand q9, q9, q6
        vorr q10, q10, q8
        vorr q11, q11, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x40000000  @ 2.0
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x41200000  @ 10.0
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x00000000  @ 0.0
        .4byte 0x80000000  @ -0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_softplus(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d14[], d15[]}, [r12]!
        vand q10, q8, q7
        vand q11, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        veor q10, q10, q6
        veor q11, q11, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q10, q7
        vmul.f32 q13, q11, q7
        vadd.f32 q12, q12, q4
        vadd.f32 q13, q13, q4
        vsub.f32 q14, q12, q4
        vsub.f32 q15, q13, q4
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q14, q6
        vmul.f32 q1, q15, q6
        vsub.f32 q0, q10, q0
        vsub.f32 q1, q11, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q14, q7
        vmul.f32 q15, q15, q7
        vsub.f32 q0, q0, q14
        vsub.f32 q1, q1, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q6, q0
        vmul.f32 q15, q6, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q14, q14, q7
        vadd.f32 q15, q15, q7
        vmul.f32 q14, q14, q0
        vmul.f32 q15, q15, q1
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q14, q14, q6
        vadd.f32 q15, q15, q6
        vmul.f32 q2, q0, q0
        vmul.f32 q3, q1, q1
        vmul.f32 q2, q2, q14
        vmul.f32 q3, q3, q15
        vadd.f32 q2, q2, q0
        vadd.f32 q3, q3, q1
        vadd.f32 q2, q2, q5
        vadd.f32 q3, q3, q5
        vshl.i32 q12, q12, #23
        vshl.i32 q13, q13, #23
        vmul.f32 q2, q2, q12
        vmul.f32 q3, q3, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q10, q10, q7
        vclt.f32 q11, q11, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vbit q2, q6, q10
        vbit q3, q6, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q10, q2, q7
        vmul.f32 q11, q3, q7
        vadd.f32 q0, q10, q5
        vadd.f32 q1, q11, q5
        vdiv.f32 s8, s8, s0
        vdiv.f32 s9, s9, s1
        vdiv.f32 s10, s10, s2
        vdiv.f32 s11, s11, s3
        vdiv.f32 s12, s12, s4
        vdiv.f32 s13, s13, s5
        vdiv.f32 s14, s14, s6
        vdiv.f32 s15, s15, s7
        vmul.f32 q10, q2, q2
        vmul.f32 q11, q3, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q6, q10
        vmul.f32 q13, q6, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q12, q10
        vmul.f32 q13, q13, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q12, q12, q10
        vmul.f32 q13, q13, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q12, q10
        vmul.f32 q13, q13, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q10, q2, q10
        vmul.f32 q11, q3, q11
        vmul.f32 q10, q10, q12
        vmul.f32 q11, q11, q13
        vadd.f32 q10, q10, q2
        vadd.f32 q11, q11, q3
        vld1.32 {d14[], d15[]}, [r12]!
        vmax.f32 q8, q8, q7
        vmax.f32 q9, q9, q7
        vadd.f32 q8, q8, q10
        vadd.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x3f800000  @ 1.0
        .4byte 0x7fffffff  @ NaN
        .4byte 0x80000000  @ -0.0
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0xc2aeac4f  @ -87.33654
        .4byte 0x00000000  @ 0.0
        .4byte 0x3f000000  @ 0.5
        .4byte 0x38f84856  @ 0.00011839035
        .4byte 0x39db956c  @ 0.00041882263
        .4byte 0x3b12828a  @ 0.002235564
        .4byte 0x3c4ccb6c  @ 0.012499671
        .4byte 0x3daaaaac  @ 0.08333334
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_gelu(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d30[], d31[]}, [r3]!
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d17}, [r0]
        vand q9, q8, q15
        vmin.f32 q0, q9, q4
        vand q9, q0, q5
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q10, q9, q7
        vmul.f32 q11, q9, q10
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q11, q6
        vadd.f32 q12, q12, q2
        vsub.f32 q13, q12, q2
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q14, q13, q7
        vsub.f32 q11, q11, q14
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q13, q13, q6
        vsub.f32 q11, q11, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q13, q0, q7
        vsub.f32 q13, q13, q10
        vsub.f32 q9, q0, q9
        vmul.f32 q9, q9, q13
        vsub.f32 q11, q11, q9
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q9, q6, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q10, q11, q11
        vmul.f32 q10, q10, q9
        vadd.f32 q10, q10, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q10, q10, q7
        vshl.i32 q12, q12, #23
        vmul.f32 q10, q10, q12
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q1, q0, q6
        vdiv.f32 s0, s0, s4
        vdiv.f32 s1, s1, s5
        vdiv.f32 s2, s2, s6
        vdiv.f32 s3, s3, s7
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q9, q7, q0
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q0
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q0
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q0
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q0, q0, q9
        vmul.f32 q0, q0, q10
        vmax.f32 q8, q8, q3
        vsub.f32 q8, q8, q0
        vand q9, q8, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q9, q9, q6
        vbsl q9, q3, q8
        subs r1, r1, #4
        vst1.32 {d18-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x41533333  @ 13.2
        .4byte 0xfffff000  @ NaN
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x00000000  @ 0.0
        .4byte 0xbf000000  @ -0.5
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3f000000  @ 0.5
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0x40400000  @ 3.0
        .4byte 0xbd8fde06  @ -0.070247695
        .4byte 0x3e280c1a  @ 0.16410866
        .4byte 0xbc5e3997  @ -0.013563535
        .4byte 0xbddbe1d6  @ -0.10736434
        .4byte 0xbe84a228  @ -0.25904965
        .4byte 0x3e5341b3  @ 0.20630531
        .4byte 0x3f88d9fa  @ 1.0691521
        .4byte 0xc005ca82  @ -2.090485
        .4byte 0x3fc00000  @ 1.5
        .4byte 0x00800000  @ 1.1754944e-38
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_gelutanh(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vand q10, q8, q4
        vand q11, q9, q4
        vld1.32 {d14[], d15[]}, [r12]!
        vmin.f32 q10, q10, q7
        vmin.f32 q11, q11, q7
        vmul.f32 q12, q10, q10
        vmul.f32 q13, q11, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q6, q12
        vmul.f32 q13, q6, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q10, q12
        vmul.f32 q13, q11, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q14, q12, q6
        vmul.f32 q15, q13, q6
        vadd.f32 q14, q14, q5
        vadd.f32 q15, q15, q5
        vsub.f32 q0, q14, q5
        vsub.f32 q1, q15, q5
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q2, q0, q7
        vmul.f32 q3, q1, q7
        vsub.f32 q12, q12, q2
        vsub.f32 q13, q13, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q0, q0, q6
        vmul.f32 q1, q1, q6
        vsub.f32 q12, q12, q0
        vsub.f32 q13, q13, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q0, q7, q12
        vmul.f32 q1, q7, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q0, q0, q6
        vadd.f32 q1, q1, q6
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vmul.f32 q2, q12, q12
        vmul.f32 q3, q13, q13
        vmul.f32 q2, q2, q0
        vmul.f32 q3, q3, q1
        vadd.f32 q2, q2, q12
        vadd.f32 q3, q3, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q2, q2, q6
        vadd.f32 q3, q3, q6
        vshl.i32 q14, q14, #23
        vshl.i32 q15, q15, #23
        vmul.f32 q2, q2, q14
        vmul.f32 q3, q3, q15
        vmul.f32 q10, q10, q2
        vmul.f32 q11, q11, q3
        vmul.f32 q0, q10, q2
        vmul.f32 q1, q11, q3
        vmul.f32 q2, q2, q2
        vmul.f32 q3, q3, q3
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q2, q2, q7
        vadd.f32 q3, q3, q7
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        vld1.32 {d12[], d13[]}, [r12]!
        vmax.f32 q8, q8, q6
        vmax.f32 q9, q9, q6
        vsub.f32 q8, q8, q0
        vsub.f32 q9, q9, q1
        vand q10, q8, q4
        vand q11, q9, q4
        vld1.32 {d14[], d15[]}, [r12]!
        vclt.f32 q10, q10, q7
        vclt.f32 q11, q11, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vbsl q10, q6, q8
        vbsl q11, q6, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x7fffffff  @ NaN
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x41280000  @ 10.5
        .4byte 0xbd122279  @ -0.035677407
        .4byte 0xbf4c422a  @ -0.7978846
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_expbelow(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q2, r12
        vld1.32 {d8[], d9[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d19}, [r0]
        vsub.f32 q8, q8, q2
        vsub.f32 q9, q9, q2
        vmul.f32 q10, q8, q4
        vmul.f32 q11, q9, q4
        vadd.f32 q10, q10, q3
        vadd.f32 q11, q11, q3
        vsub.f32 q12, q10, q3
        vsub.f32 q13, q11, q3
        vmul.f32 q14, q12, q5
        vmul.f32 q15, q13, q5
        vsub.f32 q14, q8, q14
        vsub.f32 q15, q9, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q12, q7
        vmul.f32 q13, q13, q7
        vsub.f32 q14, q14, q12
        vsub.f32 q15, q15, q13
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q6, q14
        vmul.f32 q13, q6, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vadd.f32 q13, q13, q7
        vmul.f32 q12, q12, q14
        vmul.f32 q13, q13, q15
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vadd.f32 q13, q13, q6
        vmul.f32 q0, q14, q14
        vmul.f32 q1, q15, q15
        vmul.f32 q0, q0, q12
        vmul.f32 q1, q1, q13
        vadd.f32 q0, q0, q14
        vadd.f32 q1, q1, q15
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q0, q0, q7
        vadd.f32 q1, q1, q7
        vshl.i32 q10, q10, #23
        vshl.i32 q11, q11, #23
        vmul.f32 q0, q0, q10
        vmul.f32 q1, q1, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vclt.f32 q8, q8, q6
        vclt.f32 q9, q9, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q8, q7, q0
        vbsl q9, q7, q1
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x3f318000  @ 0.6933594
        .4byte 0xb95e8083  @ -0.00021219444
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0x3f800000  @ 1.0
        .4byte 0xc2aeac4f  @ -87.33654
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn function_power(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        vpush {d8-d15}
        adr r3, 3f
        vld1.32 {d4[], d5[]}, [r3]!
        vld1.32 {d6[], d7[]}, [r3]!
        vld1.32 {d8[], d9[]}, [r3]!
        ldr r12, [r2, #0]
        vdup.32 q13, r12
        vld1.32 {d28[], d29[]}, [r3]!
        vld1.32 {d10[], d11[]}, [r3]!
        vld1.32 {d30[], d31[]}, [r3]!
    2:
        mov r12, r3
        vld1.32 {d16-d17}, [r0]
        vclt.f32 q9, q8, q2
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q10, q8, q7
        vbif q10, q8, q9
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.i32 q10, q10, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vand q11, q10, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.i32 q11, q11, q6
        vsub.f32 q0, q11, q3
        vadd.f32 q1, q0, q4
        vdiv.f32 s4, s0, s4
        vdiv.f32 s5, s1, s5
        vdiv.f32 s6, s2, s6
        vdiv.f32 s7, s3, s7
        vmul.f32 q11, q1, q1
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q12, q7, q11
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q12, q6
        vmul.f32 q12, q12, q11
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q12, q12, q7
        vmul.f32 q11, q11, q12
        vmul.f32 q12, q0, q0
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q12, q6
        vadd.f32 q11, q12, q11
        vmul.f32 q1, q1, q11
        vsub.f32 q12, q12, q1
        vsub.f32 q0, q0, q12
        vmul.f32 q0, q13, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q11, q0, q7
        vshr.s32 q10, q10, #23
        vcvt.f32.s32 q10, q10
        vld1.32 {d12[], d13[]}, [r12]!
        vbsl q9, q6, q14
        vsub.f32 q10, q10, q9
        vld1.32 {d14[], d15[]}, [r12]!
        vand q9, q13, q7
        vmul.f32 q12, q9, q10
        vadd.f32 q11, q12, q11
        vadd.f32 q11, q11, q5
        vsub.f32 q11, q11, q5
        vsub.f32 q12, q12, q11
        vsub.f32 q9, q13, q9
        vmul.f32 q9, q9, q10
        vadd.f32 q12, q12, q9
        vld1.32 {d12[], d13[]}, [r12]!
        vmul.f32 q12, q12, q6
        vadd.f32 q12, q12, q0
        vld1.32 {d14[], d15[]}, [r12]!
        vmul.f32 q9, q7, q12
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q12
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q9, q9, q12
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q9, q9, q6
        vmul.f32 q9, q9, q12
        vld1.32 {d14[], d15[]}, [r12]!
        vadd.f32 q9, q9, q7
        vmul.f32 q10, q12, q12
        vmul.f32 q10, q10, q9
        vadd.f32 q10, q10, q12
        vadd.f32 q10, q10, q3
        vld1.32 {d12[], d13[]}, [r12]!
        vmax.f32 q9, q11, q6
        vld1.32 {d14[], d15[]}, [r12]!
        vmin.f32 q9, q9, q7
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q12, q9, q6
        vshl.i32 q12, q12, #23
        vmul.f32 q10, q10, q12
        vsub.f32 q11, q11, q9
        vld1.32 {d14[], d15[]}, [r12]!
        vmax.f32 q11, q11, q7
        vmin.f32 q11, q11, q4
        vld1.32 {d12[], d13[]}, [r12]!
        vadd.f32 q11, q11, q6
        vshl.i32 q11, q11, #23
        vmul.f32 q10, q10, q11
        vclt.f32 q9, q10, q2
        vbsl q9, q14, q10
        vclt.f32 q10, q14, q13
        vmov q11, q10
        vbsl q11, q14, q15
        vceq.f32 q12, q8, q14
        vld1.32 {d14[], d15[]}, [r12]!
        vbsl q12, q11, q7
        vclt.f32 q11, q14, q8
        vbsl q11, q9, q12
        vld1.32 {d12[], d13[]}, [r12]!
        vand q8, q8, q6
        vceq.f32 q8, q8, q15
        vbsl q10, q15, q14
        vbsl q8, q10, q11
        subs r1, r1, #4
        vst1.32 {d16-d17}, [r0]!
        bne 2b
        vpop {d8-d15}
        bx lr
        .balign 4
    3:
        .4byte 0x00800000  @ 1.1754944e-38
        .4byte 0x3f800000  @ 1.0
        .4byte 0x40000000  @ 2.0
        .4byte 0x00000000  @ 0.0
        .4byte 0x4b400000  @ 12582912.0
        .4byte 0x7f800000  @ inf
        .4byte 0x4b000000  @ 8388608.0
        .4byte 0xc0cafb0d  @ -6.343146
        .4byte 0x007fffff  @ 1.1754942e-38
        .4byte 0x3f3504f3  @ 0.70710677
        .4byte 0x3e98f04c  @ 0.29870832
        .4byte 0x3eccaf6b  @ 0.39977583
        .4byte 0x3f2aaabd  @ 0.66666776
        .4byte 0x3f000000  @ 0.5
        .4byte 0x3fb8aa3b  @ 1.442695
        .4byte 0x41b80000  @ 23.0
        .4byte 0xfffff000  @ NaN
        .4byte 0x3f317218  @ 0.6931472
        .4byte 0x3ab5ce34  @ 0.0013870657
        .4byte 0x3c0912a4  @ 0.008366261
        .4byte 0x3d2aab79  @ 0.041667435
        .4byte 0x3e2aaa5a  @ 0.16666546
        .4byte 0x3effffff  @ 0.49999997
        .4byte 0xc2fc0000  @ -126.0
        .4byte 0x42fe0000  @ 127.0
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0xc0000000  @ -2.0
        .4byte 0x4b40007f  @ 12583039.0
        .4byte 0x7fc00000  @ NaN
        .4byte 0x7fffffff  @ NaN
    ", options(raw))
}

pub const fn with_each(id: PairwiseId) -> Routine {
    match id {
        PairwiseId::Add => with_each_add,
        PairwiseId::Sub => with_each_sub,
        PairwiseId::SubFrom => with_each_subfrom,
        PairwiseId::Mul => with_each_mul,
        PairwiseId::Div => with_each_div,
        PairwiseId::DivInto => with_each_divinto,
        PairwiseId::Min => with_each_min,
        PairwiseId::Max => with_each_max,
        PairwiseId::PRelu => with_each_prelu,
        PairwiseId::Equal => with_each_equal,
        PairwiseId::Less => with_each_less,
        PairwiseId::LessOrEqual => with_each_lessorequal,
    }
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_add(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vadd.f32 q8, q8, q10
        vadd.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_sub(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vsub.f32 q8, q8, q10
        vsub.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_subfrom(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d16-d19}, [r2]!
        vld1.32 {d20-d23}, [r0]
        vsub.f32 q8, q8, q10
        vsub.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_mul(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vmul.f32 q8, q8, q10
        vmul.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_div(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d0-d3}, [r0]
        vld1.32 {d4-d7}, [r2]!
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_divinto(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
    2:
        vld1.32 {d0-d3}, [r2]!
        vld1.32 {d4-d7}, [r0]
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_min(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d24[], d25[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vmin.f32 q8, q8, q10
        vmin.f32 q9, q9, q11
        vadd.f32 q8, q8, q12
        vadd.f32 q9, q9, q12
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_max(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d28[], d29[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r2]!
        vceq.f32 q10, q8, q8
        vceq.f32 q11, q9, q9
        vld1.32 {d24-d27}, [r0]
        vmax.f32 q12, q12, q8
        vmax.f32 q13, q13, q9
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        vadd.f32 q10, q10, q14
        vadd.f32 q11, q11, q14
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_prelu(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d28[], d29[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vclt.f32 q10, q8, q14
        vclt.f32 q11, q9, q14
        vld1.32 {d24-d27}, [r2]!
        vmul.f32 q12, q8, q12
        vmul.f32 q13, q9, q13
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_equal(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d24[], d25[]}, [r3]!
        vld1.32 {d26[], d27[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vceq.f32 q8, q8, q10
        vceq.f32 q9, q9, q11
        vbsl q8, q12, q13
        vbsl q9, q12, q13
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_less(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d24[], d25[]}, [r3]!
        vld1.32 {d26[], d27[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vclt.f32 q8, q8, q10
        vclt.f32 q9, q9, q11
        vbsl q8, q12, q13
        vbsl q9, q12, q13
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_each_lessorequal(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d28[], d29[]}, [r3]!
        vld1.32 {d30[], d31[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vld1.32 {d20-d23}, [r2]!
        vceq.f32 q12, q8, q10
        vceq.f32 q13, q9, q11
        vbsl q12, q14, q15
        vbsl q13, q14, q15
        vclt.f32 q8, q8, q10
        vclt.f32 q9, q9, q11
        vbsl q8, q14, q12
        vbsl q9, q14, q13
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

pub const fn with_same(id: PairwiseId) -> Routine {
    match id {
        PairwiseId::Add => with_same_add,
        PairwiseId::Sub => with_same_sub,
        PairwiseId::SubFrom => with_same_subfrom,
        PairwiseId::Mul => with_same_mul,
        PairwiseId::Div => with_same_div,
        PairwiseId::DivInto => with_same_divinto,
        PairwiseId::Min => with_same_min,
        PairwiseId::Max => with_same_max,
        PairwiseId::PRelu => with_same_prelu,
        PairwiseId::Equal => with_same_equal,
        PairwiseId::Less => with_same_less,
        PairwiseId::LessOrEqual => with_same_lessorequal,
    }
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_add(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q10, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vadd.f32 q8, q8, q10
        vadd.f32 q9, q9, q10
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_sub(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q10, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vsub.f32 q8, q8, q10
        vsub.f32 q9, q9, q10
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_subfrom(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q10, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vsub.f32 q8, q10, q8
        vsub.f32 q9, q10, q9
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_mul(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q10, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vmul.f32 q8, q8, q10
        vmul.f32 q9, q9, q10
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_div(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q8, r12
    2:
        vmov q0, q8
        vmov q1, q8
        vld1.32 {d4-d7}, [r0]
        vdiv.f32 s8, s8, s0
        vdiv.f32 s9, s9, s1
        vdiv.f32 s10, s10, s2
        vdiv.f32 s11, s11, s3
        vdiv.f32 s12, s12, s4
        vdiv.f32 s13, s13, s5
        vdiv.f32 s14, s14, s6
        vdiv.f32 s15, s15, s7
        subs r1, r1, #8
        vst1.32 {d4-d7}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_divinto(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        ldr r12, [r2, #0]
        vdup.32 q8, r12
    2:
        vmov q0, q8
        vmov q1, q8
        vld1.32 {d4-d7}, [r0]
        vdiv.f32 s0, s0, s8
        vdiv.f32 s1, s1, s9
        vdiv.f32 s2, s2, s10
        vdiv.f32 s3, s3, s11
        vdiv.f32 s4, s4, s12
        vdiv.f32 s5, s5, s13
        vdiv.f32 s6, s6, s14
        vdiv.f32 s7, s7, s15
        subs r1, r1, #8
        vst1.32 {d0-d3}, [r0]!
        bne 2b
        bx lr
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_min(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q10, r12
        vld1.32 {d22[], d23[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vmin.f32 q8, q8, q10
        vmin.f32 q9, q9, q10
        vadd.f32 q8, q8, q11
        vadd.f32 q9, q9, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_max(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q12, r12
        vld1.32 {d26[], d27[]}, [r3]!
    2:
        vceq.f32 q8, q12, q12
        vceq.f32 q9, q12, q12
        vld1.32 {d20-d23}, [r0]
        vmax.f32 q10, q10, q12
        vmax.f32 q11, q11, q12
        vbsl q8, q10, q12
        vbsl q9, q11, q12
        vadd.f32 q8, q8, q13
        vadd.f32 q9, q9, q13
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_prelu(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        vld1.32 {d30[], d31[]}, [r3]!
        ldr r12, [r2, #0]
        vdup.32 q14, r12
    2:
        vld1.32 {d16-d19}, [r0]
        vclt.f32 q10, q8, q15
        vclt.f32 q11, q9, q15
        vmul.f32 q12, q8, q14
        vmul.f32 q13, q9, q14
        vbsl q10, q12, q8
        vbsl q11, q13, q9
        subs r1, r1, #8
        vst1.32 {d20-d23}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_equal(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q10, r12
        vld1.32 {d22[], d23[]}, [r3]!
        vld1.32 {d24[], d25[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vceq.f32 q8, q8, q10
        vceq.f32 q9, q9, q10
        vbsl q8, q11, q12
        vbsl q9, q11, q12
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_less(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q10, r12
        vld1.32 {d22[], d23[]}, [r3]!
        vld1.32 {d24[], d25[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vclt.f32 q8, q8, q10
        vclt.f32 q9, q9, q10
        vbsl q8, q11, q12
        vbsl q9, q11, q12
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}

#[unsafe(naked)]
unsafe extern "C" fn with_same_lessorequal(_: *mut f32, _: usize, _: *const f32) {
    naked_asm!("
        .fpu neon
        adr r3, 3f
        ldr r12, [r2, #0]
        vdup.32 q12, r12
        vld1.32 {d26[], d27[]}, [r3]!
        vld1.32 {d28[], d29[]}, [r3]!
    2:
        vld1.32 {d16-d19}, [r0]
        vceq.f32 q10, q8, q12
        vceq.f32 q11, q9, q12
        vbsl q10, q13, q14
        vbsl q11, q13, q14
        vclt.f32 q8, q8, q12
        vclt.f32 q9, q9, q12
        vbsl q8, q13, q10
        vbsl q9, q13, q11
        subs r1, r1, #8
        vst1.32 {d16-d19}, [r0]!
        bne 2b
        bx lr
        .balign 4
    3:
        .4byte 0x3f800000  @ 1.0
        .4byte 0x00000000  @ 0.0
    ", options(raw))
}
