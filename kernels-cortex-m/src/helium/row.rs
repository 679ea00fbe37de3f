//! The inner loop of the int8 GEMM: one row against four columns, 16 deep a turn.
//!
//! ```text
//! q0  input       r0, r2, r4, r8  the accs of a quad: `vmladava` adds to even registers only
//! q1  weights     q2              the first input; in other layouts, where a column's words lie
//! q3-q7  with a long row, the input after those of q2
//! ```
//!
//! Loads alternate with dot products, since the core overlaps the two.

use qmote_kernels::Layout;
use qmote_kernels::board::gemm::{self, Operands, Quad};

/// See [`Pieces::accumulate_row`](qmote_kernels::board::gemm::Pieces::accumulate_row),
/// also for what makes it safe.
///
/// It is never inlined because it overwrites the predicate register, which `asm!` cannot declare.
#[inline(never)]
pub unsafe fn accumulate(operands: Operands, acc: &mut [Quad]) {
    let Operands { inputs, weights, first_quad } = operands;
    if weights.layout == Layout::Nr4Kr16 {
        let start = 4 * first_quad * Layout::Nr4Kr16.padded_depth(inputs.len());
        // SAFETY: quads follow one another in this layout, and the weights hold all of `acc`.
        unsafe {
            let weights = weights.values.as_ptr().add(start);
            if inputs.len() >= HELD {
                held(inputs, weights, acc)
            } else {
                contiguous(inputs, weights, acc)
            }
        }
    } else if operands.aligned() {
        let stride = 4 * weights.layout.panel_columns();
        for (index, acc) in acc.iter_mut().enumerate() {
            // SAFETY: a quad has an aligned group for each word of values, whole or not.
            *acc = unsafe { gathered(inputs, operands.quad(index), stride) };
        }
    } else {
        gemm::accumulate_any(operands, acc)
    }
}

/// Adds `depth` more products to each sum of a quad. `$load` brings a column's weights to q1.
macro_rules! accumulate {
    ($load:literal $(, $advance:literal)?) => {
        concat!(
            "wlstp.8 lr, {depth}, 4f\n",
            "3: vldrb.8 q0, [{inputs}], #16\n",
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

/// The first 16 values stay in q2, and their products start each sum, which so needs no clearing.
///
/// # Safety
///
/// `weights` has a panel of the `Nr4Kr16` layout for each of `acc`.
#[inline(always)]
unsafe fn contiguous(inputs: &[i8], weights: *const i8, acc: &mut [Quad]) {
    if acc.is_empty() || inputs.is_empty() {
        return acc.fill([0; 4]);
    }
    let (acc, later) = (acc.as_mut_ptr_range(), inputs.get(16..).unwrap_or_default());
    // SAFETY: predication stops the loads of values at the row's end, a panel is padded to whole
    // groups of 16, and each turn writes one of `acc`.
    unsafe {
        vector_asm!(
            "vctp.8 r0",
            "vpst",
            "vldrbt.8 q2, [{inputs}]",
            "2: mov {inputs}, {later}",
            ".irp sum, r0, r2, r4, r8",
            "vldrb.8 q1, [{weights}], #16",
            r"vmladav.s8 \sum, q2, q1",
            ".endr",
            accumulate!("vldrb.8 q1, [{weights}], #16"),
            "stmia {acc}!, {{r0, r2, r4, r8}}",
            "cmp {acc}, {end}",
            "bne 2b",
            inputs = inout(reg) inputs.as_ptr() => _,
            later = in(reg) later.as_ptr(),
            depth = in(reg) later.len(),
            weights = inout(reg) weights => _,
            acc = inout(reg) acc.start => _,
            end = in(reg) acc.end,
            inout("r0") inputs.len() => _,
            out("r2") _, out("r4") _, out("r8") _,
        );
    }
}

/// The number of values that q2-q7 hold.
const HELD: usize = 96;

/// [`contiguous`] for a long row, whose first [`HELD`] values are loaded only once.
///
/// # Safety
///
/// The row has that many values, and `weights` a panel of `Nr4Kr16` for each of `acc`.
#[inline(always)]
unsafe fn held(inputs: &[i8], weights: *const i8, acc: &mut [Quad]) {
    if acc.is_empty() {
        return;
    }
    let (acc, later) = (acc.as_mut_ptr_range(), inputs.get(HELD..).unwrap_or_default());
    // SAFETY: the row has the held values, predication stops the later loads at its end, a panel is
    // padded to whole groups of 16, and each turn writes one of `acc`.
    unsafe {
        vector_asm!(
            ".irp held, q2, q3, q4, q5, q6, q7",
            r"vldrb.8 \held, [{inputs}], #16",
            ".endr",
            "2: mov {inputs}, {later}",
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
            "stmia {acc}!, {{r0, r2, r4, r8}}",
            "cmp {acc}, {end}",
            "bne 2b",
            inputs = inout(reg) inputs.as_ptr() => _,
            later = in(reg) later.as_ptr(),
            depth = in(reg) later.len(),
            weights = inout(reg) weights => _,
            acc = inout(reg) acc.start => _,
            end = in(reg) acc.end,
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
/// `weights` is 4-aligned, with 16 readable bytes every `stride` for each started word of `inputs`.
#[inline(always)]
unsafe fn gathered(inputs: &[i8], weights: *const i8, stride: usize) -> Quad {
    let mut acc = [0; 4];
    // SAFETY: predication leaves out each word whose first value is past the row's end.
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
            inputs = inout(reg) inputs.as_ptr() => _,
            depth = in(reg) inputs.len(),
            weights = inout(reg) weights => _,
            stride = in(reg) stride,
            out("r0") acc[0], out("r2") acc[1], out("r4") acc[2], out("r8") acc[3],
        );
    }
    acc
}
