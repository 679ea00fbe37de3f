//! The instructions, before their tensors have places in the arena.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use qmote_format::{DType, Definition, Opcode, Size, function_code};
use qmote_kernels::functions::FunctionId;

use super::formulas::Formulas;
use crate::error::{Result, ensure};
use crate::graph::Annotation;

#[derive(Clone, Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The size of each buffer in the scratch.
    pub buffers: Vec<usize>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub probes: Vec<Probe>,
    /// Inner ones before those around them.
    pub loops: Vec<Span>,
    pub formulas: Formulas,
    /// Where the next value of the state would start. `None` if there is no state.
    pub state_end: Option<usize>,
    /// The start of the state, as far as it is not zero at first.
    pub initial_state: Vec<u8>,
    /// The code and the name of each instruction, function and layout in use.
    pub features: BTreeSet<(u16, String)>,
}

impl Program {
    pub fn buffer(&mut self, bytes: usize) -> Place {
        self.buffers.push(bytes);
        Place::Buffer { index: self.buffers.len() - 1, offset: 0, bytes }
    }

    /// A new part of the state. It starts as `initial`, and then zeros.
    pub fn state(&mut self, bytes: usize, initial: &[u8]) -> Result<Place> {
        let offset = self.state_end.unwrap_or(0);
        if initial.iter().any(|&byte| byte != 0) {
            self.initial_state.resize(offset, 0);
            self.initial_state.extend(initial);
        }
        let end = *self.state_end.insert((offset + bytes).next_multiple_of(size_of::<i64>()));
        ensure!(end < Size::LIMIT as usize, TooLarge, "the state takes 1 GiB or more, the limit");
        Ok(Place::State { offset, bytes })
    }

    /// Lets the next part of the state start at a multiple of `alignment`, and says where.
    pub fn align_state(&mut self, alignment: usize) -> usize {
        *self.state_end.insert(self.state_end.unwrap_or(0).next_multiple_of(alignment))
    }

    /// With the byte that the runtime keeps at the end.
    pub fn state_bytes(&self) -> usize {
        self.state_end.map_or(0, |end| (end + 1).next_multiple_of(qmote::ARENA_ALIGNMENT))
    }

    pub fn push(&mut self, instruction: Instruction) {
        let Instruction { opcode, function, .. } = instruction;
        self.features.insert((opcode as u16, format!("{opcode:?}")));
        self.features.extend(function.map(|id| (function_code(id), format!("{id:?}"))));
        self.instructions.push(instruction);
    }
}

#[derive(Clone)]
pub struct Instruction {
    pub opcode: Opcode,
    pub function: Option<FunctionId>,
    pub name: Arc<str>,
    pub parameters: Vec<u32>,
    /// The output, and a second output or workspace.
    pub outputs: [Place; 2],
    pub inputs: Vec<Place>,
}

impl Instruction {
    pub fn operands(&self) -> impl Iterator<Item = &Place> {
        self.outputs.iter().chain(&self.inputs)
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        self.outputs.iter_mut().chain(&mut self.inputs)
    }

    /// Its parameters, if it is an `I`.
    pub fn parameters_mut<I: Definition>(&mut self) -> Option<&mut I::Parameters> {
        let bytes = bytemuck::cast_slice_mut::<_, u8>(&mut self.parameters);
        let bytes = bytes.get_mut(..size_of::<I::Parameters>());
        bytes.filter(|_| self.opcode as u16 == I::CODE).map(bytemuck::from_bytes_mut)
    }
}

/// The instructions of a loop, from its `Test` to its `Repeat`.
#[derive(Clone)]
pub struct Span {
    pub instructions: RangeInclusive<usize>,
    /// What it fills a row at a time.
    pub stacks: Vec<Place>,
}

#[derive(Clone)]
pub struct Port {
    pub name: Arc<str>,
    pub element: DType,
    pub annotation: Annotation,
    pub shape: Vec<Size>,
    pub place: Place,
}

/// The value of the source model that an instruction computes.
#[derive(Clone)]
pub struct Probe {
    pub instruction: usize,
    pub name: Arc<str>,
    pub length: Size,
    /// If it is not in floats.
    pub codes: Option<(qmote_format::DType, crate::graph::CodeScales)>,
}

/// Where a tensor is.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// In the file. An empty constant is an absent operand.
    Constant(Bytes),
    Buffer {
        index: usize,
        offset: usize,
        bytes: usize,
    },
    State {
        offset: usize,
        bytes: usize,
    },
}

impl Place {
    pub const ABSENT: Self = Self::Constant(Bytes::new());

    pub fn constant<T: bytemuck::NoUninit>(values: &[T]) -> Self {
        Self::Constant(crate::graph::to_bytes(values))
    }

    pub fn buffer(&self) -> Option<usize> {
        if let Self::Buffer { index, .. } = *self { Some(index) } else { None }
    }

    pub fn bytes(&self) -> usize {
        match *self {
            Self::Constant(ref bytes) => bytes.len(),
            Self::Buffer { bytes, .. } | Self::State { bytes, .. } => bytes,
        }
    }

    /// `length` bytes from `start` on, if it has them.
    pub fn part(&self, start: usize, length: usize) -> Option<Self> {
        let end = start.checked_add(length)?;
        match *self {
            Self::Constant(ref bytes) => {
                (end <= bytes.len()).then(|| Self::Constant(bytes.slice(start..end)))
            }
            Self::Buffer { index, offset, bytes } => (end <= bytes).then_some(Self::Buffer {
                index,
                offset: offset + start,
                bytes: length,
            }),
            Self::State { offset, bytes } => {
                (end <= bytes).then_some(Self::State { offset: offset + start, bytes: length })
            }
        }
    }
}
