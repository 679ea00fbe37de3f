//! The types that a tensor can hold.

use core::fmt;

use half::f16;

/// Calls `$callback!` with the name, the code in a file, and the Rust type of each.
#[macro_export]
macro_rules! with_elements {
    ($callback:ident) => {
        $callback! {
            F32 = 1, f32;
            F16 = 2, f16;
            I8 = 3, i8;
            U8 = 4, u8;
            I32 = 5, i32;
            I64 = 6, i64;
            Bool = 7, bool;
            I16 = 8, i16;
        }
    };
}

macro_rules! dtypes {
    ($($variant:ident = $code:literal, $type:ident;)*) => {
        /// The type of a tensor's elements. Unlike the public `ElementType` it is exhaustive, so a
        /// `match` without `_` stops compiling when a type is added.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant = $code,)*
        }

        impl DType {
            /// The type with this code in a file.
            pub(crate) const fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The size of one element.
            #[inline]
            pub const fn bytes(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$type>(),)*
                }
            }
        }

        impl fmt::Display for DType {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => stringify!($type),)*
                })
            }
        }
    };
}

with_elements!(dtypes);
