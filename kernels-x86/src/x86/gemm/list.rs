//! The int8 microkernels of each instruction set, best first. The numbers are the rows and the
//! vectors of the largest tile, which fills the registers.

use qmote_kernels::vector::Vector;

use super::super::simd::{Avx2, Avx512, Simd, Sse2};
use super::Job;
use super::byte_dot::{ByteDot, Flipped, Vnni};
use super::direct::Direct;
use super::indirect::Indirect;
use super::paired::Paired;
use super::row::Row;

/// Offers a job to each microkernel in turn, until one takes it.
macro_rules! list {
    ($job:ident; $($kernel:ty = $token:expr,)*) => {{
        $(if let Some(is_done) = $job.offer::<$kernel>($token) {
            return Some(is_done);
        })*
        None
    }};
}

/// An instruction set with a list.
pub trait Microkernels: Copy {
    /// Its vectors.
    type Simd: Simd;

    fn simd(self) -> Self::Simd;
    /// See [`Job::offer`].
    fn run<'a>(self, job: &mut impl Job<'a, Self::Simd>) -> Option<bool>;
}

impl Microkernels for Sse2 {
    type Simd = Self;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn run<'a>(self, job: &mut impl Job<'a, Self>) -> Option<bool> {
        list! { job;
            Direct<Self, 4, 2> = self,
        }
    }
}

impl Microkernels for Avx2 {
    type Simd = Self;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn run<'a>(self, job: &mut impl Job<'a, Self>) -> Option<bool> {
        list! { job;
            Row<Flipped> = Flipped(self),
            Paired = self,
            Direct<Self, 6, 1> = self,
            Indirect<Self, 6, 1> = self,
        }
    }
}

/// Only for static layers. Dynamic ones are as fast on AVX2.
impl Microkernels for Avx512 {
    type Simd = Self;

    #[inline(always)]
    fn simd(self) -> Self {
        self
    }

    #[inline(always)]
    fn run<'a>(self, job: &mut impl Job<'a, Self>) -> Option<bool> {
        list! { job;
            Indirect<Self, 6, 2> = self,
        }
    }
}

impl<V: Vnni> Microkernels for V {
    type Simd = V::Simd;

    #[inline(always)]
    fn simd(self) -> V::Simd {
        ByteDot::simd(self)
    }

    #[inline(always)]
    fn run<'a>(self, job: &mut impl Job<'a, V::Simd>) -> Option<bool> {
        if const { <V::Simd>::LANES == 16 } {
            list! { job;
                Row<V> = self,
                Direct<V, 8, 3> = self,
                Indirect<V, 8, 2> = self,
            }
        } else {
            list! { job;
                Row<V> = self,
                Direct<V, 6, 2> = self,
                Indirect<V, 6, 2> = self,
            }
        }
    }
}
