//! The inner loop of the int8 product: one row against four columns, 16 deep a turn.
//!
//! ```text
//! q0  codes       r0, r2, r4, r8  the sums of a quad: `vmladava` adds to even registers only
//! q1  weights     q2              the first codes; in other layouts, where a column's words lie
//! q3-q7  with a long row, the codes after those of q2
//! ```
//!
//! Loads alternate with dot products, since the core overlaps the two.

use qmote_kernels::Layout;

use crate::gemm::{self, Operands, Quad};

/// See [`Pieces::sums`](crate::gemm::Pieces::sums), also for what makes it safe.
///
/// It is never inlined because it overwrites the predicate register, which `asm!` cannot declare.
#[inline(never)]
pub unsafe fn sums(operands: Operands, sums: &mut [Quad]) {
    let Operands { codes, weights, first_quad } = operands;
    if weights.layout == Layout::Nr4Kr16 {
        let start = 4 * first_quad * Layout::Nr4Kr16.padded_depth(codes.len());
        // SAFETY: quads follow one another in this layout, and the caller vouches for these.
        unsafe {
            let weights = weights.values.as_ptr().add(start);
            if codes.len() >= HELD {
                held(codes, weights, sums)
            } else {
                contiguous(codes, weights, sums)
            }
        }
    } else if operands.aligned() {
        let stride = 4 * weights.layout.panel_columns();
        for (index, sums) in sums.iter_mut().enumerate() {
            // SAFETY: a quad has an aligned group for each word of codes, whole or not.
            *sums = unsafe { gathered(codes, operands.quad(index), stride) };
        }
    } else {
        gemm::any_sums(operands, sums)
    }
}

/// Adds `depth` more products to each sum of a quad. `$load` brings a column's weights to q1.
macro_rules! accumulate {
    ($load:literal $(, $advance:literal)?) => {
        concat!(
            "wlstp.8 lr, {depth}, 4f\n",
            "3: vldrb.8 q0, [{codes}], #16\n",
            ".irp sum, r0, r2, r4, r8\n",
            $load,
            "\n vmladava.s8 \\sum, q0, q1\n",
            ".endr\n",
            $($advance, "\n",)?
            "letp lr, 3b\n",
            "4:",
        )
    };
}

/// The first 16 codes stay in q2, and their products start each sum, which so needs no clearing.
///
/// # Safety
///
/// `weights` has a panel of the `Nr4Kr16` layout for each of `sums`.
#[inline(always)]
unsafe fn contiguous(codes: &[i8], weights: *const i8, sums: &mut [Quad]) {
    if sums.is_empty() || codes.is_empty() {
        return sums.fill([0; 4]);
    }
    let (sums, later) = (sums.as_mut_ptr_range(), codes.get(16..).unwrap_or_default());
    // SAFETY: predication stops the loads of codes at the row's end, a panel is padded to whole
    // groups of 16, and each turn writes one of `sums`.
    unsafe {
        vector_asm!(
            "vctp.8 r0",
            "vpst",
            "vldrbt.8 q2, [{codes}]",
            "2: mov {codes}, {later}",
            ".irp sum, r0, r2, r4, r8",
            "vldrb.8 q1, [{weights}], #16",
            r"vmladav.s8 \sum, q2, q1",
            ".endr",
            accumulate!("vldrb.8 q1, [{weights}], #16"),
            "stmia {sums}!, {{r0, r2, r4, r8}}",
            "cmp {sums}, {end}",
            "bne 2b",
            codes = inout(reg) codes.as_ptr() => _,
            later = in(reg) later.as_ptr(),
            depth = in(reg) later.len(),
            weights = inout(reg) weights => _,
            sums = inout(reg) sums.start => _,
            end = in(reg) sums.end,
            inout("r0") codes.len() => _,
            out("r2") _, out("r4") _, out("r8") _,
        );
    }
}

/// The number of codes that q2-q7 hold.
const HELD: usize = 96;

/// [`contiguous`] for a long row, whose first [`HELD`] codes are loaded only once.
///
/// # Safety
///
/// As for [`contiguous`], and the row has that many codes.
#[inline(always)]
unsafe fn held(codes: &[i8], weights: *const i8, sums: &mut [Quad]) {
    if sums.is_empty() {
        return;
    }
    let (sums, later) = (sums.as_mut_ptr_range(), codes.get(HELD..).unwrap_or_default());
    // SAFETY: as in `contiguous`.
    unsafe {
        vector_asm!(
            ".irp held, q2, q3, q4, q5, q6, q7",
            r"vldrb.8 \held, [{codes}], #16",
            ".endr",
            "2: mov {codes}, {later}",
            ".irp sum, r0, r2, r4, r8",
            "vldrb.8 q1, [{weights}], #16",
            r"vmladav.s8 \sum, q2, q1",
            ".endr",
            ".irp held, q3, q4, q5, q6, q7",
            ".irp sum, r0, r2, r4, r8",
            "vldrb.8 q1, [{weights}], #16",
            r"vmladava.s8 \sum, \held, q1",
            ".endr",
            ".endr",
            accumulate!("vldrb.8 q1, [{weights}], #16"),
            "stmia {sums}!, {{r0, r2, r4, r8}}",
            "cmp {sums}, {end}",
            "bne 2b",
            codes = inout(reg) codes.as_ptr() => _,
            later = in(reg) later.as_ptr(),
            depth = in(reg) later.len(),
            weights = inout(reg) weights => _,
            sums = inout(reg) sums.start => _,
            end = in(reg) sums.end,
            out("r0") _, out("r2") _, out("r4") _, out("r8") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
        );
    }
}

/// A quad of a layout with groups of four, whose columns are gathered from four groups at a time.
///
/// # Safety
///
/// `weights` is 4-aligned, with 16 readable bytes every `stride` for each started word of `codes`.
#[inline(always)]
unsafe fn gathered(codes: &[i8], weights: *const i8, stride: usize) -> Quad {
    let mut sums = [0; 4];
    // SAFETY: predication leaves out each word whose first code is past the row's end.
    unsafe {
        vector_asm!(
            "movs r0, #0",
            "vidup.u32 q2, r0, #1",
            "vmul.i32 q2, q2, {stride}",
            "movs r0, #0; movs r2, #0; movs r4, #0; mov r8, r0",
            accumulate!(
                "vldrw.u32 q1, [{weights}, q2]; adds {weights}, #4",
                "add {weights}, {weights}, {stride}, lsl #2; subs {weights}, #16"
            ),
            codes = inout(reg) codes.as_ptr() => _,
            depth = in(reg) codes.len(),
            weights = inout(reg) weights => _,
            stride = in(reg) stride,
            out("r0") sums[0], out("r2") sums[1], out("r4") sums[2], out("r8") sums[3],
        );
    }
    sums
}
