//! Buffers that fault when a kernel steps outside them.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};

use bytemuck::Pod;

const CANARY: u8 = 0xa5;

/// A slice that touches an inaccessible page at one end. The slack at its other end is checked
/// for stray writes on drop; without virtual memory, that is the check at both ends.
pub struct Guarded<T> {
    memory: Memory,
    span: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> Guarded<T> {
    /// Copies `values`, right after the leading guard or right before the trailing one.
    pub fn new(values: &[T], leading: bool) -> Self {
        let bytes = size_of_val(values);
        let mut memory = Memory::new(bytes);
        let all = memory.bytes_mut();
        all.fill(CANARY);
        let start = if leading { MARGIN } else { all.len() - MARGIN - bytes };
        all[start..][..bytes].copy_from_slice(bytemuck::cast_slice(values));
        Self { memory, span: start..start + bytes, element: PhantomData }
    }
}

impl<T: Pod> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory.bytes()[self.span.clone()])
    }
}

impl<T: Pod> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory.bytes_mut()[self.span.clone()])
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        let all = self.memory.bytes();
        let mut slack = all[..self.span.start].iter().rev().take(256);
        let intact = slack.all(|&byte| byte == CANARY)
            && all[self.span.end..].iter().take(256).all(|&byte| byte == CANARY);
        assert!(intact, "a kernel wrote outside its slice");
    }
}

use memory::{MARGIN, Memory};

#[cfg(any(unix, windows))]
mod memory {
    use region::{Allocation, Protection, page};

    pub const MARGIN: usize = 0;

    /// Whole pages between two inaccessible ones.
    pub struct Memory(Allocation);

    impl Memory {
        pub fn new(bytes: usize) -> Self {
            let inner = bytes.max(1).next_multiple_of(page::size());
            let pages = region::alloc(inner + 2 * page::size(), Protection::NONE).unwrap();
            let start = pages.as_ptr::<u8>().wrapping_add(page::size());
            // SAFETY: the range lies within the new mapping, which nothing else refers to.
            unsafe { region::protect(start, inner, Protection::READ_WRITE) }.unwrap();
            Self(pages)
        }

        fn inner(&self) -> *mut [u8] {
            let start = self.0.as_ptr::<u8>().cast_mut().wrapping_add(page::size());
            core::ptr::slice_from_raw_parts_mut(start, self.0.len() - 2 * page::size())
        }

        pub fn bytes(&self) -> &[u8] {
            // SAFETY: the inner pages are readable, zeroed by the system, and owned by `self`.
            unsafe { &*self.inner() }
        }

        pub fn bytes_mut(&mut self) -> &mut [u8] {
            // SAFETY: the inner pages are writable and initialized, and `self`, which owns them, is
            // borrowed exclusively.
            unsafe { &mut *self.inner() }
        }
    }
}

#[cfg(not(any(unix, windows)))]
mod memory {
    use alloc::vec::Vec;

    pub const MARGIN: usize = 64;

    pub struct Memory(Vec<u64>);

    impl Memory {
        pub fn new(bytes: usize) -> Self {
            Self(alloc::vec![0; (bytes + 2 * MARGIN).div_ceil(8)])
        }

        pub fn bytes(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }

        pub fn bytes_mut(&mut self) -> &mut [u8] {
            bytemuck::cast_slice_mut(&mut self.0)
        }
    }
}
