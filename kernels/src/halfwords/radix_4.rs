//! A radix-4 stage of the 16-bit FFT, in 48 instructions for each butterfly.
//!
//! ```text
//! r0-r3  the four parts     r6  1/4, doubled    r8   input     lr   bytes between parts
//! r4     spare              r7  a half          r10  output    r11  bytes between results
//! r5     a twiddle                              r12  twiddles  r9   bytes between twiddles
//! [sp]   where the output of this bin ends, and that of the stage
//! ```

use core::arch::asm;

/// Both halves of `$x` times r6, rounded.
macro_rules! shrink {
    ($($x:literal)*) => {concat!($(
        "smlabb r4, ", $x, ", r6, r7; smlatb ", $x, ", ", $x, ", r6, r7\n",
        "pkhtb ", $x, ", ", $x, ", r4, asr #16\n",
    )*)};
}

/// A shrunk value can be doubled, which leaves each result in the top half of its sum.
macro_rules! rotate {
    ($x:literal, $twiddle:literal) => {
        concat!(
            concat!("ldr r5, ", $twiddle, "; sadd16 ", $x, ", ", $x, ", ", $x, "\n"),
            concat!("smlsd r4, ", $x, ", r5, r7; smladx ", $x, ", ", $x, ", r5, r7\n"),
            concat!("pkhtb ", $x, ", ", $x, ", r4, asr #16\n"),
        )
    };
}

macro_rules! load {
    () => {
        concat!(
            "add r4, r8, lr; ldr r3, [r4, lr, lsl #1]; ldr r2, [r8, lr, lsl #1]
            ldr r1, [r4]; ldr r0, [r8], #4\n",
            shrink!("r0" "r1" "r2" "r3"),
        )
    };
}

/// It sets the Z flag at the end of a bin, and leaves that end in r4.
macro_rules! add_and_store {
    () => {
        "sadd16 r4, r0, r2; ssub16 r0, r0, r2; sadd16 r5, r1, r3; ssub16 r1, r3, r1
        ssub16 r2, r4, r5; sadd16 r4, r4, r5; sasx r5, r0, r1; ssax r3, r0, r1
        add r0, r10, r11; str r3, [r0, r11, lsl #1]; str r2, [r10, r11, lsl #1]
        str r5, [r0]; str r4, [r10], #4
        ldr r4, [sp]; cmp r10, r4"
    };
}

/// See [`Sample::fours`](crate::fft::Sample::fours).
#[inline(always)]
pub fn stage(twiddles: &[[i16; 2]], count: usize, from: &[[i16; 2]], to: &mut [[i16; 2]]) {
    let bins = twiddles.len().min(from.len()).min(to.len()) / 4;
    if count == 0 || bins == 0 || !bins.is_multiple_of(count) {
        return;
    }
    // SAFETY: all three slices have `4 * bins` words, which the bins share out evenly, and `ldr` and
    // `str` take any alignment. It saves the registers that cannot be declared.
    unsafe {
        asm!(
            "push {{r6, r7, r9, r11}}",
            "mov r11, r0; mov lr, r1; mov r8, r2; mov r10, r3; mov r12, r4",
            "mov r9, #0; movw r6, #{quarter}; mov r7, #0x8000",
            "add r0, r10, lr; add r1, r10, r11; push {{r0, r1}}",
            // The twiddles of the first bin change no shrunk value.
            "2:", load!(), add_and_store!(),
            "bne 2b",
            "b 4f",
            "3:", load!(),
            rotate!("r1", "[r12]"), rotate!("r2", "[r12, r9]"), rotate!("r3", "[r12, r9, lsl #1]"),
            add_and_store!(),
            "bne 3b",
            "4: add r4, lr; str r4, [sp]",
            "add r9, lr; add r12, lr; add r8, lr; add r8, r8, lr, lsl #1",
            "ldr r4, [sp, #4]; cmp r10, r4",
            "bne 3b",
            "add sp, #8",
            "pop {{r6, r7, r9, r11}}",
            quarter = const 2 * (i16::MAX / 4),
            inout("r0") 4 * bins => _,
            inout("r1") 4 * count => _,
            inout("r2") from.as_ptr() => _,
            inout("r3") to.as_mut_ptr() => _,
            inout("r4") twiddles.as_ptr() => _,
            // Thumb-1, which never gets this code, must still parse it, and has no high operands.
            out("r5") _, out("r8") _, out("r10") _, out("r12") _, out("lr") _,
        );
    }
}
