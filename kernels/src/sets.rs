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

/// Declares the trait [`Kernels`], and from the same text the macro with which
/// [`kernel_sets!`](crate::kernel_sets) forwards its methods. Most have a default, so a second
/// list could miss one and still compile.
macro_rules! contract {
    (
        $(#[$attribute:meta])*
        pub trait Kernels: Copy {
            $(#[$name_attribute:meta])*
            fn name(self) -> &'static str;
            $(
                $(#[$method_attribute:meta])*
                fn $method:ident $(<$generic:ident: $bound:ident>)?
                    ($self:ident $(, $argument:ident: $type:ty)* $(,)?) $(-> $result:ty)?
                    $default:block
            )*
        }
    ) => {
        $(#[$attribute])*
        pub trait Kernels: Copy {
            $(#[$name_attribute])*
            fn name(self) -> &'static str;
            $(
                $(#[$method_attribute])*
                fn $method $(<$generic: $bound>)? ($self $(, $argument: $type)*) $(-> $result)?
                    $default
            )*
        }

        #[doc(hidden)]
        #[macro_export]
        macro_rules! forward_kernels {
            ($variants:tt) => {
                #[inline]
                fn name(self) -> &'static str {
                    $crate::kernel_sets!(@match self $variants set (set.name()))
                }
                $(
                    #[inline]
                    fn $method $(<$generic: $bound>)? (self $(, $argument: $type)*) $(-> $result)? {
                        $crate::kernel_sets!(
                            @match self $variants set (set.$method $(::<$generic>)? ($($argument),*))
                        )
                    }
                )*
            };
        }
    };
}
pub(crate) use contract;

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
            use $crate::blocks::BlockGemm;
            use $crate::fft::Fft;
            use $crate::int16::*;
            use $crate::pairwise::Pairwise;
            use $crate::resize::*;
            use $crate::*;

            impl Kernels for $name {
                $crate::forward_kernels!([$($(#[cfg($cfg)])? $variant)*]);
            }
        };
    };
    (@match $self:ident [$($(#[cfg($cfg:meta)])? $variant:ident)*] $set:ident $call:tt) => {
        match $self {
            $($(#[cfg($cfg)])? Self::$variant($set) => $call,)*
        }
    };
}
