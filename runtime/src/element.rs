//! The types that a tensor can hold.

use core::fmt;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::f16;

/// A Rust type that a tensor can hold. It is sealed.
pub trait Element: sealed::Sealed {
    /// Its name in descriptions.
    const TYPE: ElementType;
}

mod sealed {
    pub trait Sealed: super::CheckedBitPattern + super::NoUninit {}
}

macro_rules! elements {
    ($($variant:ident = $code:literal, $type:ident;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant = $code,)*
        }

        impl ElementType {
            /// The size of one element.
            pub const fn bytes(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>(),)*
                }
            }

            pub(crate) fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for ElementType {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => stringify!($type),)*
                })
            }
        }

        $(
            impl sealed::Sealed for $type {}

            impl Element for $type {
                const TYPE: ElementType = ElementType::$variant;
            }
        )*
    };
}

// The numbers are what a packed file stores.
elements! {
    F32 = 1, f32;
    F16 = 2, f16;
    I8 = 3, i8;
    U8 = 4, u8;
    I32 = 5, i32;
    I64 = 6, i64;
    Bool = 7, bool;
}
