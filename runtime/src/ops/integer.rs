//! The integer element types.

use qmote_format::Long;

/// Integer element types, which compute as `i64` and wrap when stored.
pub trait Integer: bytemuck::Pod + Into<i64> {
    fn wrap(value: i64) -> Self;
}

impl Integer for Long {
    fn wrap(value: i64) -> Self {
        value.into()
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {
            fn wrap(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

integers!(i8 u8 i16 i32);
