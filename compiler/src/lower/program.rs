//! The instructions, before their tensors have places in the arena.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use qmote_format::{DType, Opcode, Size};
use qmote_kernels::functions::FunctionId;

use super::formulas::Formulas;
use crate::graph::Annotation;

#[derive(Default)]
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
    pub state_bytes: usize,
    /// The start of the state, as far as it is not zero at first.
    pub initial_state: Vec<u8>,
    /// The code and the name of each instruction, function and layout in use.
    pub features: BTreeSet<(u16, String)>,
}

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
}

/// The instructions of a loop, from its `Test` to its `Repeat`.
pub struct Span {
    pub instructions: RangeInclusive<usize>,
    /// What it fills a row at a time.
    pub stacks: Vec<Place>,
}

pub struct Port {
    pub name: Arc<str>,
    pub element: DType,
    pub annotation: Annotation,
    pub shape: Vec<Size>,
    pub place: Place,
}

/// The value of the source model that an instruction computes.
pub struct Probe {
    pub instruction: usize,
    pub name: Arc<str>,
    pub length: Size,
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
