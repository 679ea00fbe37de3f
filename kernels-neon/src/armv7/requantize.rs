//! From accumulators to outputs: the pieces that every quantized routine ends with, and the two
//! kernels that are nothing else.

use qmote_kernels::quantized::{Multiplier, OutputStage, Requantization};
use qmote_kernels::{Matrix, MatrixMut, portable};

use super::Neon;
use super::routine::{each, routine, times};

/// The multipliers of `N` lanes, as vectors.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scales<const N: usize> {
    pub fractions: [i32; N],
    /// The shifts to the right, negated.
    pub right: [i32; N],
    pub left: [i32; N],
}

impl<const N: usize> Scales<N> {
    pub fn new(multiplier: impl Fn(usize) -> Multiplier) -> Self {
        let all: [Multiplier; N] = core::array::from_fn(multiplier);
        Self {
            fractions: all.map(|it| it.fraction),
            right: all.map(|it| -i32::from(it.right % 32)),
            left: all.map(|it| (it.left % 32).into()),
        }
    }

    /// Of the columns from `first` on, and their bias. Those past the padding are 0.
    pub fn of_columns(by: &Requantization, first: usize) -> ([i32; N], Self) {
        let words =
            |all: &[i32]| all.get(first..).and_then(<[_]>::first_chunk).copied().unwrap_or([0; N]);
        let shifts =
            by.shifts().get(first..).and_then(<[_]>::first_chunk).copied().unwrap_or([0; N]);
        let (right, left) =
            (shifts.map(|it| i32::from(it.min(0))), shifts.map(|it| i32::from(it.max(0))));
        (words(by.bias()), Self { fractions: words(by.fractions()), right, left })
    }

    /// Whether they need all of `scale!`, and not only its product and its last shift.
    pub fn are_general(&self, stage: OutputStage) -> bool {
        stage.is_signed() || self.left.iter().any(|&shift| shift != 0)
    }
}

/// An [`OutputStage`] as three vectors.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stage([i16; 8], [i8; 16], [i8; 16]);

impl From<OutputStage> for Stage {
    fn from(OutputStage { zero, low, high }: OutputStage) -> Self {
        Self([zero; 8], [low; 16], [high; 16])
    }
}

/// `Multiplier::apply` on q registers, each given with its scratch register, fraction, right shift
/// and left shift. `vrshl` rounds halves up, so 1 is first taken from what is negative and will be
/// shifted. With `unless`, a register that is 0 skips that and the left shift. It uses the labels 8
/// and 9.
macro_rules! scale {
    ($(unless $flag:literal:)? $(($x:literal, $scratch:literal, $fraction:literal $right:literal $left:literal))*) => {
        concat!(
            $("cmp ", $flag, ", #0\n", "beq 8f\n",)?
            $("vshl.s32 q", $x, ", q", $x, ", q", $left, "\n",)*
            "8:\n",
            $("vqrdmulh.s32 q", $x, ", q", $x, ", q", $fraction, "\n",)*
            $("cmp ", $flag, ", #0\n", "beq 9f\n",)?
            $("vand q", $scratch, ", q", $x, ", q", $right, "\n", "vsra.s32 q", $x, ", q", $scratch, ", #31\n",)*
            "9:\n",
            $("vrshl.s32 q", $x, ", q", $x, ", q", $right, "\n",)*
        )
    };
}

/// `OutputStage::apply` from q registers to the first of them, with a `Stage` in three others. Two
/// fill its lower half, and four all of it. The d registers are the halves of the first two.
macro_rules! narrow {
    ([$a:literal $b:literal] = [$low:literal $high:literal], $zero:literal, $least:literal $most:literal) => {
        concat!(
            "vqmovn.s32 d", $low, ", q", $a, "\n",
            "vqmovn.s32 d", $high, ", q", $b, "\n",
            "vqadd.s16 q", $a, ", q", $a, ", q", $zero, "\n",
            "vqmovn.s16 d", $low, ", q", $a, "\n",
            "vmax.s8 d", $low, ", d", $low, ", d", $least, "\n",
            "vmin.s8 d", $low, ", d", $low, ", d", $most, "\n",
        )
    };
    ([$a:literal $b:literal $c:literal $d:literal] = [$($half:literal)*], $zero:literal $least:literal $most:literal) => {
        narrow!(@four [$a $b $c $d] [$($half)*] $zero $least $most)
    };
    (@four [$a:literal $b:literal $c:literal $d:literal] [$a0:literal $a1:literal $b0:literal $b1:literal] $zero:literal $least:literal $most:literal) => {
        concat!(
            "vqmovn.s32 d", $a0, ", q", $a, "\n",
            "vqmovn.s32 d", $a1, ", q", $b, "\n",
            "vqmovn.s32 d", $b0, ", q", $c, "\n",
            "vqmovn.s32 d", $b1, ", q", $d, "\n",
            "vqadd.s16 q", $a, ", q", $a, ", q", $zero, "\n",
            "vqadd.s16 q", $b, ", q", $b, ", q", $zero, "\n",
            "vqmovn.s16 d", $a0, ", q", $a, "\n",
            "vqmovn.s16 d", $a1, ", q", $b, "\n",
            "vmax.s8 q", $a, ", q", $a, ", q", $least, "\n",
            "vmin.s8 q", $a, ", q", $a, ", q", $most, "\n",
        )
    };
}

pub(super) use {narrow, scale};

/// The terms of eight columns or channels, in the order that they are loaded.
#[repr(C)]
pub struct Terms {
    pub bias: [i32; 8],
    pub scales: Scales<8>,
    pub stage: Stage,
}

impl Terms {
    pub fn of_columns(by: &Requantization, first: usize) -> Self {
        let (bias, scales) = Scales::of_columns(by, first);
        Self { bias, scales, stage: by.output_stage().into() }
    }
}

/// See [`Kernels::requantize`](qmote_kernels::Kernels::requantize).
pub fn requantize(_: Neon, acc: Matrix<u32>, by: &Requantization, mut output: MatrixMut<i8>) {
    let (rows, width) =
        (acc.rows().min(output.rows()), acc.columns().min(output.columns()).min(by.bias().len()));
    let Some(last) = width.checked_sub(8) else { return portable::requantize(acc, by, output) };
    let strides = [acc.stride().wrapping_mul(size_of::<u32>()), output.stride()];
    for first in (0..width).step_by(8).map(|first| first.min(last)) {
        let (acc, output) =
            (acc.as_ptr().wrapping_add(first).cast(), output.as_mut_ptr().wrapping_add(first));
        // SAFETY: the token proves NEON, and both sides have these rows of eight.
        unsafe {
            requantize_rows(&Terms::of_columns(by, first), &Strip { acc, output, rows, strides })
        };
    }
}

/// See [`Kernels::rescale`](qmote_kernels::Kernels::rescale).
pub fn rescale(_: Neon, acc: &[i32], by: Multiplier, stage: OutputStage, outputs: &mut [i8]) {
    let rows = if by.left == 0 { acc.len().min(outputs.len()) / 8 } else { 0 };
    let terms = Terms { bias: [0; 8], scales: Scales::new(|_| by), stage: stage.into() };
    let strip = Strip { acc: acc.as_ptr(), output: outputs.as_mut_ptr(), rows, strides: [32, 8] };
    // SAFETY: the token proves NEON, and both sides have that many rows of eight.
    unsafe { requantize_rows(&terms, &strip) };
    portable::rescale(&acc[8 * rows..], by, stage, &mut outputs[8 * rows..]);
}

/// Rows of eight accumulators and their outputs. The strides count bytes.
#[repr(C)]
struct Strip {
    acc: *const i32,
    output: *mut i8,
    rows: usize,
    strides: [usize; 2],
}

#[unsafe(naked)]
unsafe extern "C" fn requantize_rows(terms: &Terms, strip: &Strip) {
    routine!("neon";
        "vpush {{d8-d13}}",
        "vldm r0!, {{d16-d31}}",
        "vldm r0, {{d8-d13}}",
        "ldm r1, {{r0-r3, r12}}",
        times!("r2",
            "vld1.32 {{d0-d3}}, [r0], r3",
            each!("vadd.i32", [0 1], [8 9]),
            scale!((0, 2, 10 12 14) (1, 3, 11 13 15)),
            narrow!([0 1] = [0 1], 4, 10 12),
            "vst1.8 {{d0}}, [r1], r12",
        ),
        "vpop {{d8-d13}}",
    )
}
