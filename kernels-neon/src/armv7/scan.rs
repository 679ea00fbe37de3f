//! The range and the sums of a slice, sixteen values a turn.
//!
//! ```text
//! r0  values    r1  blocks    q0..q3  a block    q8..q11  the extremes, or the partial sums
//! ```

use qmote_kernels::{Range, SUM_LANES};

use super::Neon;
use super::routine::{clear, each, routine, splat, times};
use crate::assembly::{lines, op};
use crate::blocks::padded;

/// The extremes of the values' bits. NEON's float comparisons would flush subnormals, and a range
/// that is off by one of those changes the scale of a whole tensor.
#[repr(C)]
struct Extremes {
    /// The largest value, unless all are negative.
    signed_max: i32,
    /// The smallest value, if any is negative.
    unsigned_max: u32,
    /// The end of the range that the other two miss.
    unsigned_min: u32,
}

/// See [`Kernels::range`](qmote_kernels::Kernels::range).
pub fn range(_: Neon, values: &[f32]) -> Range {
    let Some(first) = values.first().map(|first| first.to_bits()) else { return Range::EMPTY };
    let mut found = Extremes { signed_max: first as i32, unsigned_max: first, unsigned_min: first };
    let (blocks, rest) = values.as_chunks();
    // SAFETY: the token proves NEON, and it reads just these blocks.
    unsafe { extend(blocks.as_ptr(), blocks.len(), &mut found) };
    for bits in rest.iter().map(|value| value.to_bits()) {
        found.signed_max = found.signed_max.max(bits as i32);
        found.unsigned_max = found.unsigned_max.max(bits);
        found.unsigned_min = found.unsigned_min.min(bits);
    }
    // A NaN lies beyond the infinity of its sign, so it is always one of these.
    let low = if (found.unsigned_max as i32) < 0 { found.unsigned_max } else { found.unsigned_min };
    let high = if found.signed_max < 0 { found.unsigned_min } else { found.signed_max as u32 };
    Range::new(f32::from_bits(low), f32::from_bits(high))
}

/// Whether any value other than a zero is smaller in magnitude than `limit`, which is positive.
pub fn any_below(_: Neon, values: &[f32], limit: f32) -> bool {
    let (blocks, rest) = values.as_chunks();
    // SAFETY: the token proves NEON, and it reads just these blocks.
    let least = unsafe { least_key(blocks.as_ptr(), blocks.len()) };
    rest.iter().fold(least, |least, &value| least.min(key(value))) < key(limit)
}

/// Orders floats by magnitude, with the zeros last.
fn key(value: f32) -> u32 {
    (value.to_bits() << 1).wrapping_sub(1)
}

/// [`Kernels::sum`](qmote_kernels::Kernels::sum) of the values, or of their squares.
pub fn sum<const SQUARES: bool>(_: Neon, values: &[f32]) -> f32 {
    let (blocks, rest) = values.as_chunks();
    // No partial sum is ever -0, so adding +0 changes none.
    let last = if rest.is_empty() { &[0.0; SUM_LANES] } else { &padded(rest, 0.0) };
    // SAFETY: the token proves NEON, and it reads just these blocks.
    f32::from_bits(unsafe { sum_blocks::<SQUARES>(blocks.as_ptr(), blocks.len(), last) })
}

macro_rules! load_block {
    ($pointer:literal) => {
        concat!(
            op!("vld1.32 {{d0-d3}}, [", $pointer, "]!"),
            op!("vld1.32 {{d4-d7}}, [", $pointer, "]!")
        )
    };
}

/// Takes q registers into the three extremes, which are in q8, q9 and q10.
macro_rules! take_in {
    ($($values:literal)*) => {
        concat!($(
            op!("vmax.s32 q8, q8, q", $values),
            op!("vmax.u32 q9, q9, q", $values),
            op!("vmin.u32 q10, q10, q", $values),
        )*)
    };
}

/// Merges the lanes of one extreme, and stores it.
macro_rules! store_across {
    ($pairwise:literal, $low:literal $high:literal) => {
        lines!(
            op!($pairwise, " d0, d", $low, ", d", $high),
            op!($pairwise, " d0, d0, d0"),
            "vst1.32 {{d0[0]}}, [r2]!",
        )
    };
}

/// Adds a block to the partial sums, which are in q8..q11.
macro_rules! add_block {
    ($pointer:literal) => {
        lines!(
            load_block!($pointer),
            ".if {squares}",
            each!("vmul.f32", [0 1 2 3], [0 1 2 3]),
            ".endif",
            each!("vadd.f32", [8 9 10 11], [0 1 2 3]),
        )
    };
}

#[unsafe(naked)]
unsafe extern "C" fn extend(blocks: *const [f32; 16], count: usize, extremes: &mut Extremes) {
    routine!("neon";
        "mov r3, r2",
        splat!("r3" => 16 17, 18 19, 20 21),
        times!("r1", load_block!("r0"), take_in!(0 1 2 3)),
        store_across!("vpmax.s32", 16 17),
        store_across!("vpmax.u32", 18 19),
        store_across!("vpmin.u32", 20 21),
    )
}

#[unsafe(naked)]
unsafe extern "C" fn least_key(blocks: *const [f32; 16], count: usize) -> u32 {
    routine!("neon";
        "vmov.i8 q8, #0xff",
        "vmov.i8 q9, #0xff",
        times!("r1",
            load_block!("r0"),
            each!("vadd.i32", [0 1 2 3], [0 1 2 3]),
            each!("vadd.i32", [0 1 2 3], "q9"),
            each!("vmin.u32", [0 2 0 8], [1 3 2 0]),
        ),
        "vpmin.u32 d0, d16, d17",
        "vpmin.u32 d0, d0, d0",
        "vmov r0, s0",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn sum_blocks<const SQUARES: bool>(
    blocks: *const [f32; SUM_LANES],
    count: usize,
    last: &[f32; SUM_LANES],
) -> u32 {
    routine!("neon", squares = SQUARES as u8;
        clear!(8 9 10 11),
        times!("r1", add_block!("r0")),
        add_block!("r2"),
        each!("vadd.f32", [8 9], [10 11]),
        "vadd.f32 q8, q8, q9",
        "vadd.f32 d0, d16, d17",
        "vpadd.f32 d0, d0, d0",
        "vmov r0, s0",
    )
}
