//! The thread pool of a build without threads: the caller, and no code besides.

use core::marker::PhantomData;

use crate::ops::Outcome;

#[derive(Clone, Copy)]
pub struct ThreadPool<'a>(PhantomData<&'a ()>);

impl ThreadPool<'_> {
    pub(crate) const SERIAL: Self = Self(PhantomData);

    #[inline(always)]
    pub(crate) fn threads_for(self, _cost: usize) -> usize {
        1
    }

    #[inline(always)]
    pub(crate) fn share<W, T>(
        self,
        _threads: usize,
        workspace: &mut [W],
        mut parts: impl Iterator<Item = T>,
        work: impl Fn(&mut [W], T) -> Outcome,
    ) -> Outcome {
        parts.try_for_each(|part| work(workspace, part))
    }
}
