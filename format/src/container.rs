//! The records of a packed file around its instructions.

#![expect(missing_docs, reason = "the fields without a comment are what their names say")]

use bytemuck::{Pod, Zeroable};
use qmote_kernels::Layout;
use qmote_kernels::functions::FunctionId;

/// The first bytes of every file. The high bit and the line ending catch a transfer as text.
pub const MAGIC: [u8; 8] = *b"\x89qmote\r\n";

/// The newest format version that this runtime reads, and the one that the compiler writes.
pub const VERSION: u32 = 1;

/// The checksum of a whole file, which covers everything after [`Header::checksum`].
pub fn checksum(file: &[u8]) -> u32 {
    qmote_kernels::crc32(file.get(core::mem::offset_of!(Header, length)..).unwrap_or_default())
}

/// The start of the file.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    pub checksum: u32,
    /// Of the whole file. Bytes past it are ignored.
    pub length: u32,
    /// A multiple of the arena's alignment. If not 0, its last byte is the runtime's own.
    pub state_bytes: u32,
    /// It starts with the runtime's own [`bookkeeping_bytes`].
    pub scratch_bytes: u32,
    /// What `reset` writes to the start of the state; the rest becomes zero.
    pub initial_state: Span,
    /// [`Feature`] records.
    pub features: Span,
    /// [`Formula`] records.
    pub formulas: Span,
    /// [`Port`] records.
    pub inputs: Span,
    /// [`Port`] records.
    pub outputs: Span,
    /// [`Instruction`] records, in the order they run.
    pub instructions: Span,
    /// [`Probe`] records, in the order of their instructions. A run does not read them.
    pub probes: Span,
}

/// The start of the scratch holds an `i32` for each formula, then a byte for each input.
pub const fn bookkeeping_bytes(formulas: usize, inputs: usize) -> usize {
    formulas * size_of::<i32>() + inputs
}

/// Some bytes of the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    pub offset: u32,
    pub bytes: u32,
}

/// An instruction, function or layout that the file uses. The name lets a runtime that is too old
/// say what it lacks.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Feature {
    pub code: u32,
    pub name: Span,
}

/// The feature code of a unary function.
pub const fn function_code(function: FunctionId) -> u16 {
    0x100 + function as u16
}

/// The feature code of a weight layout.
pub const fn layout_code(layout: Layout) -> u16 {
    0x200 + layout as u16
}

/// A number that may depend on the sizes of the inputs: a signed literal shifted left by one, or
/// the index of a [`Formula`] shifted left by one with the low bit set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Size(i32);

impl Size {
    /// Literals, and the bytes of an [`Operand`], are below this.
    pub const LIMIT: i32 = 1 << 30;

    pub const fn literal(value: i32) -> Self {
        Self(value << 1)
    }

    pub const fn formula(index: usize) -> Self {
        Self((index as i32) << 1 | 1)
    }

    #[inline]
    pub const fn term(self) -> Term {
        let number = self.0 >> 1;
        if self.0 & 1 == 0 { Term::Literal(number) } else { Term::Formula(number as usize) }
    }
}

/// What a [`Size`] stands for.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Literal(i32),
    /// With its index.
    Formula(usize),
}

/// A variable dimension, or a number computed from earlier formulas before each run.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Formula {
    /// One of the constants below.
    pub kind: u32,
    pub left: Size,
    pub right: Size,
    /// The largest value.
    pub bound: i32,
    /// The name of a variable, or the text of a requirement.
    pub name: Span,
}

impl Formula {
    /// Set by the shape of an input.
    pub const VARIABLE: u32 = 0;
    pub const ADD: u32 = 1;
    pub const MULTIPLY: u32 = 2;
    /// Rounds down. A divisor below 1 gives 0.
    pub const DIVIDE: u32 = 3;
    pub const MINIMUM: u32 = 4;
    /// The run is refused unless `left <= right`.
    pub const REQUIRE_AT_MOST: u32 = 5;
    /// Set by a `Measure` instruction. The formulas after it wait for that.
    pub const MEASURED: u32 = 6;
}

/// Where an [`Operand`] lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    File = 0,
    Scratch = 1,
    State = 2,
}

/// The place of a tensor at its largest. An empty operand is an absent one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Operand {
    pub offset: u32,
    /// The size in bytes, with the [`Space`] in the top two bits.
    extent: u32,
}

impl Operand {
    pub const fn new(space: Space, offset: u32, bytes: u32) -> Self {
        Self { offset, extent: (space as u32) << 30 | bytes }
    }

    #[inline]
    pub const fn space(self) -> Space {
        match self.extent >> 30 {
            0 => Space::File,
            1 => Space::Scratch,
            _ => Space::State,
        }
    }

    #[inline]
    pub const fn bytes(self) -> usize {
        (self.extent & (Size::LIMIT as u32 - 1)) as usize
    }

    /// Its bytes within its space. An end that overflows lies before the start, in no slice.
    #[inline]
    pub const fn range(self) -> core::ops::Range<usize> {
        self.offset as usize..(self.offset as usize).wrapping_add(self.bytes())
    }
}

/// An input or an output of the model.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Port {
    pub name: Span,
    /// A second name, or nothing.
    pub alias: Span,
    pub element: u32,
    /// If the elements are quantized, their scale; else 0.
    pub scale: f32,
    /// If the elements are quantized, their zero point.
    pub zero_point: i32,
    /// [`Size`] records. Those of an input are literals or variables.
    pub shape: Span,
    /// In the scratch.
    pub data: Operand,
}

/// One instruction of a model.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Instruction {
    /// The feature code of its [`Opcode`](crate::Opcode).
    pub opcode: u16,
    /// The feature code of the unary function that it applies, or 0.
    pub function: u16,
    /// The node of the source model, for messages.
    pub name: Span,
    /// Those of its [`Definition`](crate::Definition).
    pub parameters: Span,
    /// [`Operand`] records: the output, a second output or workspace, then the inputs.
    ///
    /// The first two lie in the scratch and overlap no other, except that the first input may be
    /// the output itself where the instruction works in place.
    pub operands: Span,
}

impl Instruction {
    /// No instruction has more operands than this.
    pub const MOST_OPERANDS: usize = 16;
}

/// Says which value of the source model an instruction computes, so that two forms of a model can
/// be compared layer by layer.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    /// The index of the instruction, whose output is `f32` unless a [`ProbeScales`] follows.
    pub instruction: u32,
    pub name: Span,
    /// The number of elements.
    pub length: Size,
}

/// Follows the [`Probe`] of a quantized value, in the same table.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ProbeScales {
    /// [`MARK`](Self::MARK), which is the index of no instruction.
    pub mark: u32,
    /// Some `f32`, which the elements take in turn.
    pub scales: Span,
    /// 1 for `i8`, and 2 for `i16`.
    pub element_bytes: u16,
    pub zero: i16,
}

impl ProbeScales {
    pub const MARK: u32 = u32::MAX;
}
