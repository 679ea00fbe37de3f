//! Seeded comparisons of a kernel set with references that share no code with it.
//!
//! The suite needs only `alloc`, so the same checks run on hosts and on emulated boards. Each
//! check draws one random case and panics on a difference.

#![no_std]

extern crate alloc;

pub mod accuracy;
mod audio;
mod blocks;
mod bytes;
mod depthwise;
mod draw;
mod elementwise;
mod float_gemm;
mod gemm;
mod guarded;
mod images;
mod int16;
mod quantized;
mod windows;

pub use audio::*;
pub use blocks::*;
pub use bytes::*;
pub use depthwise::depthwise_convolutions_chain_their_taps;
pub use draw::Draw;
pub use elementwise::*;
pub use float_gemm::*;
pub use gemm::int8_gemms_are_exact;
pub use guarded::Guarded;
pub use images::*;
pub use int16::*;
pub use quantized::*;

/// Calls `$callback!` with the name of every check, each a `fn(impl Kernels, &mut Draw)`.
#[macro_export]
macro_rules! with_checks {
    ($callback:ident) => {
        $callback! {
            range_finds_the_extremes_and_any_nan
            quantizer_divides_and_rounds_ties_to_even
            int8_gemms_are_exact
            float_gemms_are_chains_of_fused_multiply_adds
            blocks_are_quantized_by_their_largest
            block_gemms_scale_each_block
            depthwise_convolutions_chain_their_taps
            requantizing_rounds_twice
            quantized_gemms_are_exact
            quantized_convolutions_pad_their_windows
            quantized_depthwise_convolutions_skip_the_padding
            quantized_adds_round_each_side
            quantized_pairs_follow_their_formulas
            gemms_of_16_bits_round_once
            windows_of_16_bits_merge_their_taps
            pairs_of_16_bits_follow_their_formulas
            frames_follow_their_formulas
            transforms_of_16_bits_give_the_portable_bits
            rescaling_saturates_its_shift
            bytes_are_mapped_one_by_one
            quantizer_can_round_ties_away
            truncating_reports_what_does_not_fit
            float_convolutions_pad_their_windows
            pooling_merges_the_taps_in_order
            resizing_blends_four_values
            transposing_leaves_the_gaps_alone
            functions_are_accurate_and_give_the_portable_bits
            pairwise_operations_are_ieee
            sums_have_one_order
            f16_conversions_round_to_nearest_even
        }
    };
}

/// Whether two floats have the same bits, or are both NaN.
fn same(a: f32, b: f32) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

/// Whether `got` is `want` as far as the contract goes: 32-bit Arm may flush subnormals, so there
/// nothing is asked of a case that `involves` one.
fn agrees(got: f32, want: f32, involves: &[f32]) -> bool {
    let flushed = want.is_subnormal() || involves.iter().any(|value| value.is_subnormal());
    same(got, want) || cfg!(target_arch = "arm") && flushed
}
