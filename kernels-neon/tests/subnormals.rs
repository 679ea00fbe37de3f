//! armv7 NEON flushes subnormals. These tests pin how little of that shows, and use what does
//! show to see which path ran.

#![cfg(neon)]

use qmote_kernels::functions::{self, Function};
use qmote_kernels::{
    Clamp, Depthwise, Detect, FloatGemm, FloatWeights, Kernels, Matrix, MatrixMut, Portable,
    Quantization, Taps, WindowRun,
};
use qmote_kernels_neon::Neon;

fn best() -> Neon {
    let mut best = None;
    Neon::detect(&mut |_, set| best = best.or(set));
    best.expect("this CPU has no NEON")
}

#[test]
#[cfg_attr(neon = "armv7", ignore = "needs NEON; `cargo xtask cross` runs it")]
fn no_normal_result_of_a_normal_input_is_changed_by_flushing() {
    fn check<F: Function>() {
        // Every exponent, with 64 or so fractions each, and both signs.
        let magnitudes = (f32::MIN_POSITIVE.to_bits()..f32::MAX.to_bits()).step_by(130_003);
        let mut inputs: Vec<f32> = magnitudes.map(f32::from_bits).flat_map(|x| [x, -x]).collect();
        let parameters = [0.25, 0.5];
        inputs.retain(|&x| F::ID != functions::ExpBelow::ID || x <= parameters[0]);
        let (mut got, mut want) = (inputs.clone(), inputs.clone());
        // Short calls, so that one input's path does not decide that of many others.
        got.chunks_mut(17).for_each(|values| F::apply(best(), parameters, values));
        F::apply(Portable, parameters, &mut want);
        for ((x, got), want) in inputs.into_iter().zip(got).zip(want) {
            let same = got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan();
            assert!(same || want.is_subnormal(), "{:?}({x:e}) gave {got:e}, not {want:e}", F::ID);
        }
    }
    macro_rules! check_each {
        ($($name:ident)*) => { $(check::<functions::$name>();)* };
    }
    qmote_kernels::with_functions!(check_each);
}

#[test]
#[cfg_attr(neon = "armv7", ignore = "needs NEON; `cargo xtask cross` runs it")]
fn the_range_and_the_quantizer_see_subnormals() {
    let values: Vec<f32> = (-32..32).map(|step| step as f32 * (f32::MIN_POSITIVE / 32.0)).collect();
    assert_eq!(best().range(&values[1..]), Portable.range(&values[1..]));
    for factor in [1.0, 1.5, 2.0, 3.0] {
        let quantization = Quantization { scale: f32::MIN_POSITIVE * factor, zero: 0 };
        let (mut got, mut want) = ([9; 64], [9; 64]);
        best().quantize(&values, quantization, &mut got);
        Portable.quantize(&values, quantization, &mut want);
        assert_eq!(got, want, "{quantization:?}");
    }
}

/// QEMU runs NEON's `vfma` even on a core that has none, so a wrong choice would not fault there.
#[test]
#[ignore = "needs to be told the CPU; `cargo xtask cross` runs it"]
fn float_gemms_take_armv7_neon_only_with_vfpv4() {
    let (left, mut result) = ([f32::MIN_POSITIVE], [1.0]);
    let (left, weights) =
        (Matrix::new(&left, 1, 1, 1).unwrap(), FloatWeights::row_major(&[0.5], 1, 1));
    let gemm = FloatGemm::new(left, weights, None, Clamp::NONE).unwrap();
    best().float_gemm(&gemm, MatrixMut::new(&mut result, 1, 1, 1).unwrap());
    assert_eq!(result[0] == 0.0, flushing_is_expected());
}

#[test]
#[ignore = "needs to be told the CPU; `cargo xtask cross` runs it"]
fn depthwise_convolutions_take_armv7_neon_only_with_vfpv4() {
    let taps = [Taps { count: 1, input_stride: 1, weight_stride: 1 }; 2];
    let (windows, mut result) =
        (WindowRun { pixels: 1, pixel_stride: 1, channels: 1, taps }, [1.0]);
    let convolution = Depthwise::new(windows, [&[f32::MIN_POSITIVE], &[0.5], &[0.0]], Clamp::NONE);
    best().depthwise(&convolution.unwrap(), MatrixMut::new(&mut result, 1, 1, 1).unwrap());
    assert_eq!(result[0] == 0.0, flushing_is_expected());
}

fn flushing_is_expected() -> bool {
    let stated = std::env::var("QMOTE_EXPECT_VFPV4").ok().and_then(|value| value.parse().ok());
    stated.expect("QMOTE_EXPECT_VFPV4 is true or false")
}
