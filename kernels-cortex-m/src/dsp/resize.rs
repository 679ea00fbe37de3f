//! Linear interpolation of int8 images.

use core::arch::asm;

use qmote_kernels::portable;
use qmote_kernels::resize::{Blend, Samples, WEIGHT_BITS};

use crate::quantized::resize::{each_sample, is_int8};

/// See [`Kernels::interpolate`](qmote_kernels::Kernels::interpolate). A channel's two values are
/// packed into one word, for `smuad`.
pub fn interpolate<T: Blend>(samples: &Samples<T>, line: &mut [T::Wide]) {
    if !is_int8::<T>() {
        return portable::interpolate(samples, line);
    }
    each_sample(samples, line, |[mut near, mut far], weights, results| {
        let (quads, rest) = results.as_chunks_mut::<4>();
        // SAFETY: both pixels have a value for each result; `ldr` takes any alignment.
        unsafe {
            if !quads.is_empty() {
                asm!(
                    "2: ldr r0, [{near}], #4; ldr r2, [{far}], #4",
                    "pkhbt r1, r0, r2, lsl #16; pkhtb r3, r2, r0, asr #16",
                    "sxtb16 r0, r1; sxtb16 r1, r1, ror #8; sxtb16 r2, r3; sxtb16 r3, r3, ror #8",
                    ".irp x, r0, r1, r2, r3",
                    r"smuad \x, \x, {weights}",
                    ".endr",
                    "stm {results}!, {{r0-r3}}",
                    "subs {count}, #1",
                    "bne 2b",
                    near = inout(reg) near,
                    far = inout(reg) far,
                    weights = in(reg) bytemuck::cast::<_, u32>(weights),
                    results = inout(reg) quads.as_mut_ptr() => _,
                    count = inout(reg) quads.len() => _,
                    out("r0") _, out("r1") _, out("r2") _, out("r3") _,
                    options(nostack),
                );
            }
            for (at, result) in rest.iter_mut().enumerate() {
                *result = i8::across([*near.add(at), *far.add(at)], weights.map(i32::from));
            }
        }
    })
}

/// See [`Kernels::blend`](qmote_kernels::Kernels::blend).
pub fn blend<T: Blend>([near, far]: [&[T::Wide]; 2], weights: [T::Wide; 2], output: &mut [T]) {
    let quads = if is_int8::<T>() { output.len().min(near.len()).min(far.len()) / 4 } else { 0 };
    if quads > 0 {
        let weights: [i32; 2] = bytemuck::cast(weights);
        // SAFETY: all three slices have that many quads, and the lines are aligned words.
        unsafe {
            asm!(
                "2: ldm {near}!, {{r0-r3}}",
                ".irp x, r0, r1, r2, r3",
                r"ldr r4, [{far}], #4; mul \x, \x, {first}; mla \x, r4, {second}, \x",
                r"add \x, \x, \x, asr #31; add \x, #1 << ({bits} - 1); asrs \x, #{bits}",
                r"strb \x, [{output}], #1",
                ".endr",
                "subs {count}, #1",
                "bne 2b",
                bits = const 2 * WEIGHT_BITS,
                near = inout(reg) near.as_ptr() => _,
                far = inout(reg) far.as_ptr() => _,
                output = inout(reg) output.as_mut_ptr() => _,
                first = in(reg) weights[0],
                second = in(reg) weights[1],
                count = inout(reg) quads => _,
                out("r0") _, out("r1") _, out("r2") _, out("r3") _, out("r4") _,
                options(nostack),
            );
        }
    }
    let rest = [near, far].map(|line| line.get(4 * quads..).unwrap_or_default());
    portable::blend(rest, weights, output.get_mut(4 * quads..).unwrap_or_default())
}
