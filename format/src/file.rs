//! Checked access to the bytes of a packed file.

use bytemuck::Pod;

use crate::{
    Bounds, Cost, Definition, Epilogue, Header, Instruction, Op, Opcode, Operand, Slot, Span,
    checksum,
};

/// A file that contradicts itself. It has no size, so checks are cheap.
#[derive(Clone, Copy, Debug)]
pub struct Damaged;

/// A packed file.
#[derive(Clone, Copy)]
pub struct File<'a> {
    /// All of it.
    pub bytes: &'a [u8],
    /// Its start.
    pub header: &'a Header,
}

impl<'a> File<'a> {
    /// This reads the whole file.
    #[inline]
    pub fn has_right_checksum(self) -> bool {
        checksum(self.bytes) == self.header.checksum
    }

    #[inline]
    fn span(self, span: Span) -> Result<&'a [u8], Damaged> {
        let rest = self.bytes.get(span.offset as usize..).ok_or(Damaged)?;
        rest.get(..span.bytes as usize).ok_or(Damaged)
    }

    /// The records at `span`.
    pub fn records<T: Pod>(self, span: Span) -> Result<&'a [T], Damaged> {
        bytemuck::try_cast_slice(self.span(span)?).map_err(|_| Damaged)
    }

    /// The records at a span that loading has checked.
    pub fn table<T: Pod>(self, span: Span) -> &'a [T] {
        self.records(span).unwrap_or_default()
    }

    /// The text at `span`, or none if it is damaged: names never affect a result.
    #[inline]
    pub fn text(self, span: Span) -> &'a str {
        str::from_utf8(self.table(span)).unwrap_or_default()
    }

    /// Its instructions, in the order they run.
    #[inline]
    pub fn instructions(self) -> &'a [Instruction] {
        self.table(self.header.instructions)
    }

    /// The largest value of each of its sizes.
    pub fn bounds(self) -> Bounds<'a> {
        Bounds(self.table(self.header.formulas))
    }

    /// The parameters of `instruction`, if it is an `I` and they are whole.
    pub fn decode<I: Definition>(self, instruction: &Instruction) -> Option<Op<'a, I>> {
        (instruction.opcode == I::CODE)
            .then(|| Op::decode(self.table(instruction.parameters)).ok())?
    }

    /// What `instruction` does beyond reading and writing its operands once.
    pub fn cost(self, instruction: &Instruction) -> Option<Cost> {
        let description = Opcode::from_code(instruction.opcode)?.description();
        (description.cost)(self.table(instruction.parameters), self.bounds())
    }

    /// What is fused into `instruction`.
    pub fn epilogue(self, instruction: &Instruction) -> Option<Epilogue> {
        let description = Opcode::from_code(instruction.opcode)?.description();
        (description.epilogue)(self.table(instruction.parameters))
    }

    /// The output and the second output of `instruction`, and its inputs.
    #[inline]
    pub fn operands(self, instruction: &Instruction) -> Option<(&'a [Operand; 2], &'a [Operand])> {
        self.table(instruction.operands).split_first_chunk()
    }

    /// An input of `instruction`, unless it is absent.
    pub fn input<T>(self, instruction: &Instruction, slot: Slot<T>) -> Option<Operand> {
        self.operands(instruction)?.1.get(slot.index()).copied().filter(|input| input.bytes() > 0)
    }
}
