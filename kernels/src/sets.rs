//! Finding the kernel sets that a CPU can run, and choosing among them at run time.

use crate::{Kernels, Portable};

/// One kernel set, or a choice of several.
pub trait Detect: Kernels {
    /// Calls `visit` for each set that is compiled in, best first, with its name and, if this CPU
    /// can run it, its token.
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>));
}

impl Detect for Portable {
    fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
        visit(Portable.name(), Some(Portable));
    }
}

/// Declares an enum of kernel sets, best first, that is itself [`Kernels`] and [`Detect`].
///
/// A variant may have a `#[cfg]`. With no variant left, the enum compiles to nothing. After
/// `without_detect`, the caller implements [`Detect`].
#[macro_export]
macro_rules! kernel_sets {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $($(#[cfg($cfg:meta)])? $variant:ident($set:ty),)* }
    ) => {
        $crate::kernel_sets! {
            without_detect
            $(#[$attribute])*
            $visibility enum $name { $($(#[cfg($cfg)])? $variant($set),)* }
        }

        impl $crate::Detect for $name {
            #[inline]
            #[allow(unused_variables, reason = "on other architectures there is no variant")]
            fn detect(visit: &mut impl FnMut(&'static str, Option<Self>)) {
                $($(#[cfg($cfg)])?
                <$set as $crate::Detect>::detect(&mut |name, set| {
                    visit(name, set.map(Self::$variant))
                });)*
            }
        }
    };
    (
        without_detect
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $($(#[cfg($cfg:meta)])? $variant:ident($set:ty),)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[cfg($cfg)])? #[doc = concat!("`", stringify!($set), "`")] $variant($set),)*
        }

        #[allow(unused_variables, reason = "on other architectures there is no variant")]
        const _: () = {
            use $crate::quantized::*;
            use $crate::functions::{Function, Parameters};
            use $crate::pairwise::Pairwise;
            use $crate::*;

            impl Kernels for $name {
                $crate::kernel_sets!(@forward [$($(#[cfg($cfg)])? $variant)*]
                    name() -> &'static str;
                    range(values: &[f32]) -> Range;
                    quantize(values: &[f32], quantization: Quantization, codes: &mut [i8]) -> ();
                    gemm(product: &Int8Gemm, output: MatrixMut<u32>) -> ();
                    float_gemm(product: &FloatGemm, output: MatrixMut<f32>) -> ();
                    depthwise(convolution: &Depthwise, output: MatrixMut<f32>) -> ();
                    requantize(sums: Matrix<u32>, by: &Requantization, output: MatrixMut<i8>) -> ();
                    qgemm(product: &QGemm, workspace: &mut [u32], output: MatrixMut<i8>) -> ();
                    qconv(convolution: &QConv, workspace: &mut [u32], output: &mut [i8]) -> bool;
                    qdepthwise(convolution: &QDepthwise, output: &mut [i8]) -> ();
                    qadd(pair: &QPair, left: &mut [i8], right: &[i8]) -> ();
                    accumulate_i8(sums: &mut [i32], codes: &[i8]) -> ();
                    max_i8(largest: &mut [i8], codes: &[i8]) -> ();
                    map<F: Function>(parameters: Parameters, values: &mut [f32]) -> ();
                    combine<P: Pairwise>(left: &mut [f32], right: Operand) -> ();
                    sum(values: &[f32]) -> f32;
                    sum_of_squares(values: &[f32]) -> f32;
                    widen(halves: &[f16], floats: &mut [f32]) -> ();
                    narrow(floats: &[f32], halves: &mut [f16]) -> ();
                );
            }
        };
    };
    (@forward $variants:tt $(
        $method:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $type:ty),*) -> $result:ty;
    )*) => {$(
        #[inline]
        fn $method $(<$generic: $bound>)? (self, $($argument: $type),*) -> $result {
            $crate::kernel_sets!(@match self $variants set (set.$method $(::<$generic>)? ($($argument),*)))
        }
    )*};
    (@match $self:ident [$($(#[cfg($cfg:meta)])? $variant:ident)*] $set:ident $call:tt) => {
        match $self {
            $($(#[cfg($cfg)])? Self::$variant($set) => $call,)*
        }
    };
}
