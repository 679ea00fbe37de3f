//! The unary functions in double precision, and the distance from them.

use core::f64::consts::{FRAC_2_PI, SQRT_2};

use qmote_kernels::functions::{FunctionId, Parameters};

/// The parameters that a function is tested with.
pub fn parameters(function: FunctionId) -> Parameters {
    match function {
        FunctionId::Clip => [-0.75, 6.0],
        FunctionId::LeakyRelu => [0.01, 0.0],
        FunctionId::Elu => [1.7, 0.0],
        FunctionId::HardSigmoid => [0.2, 0.5],
        FunctionId::ExpBelow => [3.0, 0.0],
        FunctionId::Power => [2.9, 0.0],
        _ => [0.0; 2],
    }
}

/// The true result, or `None` where the function promises nothing.
pub fn reference(function: FunctionId, input: f32) -> Option<f64> {
    use FunctionId::*;
    let [first, second] = parameters(function);
    let x = f64::from(input);
    // An activation that fades out does so at -inf too, where its formula is `-inf * 0`.
    let faded = x.max(-1e30);
    Some(match function {
        _ if x.is_nan() => x,
        Abs => x.abs(),
        Neg => -x,
        Sign => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        Floor => libm::floor(x),
        Ceil => libm::ceil(x),
        Round => libm::roundeven(x),
        Sqrt => libm::sqrt(x),
        Rsqrt => 1.0 / libm::sqrt(x),
        Reciprocal => 1.0 / x,
        Exp => libm::exp(x),
        Log => libm::log(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Erf => libm::erf(x),
        Clip => x.clamp(first.into(), second.into()),
        LeakyRelu | Elu if x >= 0.0 => x,
        LeakyRelu => x * f64::from(first),
        Elu => libm::expm1(x) * f64::from(first),
        Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        HardSigmoid => (f64::from(input * first) + f64::from(second)).clamp(0.0, 1.0),
        HardSwish => faded * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        Tanh => libm::tanh(x),
        Softplus => x.max(0.0) + libm::log1p(libm::exp(-x.abs())),
        Gelu => faded * libm::erfc(-x / SQRT_2) / 2.0,
        GeluTanh => {
            faded / (1.0 + libm::exp(-2.0 * libm::sqrt(FRAC_2_PI) * (x + 0.044715 * x * x * x)))
        }
        Power => libm::pow(x, first.into()),
        ExpBelow if input > first => return None,
        ExpBelow => libm::exp(f64::from(input - first)),
    })
}

/// Whether the function is an approximation, whose results are never subnormal.
fn flushes(function: FunctionId, input: f32) -> bool {
    use FunctionId::*;
    matches!(function, Exp | Sin | Erf | Sigmoid | Tanh | Softplus | Gelu | GeluTanh | ExpBelow)
        || function == Power
        || function == Elu && input < 0.0
}

/// How many units in the last place `got` lies from the function of `input`.
pub fn ulp_error(function: FunctionId, input: f32, got: f32) -> f64 {
    const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
    let Some(want) = reference(function, input) else { return 0.0 };
    if got == want as f32 && got.is_infinite() || got.is_nan() && want.is_nan() {
        return 0.0;
    }
    if got.is_nan() || want.is_nan() || flushes(function, input) && got.is_subnormal() {
        return f64::INFINITY;
    }
    let unit = libm::scalbn(1.0, libm::ilogb(want.abs().clamp(SMALLEST, f32::MAX.into())) - 23);
    if flushes(function, input) && got == 0.0 {
        // Zero stands for everything below the smallest normal number.
        return (want.abs() - SMALLEST).max(0.0) / unit;
    }
    (f64::from(got) - want).abs() / unit
}

/// The error that the documentation allows at `input`.
pub fn ulp_bound(function: FunctionId, input: f32) -> f64 {
    if function == FunctionId::GeluTanh && input >= -1.0 { 5.0 } else { function.ulp_bound() }
}
