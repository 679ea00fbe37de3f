//! The inputs of instructions: their types, and their positions.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};
use half::f16;

use crate::Writer;

/// An `i64` where it lies: a file is aligned only to 4.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Long([u8; 8]);

impl From<Long> for i64 {
    #[inline]
    fn from(long: Long) -> Self {
        Self::from_le_bytes(long.0)
    }
}

impl From<i64> for Long {
    #[inline]
    fn from(value: i64) -> Self {
        Self(value.to_le_bytes())
    }
}

/// What a definition may give as the type of an input: an element type for a tensor, an `Option` of
/// one for a tensor that may be absent, a named group of inputs, or an array of such groups.
pub trait Operands {
    /// The number of inputs that it takes up.
    const COUNT: usize;

    /// What a writer supplies for it.
    type Value<W: Writer>;

    /// Appends it to the inputs of an instruction.
    fn write<W: Writer>(value: Self::Value<W>, writer: &mut W);
}

macro_rules! tensors {
    ($($element:ty)*) => {$(
        impl Operands for $element {
            const COUNT: usize = 1;
            type Value<W: Writer> = W::Tensor;

            fn write<W: Writer>(tensor: W::Tensor, writer: &mut W) {
                writer.input(Some(tensor));
            }
        }

        impl Operands for Option<$element> {
            const COUNT: usize = 1;
            type Value<W: Writer> = Option<W::Tensor>;

            fn write<W: Writer>(tensor: Option<W::Tensor>, writer: &mut W) {
                writer.input(tensor);
            }
        }
    )*};
}

tensors!(f32 f16 i8 u8 i16 u16 i32 u32 Long);

impl<G: Operands, const N: usize> Operands for [G; N] {
    const COUNT: usize = N * G::COUNT;
    type Value<W: Writer> = [G::Value<W>; N];

    fn write<W: Writer>(groups: Self::Value<W>, writer: &mut W) {
        groups.into_iter().for_each(|group| G::write(group, writer));
    }
}

/// For an instruction that has no inputs.
impl Operands for () {
    const COUNT: usize = 0;
    type Value<W: Writer> = ();

    fn write<W: Writer>((): (), _: &mut W) {}
}

/// Where a `T` starts among the inputs of an instruction. Only a definition gives one.
pub struct Slot<T>(usize, PhantomData<fn() -> T>);

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

impl<T> Slot<T> {
    #[inline(always)]
    pub(crate) const fn new(index: usize) -> Self {
        Self(index, PhantomData)
    }

    /// Its position.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0
    }
}

impl Slot<u8> {
    /// The same bytes as elements, for an instruction whose parameters give their type.
    #[inline(always)]
    pub const fn cast<T>(self) -> Slot<T> {
        Slot::new(self.0)
    }
}

impl<G: Operands, const N: usize> Slot<[G; N]> {
    /// The slot of each group.
    #[inline(always)]
    pub fn each(self) -> [Slot<G>; N] {
        core::array::from_fn(|at| Slot::new(self.0 + at * G::COUNT))
    }
}
