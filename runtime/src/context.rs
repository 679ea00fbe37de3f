//! What an instruction sees of the file and the arena. Every slice is checked as it is handed out.

use core::marker::PhantomData;

use bytemuck::Pod;
use qmote_format::Damaged;
use qmote_format::{Operand, Slot, Space};

use crate::kernel_set::Sets;
use crate::ops::FunctionBody;
use crate::sizes::{Sizes, volume};
use crate::thread_pool::ThreadPool;

/// A part of the scratch, with its offset in the whole.
pub struct Scratch<'a> {
    pub start: usize,
    pub bytes: &'a mut [u8],
}

impl<'a> Scratch<'a> {
    /// Where `operand` would lie in `bytes`.
    fn locate(&self, operand: Operand) -> core::ops::Range<usize> {
        let range = operand.range();
        range.start.wrapping_sub(self.start)..range.end.wrapping_sub(self.start)
    }

    pub fn get(&self, operand: Operand) -> Option<&[u8]> {
        self.bytes.get(self.locate(operand))
    }

    pub fn get_mut(&mut self, operand: Operand) -> Option<&mut [u8]> {
        self.bytes.get_mut(self.locate(operand))
    }

    /// Copies one operand to another of its size, which it may overlap.
    pub fn copy(&mut self, from: Operand, to: Operand) -> Result<(), Damaged> {
        let fits = self.get(from).zip(self.get(to)).is_some_and(|(a, b)| a.len() == b.len());
        let (from, to) = (self.locate(from), self.locate(to).start);
        fits.then(|| self.bytes.copy_within(from, to)).ok_or(Damaged)
    }

    /// Takes `operand` out. `self` keeps what lies before it, and the rest is returned with it.
    pub fn cut(&mut self, operand: Operand) -> Result<(Output<'a>, Self), Damaged> {
        if operand.bytes() == 0 {
            return Ok((Output::new(&mut []), Self { start: usize::MAX, bytes: &mut [] }));
        }
        let at = self.locate(operand).start;
        let (before, rest) =
            core::mem::take(&mut self.bytes).split_at_mut_checked(at).ok_or(Damaged)?;
        let (inside, after) = rest.split_at_mut_checked(operand.bytes()).ok_or(Damaged)?;
        self.bytes = before;
        Ok((Output::new(inside), Self { start: operand.range().end, bytes: after }))
    }
}

/// The place that an instruction may write elements of type `T` to.
pub struct Output<'a, T = u8>(&'a mut [u8], PhantomData<T>);

impl<'a> Output<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self(bytes, PhantomData)
    }

    /// The same place, for elements of a type.
    pub fn cast<T>(self) -> Output<'a, T> {
        Output(self.0, PhantomData)
    }

    /// Takes a tensor of this shape off the front.
    pub fn take<T: Pod>(&mut self, shape: &[usize]) -> Result<&'a mut [T], Damaged> {
        let bytes = volume(shape)?.checked_mul(size_of::<T>()).ok_or(Damaged)?;
        Self::new(self.0.split_off_mut(..bytes).ok_or(Damaged)?).cast().shaped(shape)
    }
}

impl<'a, T: Pod> Output<'a, T> {
    /// The place as a tensor of this shape.
    pub fn shaped(self, shape: &[usize]) -> Result<&'a mut [T], Damaged> {
        match volume(shape)?.checked_mul(size_of::<T>()).ok_or(Damaged)? {
            0 => Ok(&mut []),
            bytes => bytemuck::try_cast_slice_mut(self.0.get_mut(..bytes).ok_or(Damaged)?)
                .map_err(|_| Damaged),
        }
    }

    /// The same place, for a while.
    pub fn reborrow(&mut self) -> Output<'_, T> {
        Output(self.0, PhantomData)
    }

    /// All of the place.
    pub fn whole(self) -> Result<&'a mut [T], Damaged> {
        let length = self.0.len() / size_of::<T>();
        self.shaped(&[length])
    }
}

/// What an instruction may read.
pub struct Context<'a> {
    pub kernels: Sets,
    pub pool: ThreadPool<'a>,
    pub sizes: Sizes<'a>,
    /// The unary function of the instruction.
    pub function: Option<FunctionBody>,
    pub parameters: &'a [u8],
    pub inputs: &'a [Operand],
    pub output: Operand,
    pub file: &'a [u8],
    pub state: &'a [u8],
    /// The scratch around the two outputs.
    pub gaps: [Scratch<'a>; 3],
}

#[inline(always)]
fn cut(bytes: &[u8], start: usize, length: usize) -> Result<&[u8], Damaged> {
    bytes.get(start..).and_then(|rest| rest.get(..length)).ok_or(Damaged)
}

impl Context<'_> {
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    fn bytes(&self, index: usize) -> Result<&[u8], Damaged> {
        let Some(&operand) = self.inputs.get(index) else { return Ok(&[]) };
        // Most operands are constants, and an absent one lies at the start of the file.
        if operand.space() == Space::File {
            return cut(self.file, operand.offset as usize, operand.bytes());
        }
        self.in_arena(operand)
    }

    /// On a board it is a function of its own, so that a constant is found without a stack frame.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    #[cfg_attr(target_os = "none", inline(never))]
    fn in_arena(&self, operand: Operand) -> Result<&[u8], Damaged> {
        let (start, bytes) = match &self.gaps {
            _ if operand.bytes() == 0 => return Ok(&[]),
            _ if operand.space() == Space::State => (0, self.state),
            [_, _, gap] | [_, gap, _] if gap.start <= operand.offset as usize => {
                (gap.start, &*gap.bytes)
            }
            [gap, ..] => (gap.start, &*gap.bytes),
        };
        cut(bytes, (operand.offset as usize).wrapping_sub(start), operand.bytes())
    }

    #[cfg_attr(target_arch = "x86_64", inline(always))]
    fn elements<T: Pod>(&self, index: usize) -> Result<&[T], Damaged> {
        let bytes = self.bytes(index)?;
        match bytemuck::try_cast_slice(bytes) {
            Ok(elements) => Ok(elements),
            Err(_) if bytes.is_empty() => Ok(&[]),
            Err(_) => Err(Damaged),
        }
    }

    /// An input at its largest.
    #[inline(always)]
    pub fn whole<T: Pod>(&self, slot: Slot<T>) -> Result<&[T], Damaged> {
        self.elements(slot.index())
    }

    /// An input at its largest; empty if it is absent.
    #[inline(always)]
    pub fn or_empty<T: Pod>(&self, slot: Slot<Option<T>>) -> Result<&[T], Damaged> {
        self.elements(slot.index())
    }

    /// An input at its largest, or `None` if it is absent.
    #[cfg_attr(target_arch = "x86_64", inline(always))]
    pub fn optional<T: Pod>(&self, slot: Slot<Option<T>>) -> Result<Option<&[T]>, Damaged> {
        Ok(Some(self.or_empty(slot)?).filter(|values| !values.is_empty()))
    }

    /// An input as a tensor of this shape.
    #[inline(always)]
    pub fn input<T: Pod>(&self, slot: Slot<T>, shape: &[usize]) -> Result<&[T], Damaged> {
        self.whole(slot)?.get(..volume(shape)?).ok_or(Damaged)
    }

    /// The input of an instruction that can work in place; `None` if it is the output.
    pub fn source<T: Pod>(&self, slot: Slot<T>, length: usize) -> Result<Option<&[T]>, Damaged> {
        match self.inputs.get(slot.index()) == Some(&self.output) {
            true => Ok(None),
            false => self.input(slot, &[length]).map(Some),
        }
    }
}
