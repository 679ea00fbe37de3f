//! The types that a tensor can hold.

use core::fmt;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::f16;
use qmote_format::DType;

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
                self.dtype().bytes()
            }

            #[doc(hidden)]
            #[inline]
            pub const fn dtype(self) -> DType {
                match self {
                    $(Self::$variant => DType::$variant,)*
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
                self.dtype().fmt(formatter)
            }
        }

        #[doc(hidden)]
        impl From<DType> for ElementType {
            fn from(dtype: DType) -> Self {
                match dtype {
                    $(DType::$variant => Self::$variant,)*
                }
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

qmote_format::with_elements!(elements);
