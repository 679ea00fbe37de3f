//! Aligned working memory.

use core::fmt;
use core::ops::{Deref, DerefMut};

use crate::Error;

/// An arena, a state buffer and a scratch buffer must start at a multiple of this many bytes.
/// On phones and hosts, 64 is a little faster.
pub const ARENA_ALIGNMENT: usize = 16;

/// `BYTES` aligned bytes, for a `static` or the stack.
///
/// ```
/// let arena = qmote::Arena::<1024>::new();
/// assert_eq!(arena.as_ptr().addr() % qmote::ARENA_ALIGNMENT, 0);
/// ```
#[derive(Clone)]
#[repr(C, align(16))]
pub struct Arena<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Arena<BYTES> {
    /// An arena of zeros.
    pub const fn new() -> Self {
        Self([0; BYTES])
    }
}

impl<const BYTES: usize> Default for Arena<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const BYTES: usize> Deref for Arena<BYTES> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<const BYTES: usize> DerefMut for Arena<BYTES> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl<const BYTES: usize> AsRef<[u8]> for Arena<BYTES> {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<const BYTES: usize> AsMut<[u8]> for Arena<BYTES> {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

/// As `Arena<1024>`: the bytes are many, and mean nothing by themselves.
impl<const BYTES: usize> fmt::Debug for Arena<BYTES> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Arena<{BYTES}>")
    }
}

/// The part of `buffer` from its first aligned byte on, which skips fewer than
/// [`ARENA_ALIGNMENT`] bytes.
///
/// ```
/// # let arena_bytes = 100;
/// let mut buffer = vec![0; arena_bytes + qmote::ARENA_ALIGNMENT];
/// assert!(qmote::align_arena(&mut buffer).len() >= arena_bytes);
/// ```
pub fn align_arena(buffer: &mut [u8]) -> &mut [u8] {
    let skip = buffer.as_ptr().addr().wrapping_neg() % ARENA_ALIGNMENT;
    buffer.get_mut(skip..).unwrap_or_default()
}

/// The first `needed` bytes of an aligned buffer, and the rest.
pub(crate) fn claim(buffer: &mut [u8], needed: usize) -> Result<(&mut [u8], &mut [u8]), Error> {
    if needed > 0 && !buffer.as_ptr().addr().is_multiple_of(ARENA_ALIGNMENT) {
        return Err(Error::ArenaMisaligned);
    }
    let given = buffer.len();
    buffer.split_at_mut_checked(needed).ok_or(Error::ArenaTooSmall { given, needed })
}
