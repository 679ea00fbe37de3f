//! The two views of a definition: the reader's, and the writer's.

use core::ops::Deref;

use bytemuck::Pod;

use crate::{Damaged, Description};

/// What `instructions!` makes of a definition. The type itself has a field for each parameter and
/// input, so a writer cannot leave one out.
pub trait Definition {
    /// Its feature code.
    const CODE: u16;
    /// Whether its output is the model's state, and not a tensor in the scratch.
    const WRITES_STATE: bool;
    /// What tools need to know of it.
    const DESCRIPTION: Description;

    /// Its parameters as they lie in a file.
    type Parameters: Pod;
    /// What the rest of its parameters is a list of. Without a list, they are ignored.
    type Item: Pod;
    /// The elements of its output.
    type Output: Pod;
}

/// An instruction as a reader sees it. It derefs to its parameters, and has a method for its list
/// and for the [`Slot`](crate::Slot) of each input.
pub struct Op<'a, I: Definition> {
    pub(crate) parameters: &'a I::Parameters,
    pub(crate) list: &'a [I::Item],
}

impl<'a, I: Definition> Op<'a, I> {
    /// Reads the bytes of an instruction's parameters in place.
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Damaged> {
        let (parameters, list) =
            bytes.split_at_checked(size_of::<I::Parameters>()).ok_or(Damaged)?;
        let parameters = bytemuck::try_from_bytes(parameters).map_err(|_| Damaged)?;
        Ok(Self { parameters, list: bytemuck::try_cast_slice(list).map_err(|_| Damaged)? })
    }

    /// Its parameters, for as long as the file is borrowed.
    #[inline(always)]
    pub fn parameters(self) -> &'a I::Parameters {
        self.parameters
    }
}

impl<I: Definition> Clone for Op<'_, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<I: Definition> Copy for Op<'_, I> {}

impl<I: Definition> Deref for Op<'_, I> {
    type Target = I::Parameters;

    #[inline(always)]
    fn deref(&self) -> &I::Parameters {
        self.parameters
    }
}

/// Takes the parts of an instruction, in the order of the file.
pub trait Writer {
    /// How it names a tensor.
    type Tensor;
    /// How it holds a list of records.
    type List<T>;

    /// Appends a parameter.
    fn parameter<T: Pod>(&mut self, value: T);
    /// Appends the list that ends the parameters.
    fn list<T: Pod>(&mut self, list: Self::List<T>);
    /// Appends an input, which may be absent.
    fn input(&mut self, tensor: Option<Self::Tensor>);
}

/// The writer of a type that only names an instruction or a group of inputs.
impl Writer for () {
    type Tensor = ();
    type List<T> = ();

    fn parameter<T: Pod>(&mut self, _: T) {}
    fn list<T: Pod>(&mut self, (): ()) {}
    fn input(&mut self, _: Option<()>) {}
}
