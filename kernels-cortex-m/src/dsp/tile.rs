//! The inner loop of static GEMMs: three rows against two columns.
//!
//! The rows are widened once, into the order in which the loop loads them. Weights stay bytes in
//! flash, and each is widened once for three rows. 24 multiply-adds take 19 instructions.
//!
//! ```text
//! r0-r5   two accs for each row          r9, r10  four weights of each column
//! r6-r8   two input of each row          r11      two of those, widened
//! lr      input                          r12      weights
//! ```

use core::arch::asm;

use qmote_kernels::Weights;
use qmote_kernels::board::{GROUP, PITCH, Quads, ROWS, suit_tiles};
use qmote_kernels::driver::Rows;

/// Groups in a turn of the loop.
const UNROLL: usize = 8;

/// See [`QPieces::prepare`](qmote_kernels::board::QPieces::prepare),
/// also for what makes it safe.
///
/// A group has values 0 and 2 of each row, then values 1 and 3.
#[inline(always)]
pub unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
    if !suit_tiles(rows, weights, workspace) {
        return false;
    }
    let (words, target) = (rows.depth / 4, workspace.as_mut_ptr());
    // SAFETY: the rows have that many whole words, and the workspace a group for each word.
    unsafe {
        if words > 0 {
            widen(rows.start, rows.stride, words, target);
        }
        if !rows.depth.is_multiple_of(4) {
            let mut last = [[0; 4]; ROWS];
            for (row, last) in last.iter_mut().enumerate() {
                let rest = rows.row(row).as_chunks::<4>().1;
                last.iter_mut().zip(rest).for_each(|(last, &input)| *last = input);
            }
            widen(last.as_ptr().cast(), 4, 1, target.add(GROUP * words));
        }
    }
    true
}

/// # Safety
///
/// Three rows, `stride` apart, have `words` words, at least one, and `target` a group for each.
#[inline(always)]
unsafe fn widen(inputs: *const i8, stride: usize, words: usize, target: *mut u32) {
    // SAFETY: each turn reads a word of each row, at any alignment, and writes one group.
    unsafe {
        asm!(
            "2: ldr r5, [{inputs}, {stride}, lsl #1]",
            "ldr r4, [{inputs}, {stride}]",
            "ldr r3, [{inputs}], #4",
            "sxtb16 r0, r3; sxtb16 r1, r4; sxtb16 r2, r5",
            "sxtb16 r3, r3, ror #8; sxtb16 r4, r4, ror #8; sxtb16 r5, r5, ror #8",
            "stmia {target}!, {{r0-r5}}",
            "subs {words}, #1",
            "bne 2b",
            inputs = inout(reg) inputs => _,
            stride = in(reg) stride,
            words = inout(reg) words => _,
            target = inout(reg) target => _,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            options(nostack),
        );
    }
}

/// Multiplies two values of each row by the two weights in r11, and starts or adds to their
/// accumulators.
macro_rules! rows {
    (start $a:literal $b:literal $c:literal) => {
        concat!("smuad ", $a, ", r6, r11; smuad ", $b, ", r7, r11; smuad ", $c, ", r8, r11\n")
    };
    (add $a:literal $b:literal $c:literal) => {
        concat!(
            concat!("smlad ", $a, ", r6, r11, ", $a, "\n"),
            concat!("smlad ", $b, ", r7, r11, ", $b, "\n"),
            concat!("smlad ", $c, ", r8, r11, ", $c, "\n"),
        )
    };
}

/// Takes the next group of values and of weights.
macro_rules! group {
    ($first:ident) => {
        concat!(
            "ldrd r9, r10, [r12], #16\n",
            "ldmia lr!, {{r6-r8}}\n",
            "sxtb16 r11, r9\n",
            rows!($first "r0" "r2" "r4"),
            "sxtb16 r11, r10\n",
            rows!($first "r1" "r3" "r5"),
            "ldmia lr!, {{r6-r8}}\n",
            "sxtb16 r11, r9, ror #8\n",
            rows!(add "r0" "r2" "r4"),
            "sxtb16 r11, r10, ror #8\n",
            rows!(add "r1" "r3" "r5"),
        )
    };
}

/// See [`QPieces::accumulate_tile`](qmote_kernels::board::QPieces::accumulate_tile),
/// also for what makes it safe.
#[inline(always)]
pub unsafe fn accumulate(prepared: &[u32], depth: usize, weights: *const i8, (acc, quads): Quads) {
    /// 19 instructions of 4 bytes.
    const GROUP_BYTES: usize = 76;
    let later = depth.div_ceil(4) - 1;
    // SAFETY: the loop reads the prepared groups and as many of each quad, and fills the quads of a
    // tile. r6 and r7 cannot be declared, so it saves them itself.
    unsafe {
        asm!(
            // The first group starts the accumulators. The loop is then entered so far before its
            // end that whole turns are left.
            "push {{r6, r7}}",
            ".p2align 2", // `adr` rounds its own address down to a word.
            "adr.w r6, 4f + 1",
            "sub r6, r6, r8",
            "push {{r0-r6}}",
            "mov lr, r4",
            "2:",
            group!(start),
            "ldr pc, [sp, #24]",
            "3:",
            ".rept {unroll}",
            group!(add),
            ".endr",
            "4: ldr r11, [sp, #20]",
            "cmp lr, r11",
            "bne 3b",

            "ldm sp, {{r6-r9, lr}}",
            "strd r4, r5, [r6, #2 * {pitch}]",
            "strd r2, r3, [r6, #{pitch}]",
            "stmia r6!, {{r0, r1}}",
            // It goes back to a panel's second half after the first, and by 8 to the next panel.
            "sub r12, r7",
            "eor r7, r9",
            "strd r6, r7, [sp]",
            "cmp r6, r8",
            "bne 2b",
            "add sp, #28",
            "pop {{r6, r7}}",
            unroll = const UNROLL,
            pitch = const 4 * PITCH,
            inout("r0") acc => _,
            inout("r1") 16 * later + 8 => _,
            inout("r2") acc.add(4 * quads) => _,
            inout("r3") 16 * later => _,
            inout("r4") prepared.as_ptr() => _,
            inout("r5") prepared.as_ptr().add(GROUP * (later + 1)) => _,
            inout("r8") later % UNROLL * GROUP_BYTES => _,
            inout("r12") weights => _,
            out("r9") _, out("r10") _, out("r11") _, out("lr") _,
        );
    }
}
