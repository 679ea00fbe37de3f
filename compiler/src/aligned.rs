//! Heap memory that suits a model or an arena.

use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use crate::error::Error;
use crate::limits;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Bytes that start on a cache line, which is the fastest place for a packed model or an arena.
///
/// It derefs to `[u8]`.
///
/// ```
/// use qmote_compiler::AlignedBytes;
///
/// # let file = qmote_compiler::compile("models/digits.onnx", &Default::default())?.to_vec();
/// // A `Vec<u8>`, as `std::fs::read` gives, may lie at any address.
/// let packed = AlignedBytes::from(file.as_slice());
/// let model = qmote::Model::new(&packed)?;
/// let mut arena = AlignedBytes::try_zeroed(model.arena_bytes())?;
/// let instance = model.instance(&mut arena)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct AlignedBytes {
    lines: Vec<CacheLine>,
    length: usize,
}

impl AlignedBytes {
    /// `length` zeros.
    ///
    /// # Panics
    ///
    /// If there is not that much memory. [`try_zeroed`](Self::try_zeroed) returns an error instead.
    pub fn zeroed(length: usize) -> Self {
        Self { lines: bytemuck::zeroed_vec(length.div_ceil(size_of::<CacheLine>())), length }
    }

    /// `length` zeros, for a size that comes from a model that you did not choose.
    ///
    /// # Errors
    ///
    /// If there is not that much memory. The message gives the size.
    pub fn try_zeroed(length: usize) -> Result<Self, Error> {
        let lines = bytemuck::try_zeroed_vec(length.div_ceil(size_of::<CacheLine>()));
        Ok(Self { lines: lines.map_err(|()| limits::no_memory(length))?, length })
    }
}

impl From<&[u8]> for AlignedBytes {
    fn from(bytes: &[u8]) -> Self {
        let mut aligned = Self::zeroed(bytes.len());
        aligned.copy_from_slice(bytes);
        aligned
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

impl AsRef<[u8]> for AlignedBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for AlignedBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl PartialEq for AlignedBytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for AlignedBytes {}

impl fmt::Debug for AlignedBytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("AlignedBytes").field("length", &self.length).finish_non_exhaustive()
    }
}
