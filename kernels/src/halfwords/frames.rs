//! Loops over the samples and the bins of a frame, four words a turn.

use core::arch::asm;

use bytemuck::cast;

use super::instruction;
use crate::portable;

const TURN: usize = 8;

/// The words of a turn. They are read one by one, since the values need not be aligned.
#[inline(always)]
fn words(values: &[i16; TURN]) -> impl Fn(usize) -> u32 {
    |index| cast([values[2 * index], values[2 * index + 1]])
}

/// Writes the word that `result` gives for each index of a turn.
#[inline(always)]
fn fill(outputs: &mut [i16; TURN], result: impl Fn(usize) -> u32) {
    let pairs = outputs.as_chunks_mut::<2>().0;
    pairs[0] = cast(result(0));
    pairs[1] = cast(result(1));
    pairs[2] = cast(result(2));
    pairs[3] = cast(result(3));
}

/// See [`Kernels::window_i16`](crate::Kernels::window_i16).
#[inline(always)]
pub fn window(values: &[i16], window: &[i16], shift: u32, outputs: &mut [i16]) {
    let whole = values.len().min(window.len()).min(outputs.len()) / TURN * TURN;
    let inputs = values.as_chunks().0.iter().zip(window.as_chunks().0);
    for (outputs, (values, factors)) in outputs.as_chunks_mut().0.iter_mut().zip(inputs) {
        fill(
            outputs,
            #[inline(always)]
            |index| {
                let (value, factor) = (words(values)(index), words(factors)(index));
                let narrow = |product: u32| {
                    instruction!("ssat {}, #16, {}", (product as i32).wrapping_shr(shift))
                };
                let low = narrow(instruction!("smulbb {}, {}, {}", value, factor));
                let high = narrow(instruction!("smultt {}, {}, {}", value, factor));
                instruction!("pkhbt {}, {}, {}, lsl #16", low, high)
            },
        );
    }
    portable::window_i16(&values[whole..], &window[whole..], shift, &mut outputs[whole..]);
}

/// See [`Kernels::extremes_i16`](crate::Kernels::extremes_i16).
#[inline(always)]
pub fn extremes(values: &[i16]) -> [i16; 2] {
    let ((turns, rest), mut low, mut high) = (values.as_chunks(), 0_u32, 0_u32);
    // SAFETY: it touches only its registers, and the flags by which it selects.
    let mut take = |word: u32| unsafe {
        asm!(
            "ssub16 {spare}, {word}, {low}; sel {low}, {low}, {word}",
            "ssub16 {spare}, {word}, {high}; sel {high}, {word}, {high}",
            word = in(reg) word,
            low = inout(reg) low,
            high = inout(reg) high,
            spare = out(reg) _,
            options(pure, nomem, nostack),
        )
    };
    for word in turns.iter().map(words) {
        take(word(0));
        take(word(1));
        take(word(2));
        take(word(3));
    }
    let ([a, b], [c, d]): ([i16; 2], [i16; 2]) = (cast(low), cast(high));
    let [least, most] = portable::extremes_i16(rest);
    [least.min(a).min(b), most.max(c).max(d)]
}

/// See [`Kernels::shift_i16`](crate::Kernels::shift_i16).
#[inline(always)]
pub fn shift(values: &[i16], shift: u32, outputs: &mut [i16]) {
    let (whole, shift) = (values.len().min(outputs.len()) / TURN * TURN, shift % 16);
    let kept = cast::<_, u32>([u16::MAX << shift; 2]);
    for (outputs, values) in outputs.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0) {
        fill(
            outputs,
            #[inline(always)]
            |index| words(values)(index) << shift & kept,
        );
    }
    portable::shift_i16(&values[whole..], shift, &mut outputs[whole..]);
}

/// See [`Kernels::energy_i16`](crate::Kernels::energy_i16).
#[inline(always)]
pub fn energy(bins: &[[i16; 2]], outputs: &mut [u32]) {
    for (output, &bin) in outputs.iter_mut().zip(bins) {
        *output = instruction!("smuad {0}, {1}, {1}", cast::<_, u32>(bin));
    }
}
