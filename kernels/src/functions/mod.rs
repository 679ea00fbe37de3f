//! The unary functions, each written once over [`Lanes`].
//!
//! Each states its largest error in units in the last place (ULP) of the true result. A NaN
//! gives a NaN. The approximations give 0 where the true result is below 2^-126.
//! `scripts/fit_polynomials.py` derives their coefficients.

mod error_function;
mod exponential;
mod logarithm;
mod piecewise;
mod trigonometric;

use crate::Kernels;
use crate::lanes::{Isa, Lanes};

/// A function's constants, such as the bounds of [`Clip`]. Unused ones are 0, and none is NaN.
pub type Parameters = [f32; 2];

/// A function of one float.
pub trait Function: Sized {
    /// Which function this is.
    const ID: FunctionId;

    /// The result in each lane.
    fn evaluate<I: Isa>(x: Lanes<I>, parameters: [Lanes<I>; 2]) -> Lanes<I>;

    /// Replaces each value by the function of it.
    #[inline]
    fn apply(kernels: impl Kernels, parameters: Parameters, values: &mut [f32]) {
        match Self::ID {
            FunctionId::Sin => trigonometric::apply::<Self>(kernels, values, libm::sinf),
            FunctionId::Cos => trigonometric::apply::<Self>(kernels, values, libm::cosf),
            _ => kernels.map::<Self>(parameters, values),
        }
    }
}

macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        $name:ident = $code:literal, $ulp:literal, |$x:ident $(, $parameters:pat_param)?| $body:expr;
    )*) => {
        /// Names a [`Function`]. Its code in a packed file is 0x100 plus the discriminant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum FunctionId {
            $($(#[$doc])* $name = $code,)*
        }

        impl FunctionId {
            /// Every function.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The largest error, in units in the last place.
            pub const fn ulp_bound(self) -> f64 {
                match self {
                    $(Self::$name => $ulp,)*
                }
            }
        }

        $(
            $(#[$doc])*
            #[doc = concat!("\n\nAt most ", $ulp, " ULP off.")]
            #[derive(Clone, Copy, Debug)]
            pub struct $name;

            impl Function for $name {
                const ID: FunctionId = FunctionId::$name;

                #[inline(always)]
                fn evaluate<I: Isa>($x: Lanes<I>, _parameters: [Lanes<I>; 2]) -> Lanes<I> {
                    $(let $parameters = _parameters;)?
                    $body
                }
            }
        )*
    };
}

functions! {
    /// `|x|`.
    Abs = 1, 0.0, |x| x.abs();
    /// `-x`.
    Neg = 2, 0.0, |x| -x;
    /// -1, +0 or 1.
    Sign = 3, 0.0, |x| piecewise::sign(x);
    /// Rounds down.
    Floor = 4, 0.0, |x| x.floor();
    /// Rounds up.
    Ceil = 5, 0.0, |x| -(-x).floor();
    /// Rounds to the nearest integer, with ties to even.
    Round = 6, 0.0, |x| x.round();
    /// `sqrt(x)`.
    Sqrt = 7, 0.5, |x| x.sqrt();
    /// `1 / sqrt(x)`.
    Rsqrt = 8, 1.5, |x| x.constant(1.0) / x.sqrt();
    /// `1 / x`.
    Reciprocal = 9, 0.5, |x| x.constant(1.0) / x;
    /// `e^x`.
    Exp = 10, 1.5, |x| exponential::exp(x);
    /// The natural logarithm.
    Log = 11, 1.0, |x| logarithm::log(x);
    /// The sine.
    Sin = 12, 2.5, |x| trigonometric::sin(x);
    /// The cosine.
    Cos = 13, 2.5, |x| trigonometric::cos(x);
    /// The error function.
    Erf = 14, 1.5, |x| error_function::erf(x);
    /// `x` within `[low, high]`, the parameters; `high` wins. A zero result is +0.
    Clip = 15, 0.0, |x, [low, high]| piecewise::clip(x, low, high);
    /// `alpha * x` below zero and `x` elsewhere.
    LeakyRelu = 16, 0.5, |x, [alpha, _]| x.less(0.0).select(x * alpha, x);
    /// `alpha * (e^x - 1)` below zero and `x` elsewhere.
    Elu = 17, 3.0, |x, [alpha, _]| exponential::elu(x, alpha);
    /// `1 / (1 + e^-x)`.
    Sigmoid = 18, 3.0, |x| exponential::sigmoid(x);
    /// `f32(alpha * x) + beta` within `[0, 1]`. The product is rounded, as in ONNX.
    HardSigmoid = 19, 0.5, |x, [alpha, beta]| piecewise::clip(x * alpha + beta, 0.0, 1.0);
    /// `x * clip(x / 6 + 1 / 2, 0, 1)`.
    HardSwish = 20, 3.0, |x| piecewise::hard_swish(x);
    /// The hyperbolic tangent.
    Tanh = 21, 3.0, |x| exponential::tanh(x);
    /// `log(1 + e^x)`.
    Softplus = 22, 3.0, |x| logarithm::softplus(x);
    /// `x * (1 + erf(x / sqrt(2))) / 2`.
    Gelu = 23, 10.0, |x| error_function::gelu(x);
    /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`. The bound is for the far
    /// negative tail, which magnifies the rounding of the cubic; from -1 up it is 5 ULP.
    GeluTanh = 24, 256.0, |x| exponential::gelu_tanh(x);
    /// `e^f32(x - top)` for `x <= top`, the parameter: the numerators of a softmax.
    ExpBelow = 25, 1.5, |x, [top, _]| exponential::exp_of_negative(x - top);
    /// `x^y` for the parameter `y`, which is not an integer and lies within ±3.
    Power = 26, 5.0, |x, [y, _]| logarithm::power(x, y);
}

/// Calls `$callback!` with the name of every [`Function`].
#[macro_export]
macro_rules! with_functions {
    ($callback:ident) => {
        $callback! {
            Abs Neg Sign Floor Ceil Round Sqrt Rsqrt Reciprocal Exp Log Sin Cos Erf Clip LeakyRelu
            Elu Sigmoid HardSigmoid HardSwish Tanh Softplus Gelu GeluTanh ExpBelow Power
        }
    };
}
