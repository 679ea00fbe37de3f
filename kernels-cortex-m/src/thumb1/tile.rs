//! The inner loop of static GEMMs: three rows against one column, two products a `muls`.
//!
//! `(w + 2^16 v) * (b + 2^16 a)` is `w b + 2^16 (w a + v b)` modulo 2^32. Unless a weight is -128,
//! both parts fit 16 bits, so the upper half, rounded, is the dot product. `asrs` leaves the
//! rounding bit in the carry, where `adcs` finds it. 12 multiply-adds take 36 instructions.
//!
//! ```text
//! r0-r2   a sum for each row             r8   16, the distance between groups
//! r3      two weights                    r9   four weights
//! r4-r6   two input of each row          r12  weights
//! r7      input                          lr   their end
//! ```

use core::arch::asm;

use qmote_kernels::board::{GROUP, PITCH, Quads, ROWS, suit_tiles};
use qmote_kernels::driver::Rows;
use qmote_kernels::{Layout, Weights};

/// See [`QPieces::prepare`](qmote_kernels::board::QPieces::prepare),
/// also for what makes it safe.
///
/// A group has values 0 and 3 of each row, then values 1 and 2.
#[inline(never)]
pub unsafe fn prepare(rows: Rows<i8>, weights: &Weights, workspace: &mut [u32]) -> bool {
    if !suit_tiles(rows, weights, workspace) || weights.lowest == i8::MIN {
        return false;
    }
    let pair = |a: i8, b: i8| ((i32::from(a) << 16) + i32::from(b)) as u32;
    for row in 0..ROWS {
        // SAFETY: all three rows are readable, and `suit_tiles` saw that the workspace has a group
        // for each word.
        unsafe {
            let ((words, rest), mut target) =
                (rows.row(row).as_chunks(), workspace.as_mut_ptr().add(row));
            let mut push = |[a, b, c, d]: [i8; 4]| {
                (*target, *target.add(ROWS)) = (pair(a, d), pair(b, c));
                target = target.wrapping_add(GROUP);
            };
            words.iter().for_each(|&word| push(word));
            if let [first, rest @ ..] = rest {
                let input = |index| rest.get(index).copied().unwrap_or(0);
                push([*first, input(0), input(1), 0]);
            }
        }
    }
    true
}

/// Adds the products of the outer bytes of r4 with the next two values of each row.
macro_rules! outer_weights {
    () => {
        concat!(
            "sxtb r3, r4; asrs r4, #24; lsls r4, #16; adds r3, r4\n",
            "ldm r7!, {{r4-r6}}\n",
            "muls r4, r3, r4; asrs r4, #16; adcs r0, r4\n",
            "muls r5, r3, r5; asrs r5, #16; adcs r1, r5\n",
            "muls r6, r3, r6; asrs r6, #16; adcs r2, r6\n",
        )
    };
}

/// See [`QPieces::accumulate_tile`](qmote_kernels::board::QPieces::accumulate_tile),
/// also for what makes it safe.
#[inline(never)]
pub unsafe fn accumulate(prepared: &[u32], depth: usize, weights: *const i8, (acc, quads): Quads) {
    let groups = depth.div_ceil(4);
    const { assert!(Layout::Nr4Kr4.panel_columns() * Layout::Nr4Kr4.group_depth() == 16) };
    // SAFETY: the loop reads the prepared groups and as many of each quad, and fills the quads of a
    // tile, which is 16-aligned. The high registers cannot be operands, nor can r6 and r7 be
    // declared, so it saves those two itself.
    unsafe {
        asm!(
            "push {{r0-r2, r6, r7}}",
            "mov r10, r3; mov r12, r4; mov lr, r5",
            "movs r0, #16; mov r8, r0",
            "2: movs r0, #0; movs r1, #0; movs r2, #0",
            "ldr r7, [sp]",
            "3: mov r4, r12; add r12, r8",
            "ldr r4, [r4]",
            "mov r9, r4",
            outer_weights!(),
            "mov r4, r9; rev16 r4, r4",
            outer_weights!(),
            "cmp r7, lr",
            "bne 3b",

            // r10 has the accumulators.
            "mov r3, r10",
            "movs r4, #1; lsls r4, #{pitch}",
            "str r1, [r3, r4]; lsls r4, #1; str r2, [r3, r4]",
            "stm r3!, {{r0}}",
            "mov r10, r3",
            // Go back for the next column, unless the panel is done.
            "mov r4, r12; subs r4, #12",
            "lsls r0, r3, #28",
            "beq 4f",
            "ldr r0, [sp, #4]; subs r4, r0",
            "4: mov r12, r4",
            "ldr r0, [sp, #8]",
            "cmp r3, r0",
            "bne 2b",
            "pop {{r0-r2, r6, r7}}",
            pitch = const (4 * PITCH).ilog2(),
            inout("r0") prepared.as_ptr() => _,
            inout("r1") 16 * (groups - 1) => _,
            inout("r2") acc.add(4 * quads) => _,
            inout("r3") acc => _,
            inout("r4") weights => _,
            inout("r5") prepared.as_ptr().add(GROUP * groups) => _,
            out("r8") _, out("r9") _, out("r10") _, out("r12") _, out("lr") _,
        );
    }
}
