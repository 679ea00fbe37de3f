//! Rust values in memory that C owns.

use core::ffi::{CStr, c_char, c_void};
use core::{ptr, slice};

use crate::error::Failure;

/// A value, behind a mark that tells it from zeros, from junk and from a value of another type.
#[repr(C)]
struct Marked<T> {
    mark: u32,
    value: T,
}

/// A C struct that is room for a Rust value.
///
/// For each unsafe function here, `room` must be null or point to a `Self`.
pub(crate) trait Room: Sized {
    type Value;
    const MARK: u32;

    fn marked(room: *const Self) -> Result<*mut u32, Failure> {
        const {
            assert!(size_of::<Marked<Self::Value>>() <= size_of::<Self>());
            assert!(align_of::<Marked<Self::Value>>() <= align_of::<Self>());
        }
        non_null(room.cast_mut().cast())
    }

    /// Stores what `make` returns. If that fails, the room holds no value.
    unsafe fn fill(
        room: *mut Self,
        make: impl FnOnce() -> Result<Self::Value, Failure>,
    ) -> Result<(), Failure> {
        let mark = Self::marked(room)?;
        // SAFETY: the room is the caller's to write, and `marked` has seen that the value fits.
        unsafe {
            mark.write(0);
            mark.cast::<Marked<Self::Value>>().write(Marked { mark: Self::MARK, value: make()? });
        }
        Ok(())
    }

    /// The address of the value that `fill` stored.
    unsafe fn value(room: *const Self) -> Result<*mut Self::Value, Failure> {
        let mark = Self::marked(room)?;
        // SAFETY: the room is readable, and only `fill` writes this mark.
        unsafe {
            match mark.read() == Self::MARK {
                true => Ok(&raw mut (*mark.cast::<Marked<Self::Value>>()).value),
                false => Err(Failure::NotInitialized),
            }
        }
    }

    unsafe fn get<'a>(room: *const Self) -> Result<&'a Self::Value, Failure> {
        // SAFETY: `value` finds a value, which the caller does not change during the call.
        unsafe { Ok(&*Self::value(room)?) }
    }

    unsafe fn get_mut<'a>(room: *mut Self) -> Result<&'a mut Self::Value, Failure> {
        // SAFETY: `value` finds a value, which no other thread uses during the call.
        unsafe { Ok(&mut *Self::value(room)?) }
    }
}

pub(crate) fn non_null<T>(pointer: *mut T) -> Result<*mut T, Failure> {
    if pointer.is_null() { Err(Failure::Null) } else { Ok(pointer) }
}

/// The start of `count` elements, which may be null if there are none.
pub(crate) fn start<T>(pointer: *const T, count: usize) -> Result<*mut T, Failure> {
    match count {
        0 => Ok(ptr::dangling_mut()),
        _ if count > isize::MAX as usize / size_of::<T>() => Err(Failure::Oversized),
        _ => non_null(pointer.cast_mut()),
    }
}

pub(crate) unsafe fn elements<'a, T>(pointer: *const T, count: usize) -> Result<&'a [T], Failure> {
    // SAFETY: the caller has this many, and `start` has ruled out null and overflow.
    Ok(unsafe { slice::from_raw_parts(start(pointer, count)?, count) })
}

pub(crate) unsafe fn bytes_mut<'a>(
    data: *mut c_void,
    size: usize,
) -> Result<&'a mut [u8], Failure> {
    // SAFETY: as in `elements`, and the caller lends them to nothing else.
    Ok(unsafe { slice::from_raw_parts_mut(start(data.cast(), size)?, size) })
}

/// A name that is not UTF-8 matches nothing, so any such text can stand in for it.
pub(crate) unsafe fn name<'a>(text: *const c_char) -> Result<&'a str, Failure> {
    // SAFETY: the caller's string ends in a zero.
    Ok(unsafe { CStr::from_ptr(non_null(text.cast_mut())?) }.to_str().unwrap_or("(not UTF-8)"))
}

/// Stores a result that the caller must want.
pub(crate) unsafe fn put<T>(place: *mut T, value: T) -> Result<(), Failure> {
    // SAFETY: the place is the caller's to write.
    unsafe { non_null(place)?.write(value) };
    Ok(())
}
