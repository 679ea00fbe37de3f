//! Kernels for the scalar FPU, shared by the `dsp` and `helium` sets.
//!
//! Every Cortex-M FPU has single-precision fused multiply-add, square root and f16 conversion.
//! Rust allows `s` registers as operands only beside a double-precision FPU, so floats enter the
//! assembly in core registers.

mod depthwise;
mod epilogue;
mod float_gemm;
mod quantize;
mod scalar;

pub use depthwise::tap;
#[cfg(helium)]
pub use epilogue::Row;
pub use epilogue::{finish, scale};
#[cfg(helium)]
pub use float_gemm::Strip;
pub use float_gemm::{eight_chains, float_gemm};
#[cfg(helium)]
pub use quantize::FixedPoint;
pub use quantize::quantize;
pub use scalar::{map, narrow, widen};

/// The methods of `Kernels` that are the same for both sets.
macro_rules! scalar_kernels {
    () => {
        #[inline]
        fn map<F: qmote_kernels::functions::Function>(
            self,
            parameters: qmote_kernels::functions::Parameters,
            values: &mut [f32],
        ) {
            $crate::fpu::map::<F>(parameters, values)
        }

        fn widen(self, halves: &[qmote_kernels::f16], floats: &mut [f32]) {
            $crate::fpu::widen(halves, floats)
        }

        fn narrow(self, floats: &[f32], halves: &mut [qmote_kernels::f16]) {
            $crate::fpu::narrow(floats, halves)
        }
    };
}
pub(crate) use scalar_kernels;
