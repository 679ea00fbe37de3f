//! What each kernel set is made of.

use super::block_gemm::Blocks;
use super::gemm::{Microkernels, Vnni256, Vnni512};
use super::quantized::{Depthwise, Shortcut, Table};
use super::simd::{Avx2, Avx512, Simd, Sse2};

pub trait Recipe: Blocks {
    const NAME: &str;
    /// The vectors of everything but int8 arithmetic.
    type Floats: Simd;
    /// What runs dynamic int8 GEMMs.
    type Dynamic: Microkernels;
    /// What runs statically quantized layers.
    type Static: Depthwise<Simd: Shortcut + Table>;

    fn floats(self) -> Self::Floats;
    fn for_dynamic(self) -> Self::Dynamic;
    /// With the proof of AVX2. `None` if such layers take the portable kernels around the GEMM.
    fn for_static(self) -> Option<(Self::Static, Avx2)>;
}

macro_rules! recipes {
    ($($token:ty: $name:literal, |$this:ident| {
        $floats_type:ty = $floats:expr, $dynamic_type:ty = $dynamic:expr, $static_type:ty = $static:expr
    })*) => {$(
        impl Recipe for $token {
            const NAME: &str = $name;
            type Floats = $floats_type;
            type Dynamic = $dynamic_type;
            type Static = $static_type;

            #[inline(always)]
            fn floats($this) -> $floats_type {
                $floats
            }

            #[inline(always)]
            fn for_dynamic($this) -> $dynamic_type {
                $dynamic
            }

            #[inline(always)]
            fn for_static($this) -> Option<($static_type, Avx2)> {
                $static
            }
        }
    )*};
}

// Floats, dynamic int8 and static int8.
recipes! {
    Sse2: "sse2", |self| { Self = self, Self = self, Avx2 = None }
    Avx2: "avx2", |self| { Self = self, Self = self, Self = Some((self, self)) }
    Avx512: "avx512", |self| { Self = self, Avx2 = self.narrower(), Self = Some((self, self.narrower())) }
    Vnni256<false>: "avx-vnni", |self| { Avx2 = self.simd(), Self = self, Self = Some((self, self.simd())) }
    Vnni256<true>: "avx512-vnni-256", |self| { Avx2 = self.simd(), Self = self, Self = Some((self, self.simd())) }
    Vnni512: "avx512-vnni", |self| { Avx512 = self.simd(), Self = self, Self = Some((self, self.simd().narrower())) }
}
