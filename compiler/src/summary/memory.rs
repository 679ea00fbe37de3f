//! Which bytes of the arena are in use when. The file does not say, so this follows each byte from
//! the instruction that writes it to the last that reads it.

use std::collections::BTreeMap;
use std::ops::Range;

use qmote::Model;
use qmote_format::instructions::Test;
use qmote_format::{Instruction, Opcode, Operand, Port, Space, bookkeeping_bytes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Input,
    /// What an instruction computes.
    Tensor,
    Workspace,
}

/// Bytes that are written together, and last read together.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    /// That of the input, or of the node that writes it.
    pub name: &'a str,
    pub kind: Kind,
    /// From the start of the arena.
    pub bytes: Range<usize>,
    /// The instructions during which it is in use.
    pub times: Range<usize>,
    writer: Option<usize>,
    is_read: bool,
}

pub struct Memory<'a> {
    pub blocks: Vec<Block<'a>>,
    /// The state and the runtime's own records, which are always in use.
    pub reserved: usize,
    /// For each instruction, the bytes in use while it runs.
    pub in_use: Vec<usize>,
    /// For each instruction, those whose results it reads.
    pub(super) sources: Vec<Vec<usize>>,
}

#[derive(Default)]
struct Tracer<'a> {
    blocks: Vec<Block<'a>>,
    /// By their first byte, the blocks that nothing has overwritten.
    current: BTreeMap<usize, usize>,
    /// The instructions of each loop that is open, the outermost first.
    loops: Vec<Range<usize>>,
}

impl<'a> Memory<'a> {
    pub fn new(model: &Model<'a>) -> Self {
        let (file, state, mut tracer) = (model.file(), model.state_bytes(), Tracer::default());
        let (header, count) = (file.header, file.instructions().len());
        let in_arena = |operand: &Operand| match operand.space() {
            Space::Scratch => state + operand.range().start..state + operand.range().end,
            Space::File | Space::State => 0..0,
        };
        let block = |name, kind, operand: &Operand, at: usize| Block {
            name: file.text(name),
            kind,
            bytes: in_arena(operand),
            times: at..at + 1,
            writer: (kind != Kind::Input).then_some(at),
            is_read: false,
        };
        let inputs = file.table::<Port>(header.inputs);
        // A front end runs first, and then sets the input.
        let start = super::network_start(file);

        let trace = |(at, instruction): (usize, &Instruction)| {
            if at == start {
                tracer.current.clear();
                for port in inputs {
                    tracer.write(block(port.name, Kind::Input, &port.data, at), false);
                }
            }
            tracer.loops.retain(|it| it.end > at);
            tracer.loops.extend(
                file.decode::<Test>(instruction)
                    .map(|test| at..(test.end as usize).clamp(at + 1, count)),
            );
            let Some(([output, second], inputs)) = file.operands(instruction) else {
                return Vec::new();
            };
            let mut sources =
                Vec::from_iter(inputs.iter().flat_map(|it| tracer.read(in_arena(it), at)));
            let opcode = Opcode::from_code(instruction.opcode);
            let is_part = matches!(opcode, Some(Opcode::Copy | Opcode::QPoolPart));
            let mut result = block(instruction.name, Kind::Tensor, output, at);
            if let (Some(Opcode::PutRow), Some(around)) = (opcode, tracer.loops.last()) {
                result.times = around.clone();
            }
            sources.extend(tracer.write(result, is_part));
            tracer.write(block(instruction.name, Kind::Workspace, second, at), is_part);
            sources
        };
        let sources = file.instructions().iter().enumerate().map(trace).collect();
        for port in file.table::<Port>(header.outputs) {
            tracer.read(in_arena(&port.data), count.saturating_sub(1));
        }

        let mut blocks = tracer.blocks;
        blocks.retain(|block| block.times.start < block.times.end.min(count));
        blocks.sort_by_key(|block| (block.times.start, block.bytes.start));
        let reserved = state + bookkeeping_bytes(file.bounds().0.len(), inputs.len());
        let mut changes = vec![0; count + 1];
        for Block { bytes, times, .. } in &blocks {
            changes[times.start] += bytes.len() as i64;
            changes[times.end] -= bytes.len() as i64;
        }
        let in_use = changes[..count].iter().scan(reserved as i64, |bytes, change| {
            *bytes += change;
            Some(*bytes as usize)
        });
        Self { in_use: in_use.collect(), blocks, reserved, sources }
    }

    /// The first instruction at which the most is in use.
    pub fn peak(&self) -> Option<usize> {
        (0..self.in_use.len()).rev().max_by_key(|&at| self.in_use[at])
    }

    /// What is in use at an instruction, with its bytes, the largest first.
    pub fn tensors(&self, at: usize) -> Vec<(&'a str, Kind, usize)> {
        let mut totals = BTreeMap::new();
        for block in self.blocks.iter().filter(|block| block.times.contains(&at)) {
            *totals.entry((block.name, block.kind)).or_default() += block.bytes.len();
        }
        let mut all = Vec::from_iter(totals.into_iter().map(|((name, kind), it)| (name, kind, it)));
        all.sort_by_key(|&(_, _, bytes)| std::cmp::Reverse(bytes));
        all
    }
}

impl<'a> Tracer<'a> {
    fn add(&mut self, block: Block<'a>) {
        self.current.insert(block.bytes.start, self.blocks.len());
        self.blocks.push(block);
    }

    /// The current blocks within `bytes`. Those that cross its ends are split there.
    fn within(&mut self, bytes: Range<usize>) -> Vec<usize> {
        if bytes.is_empty() {
            return Vec::new();
        }
        for edge in [bytes.start, bytes.end] {
            if let Some((_, &index)) = self.current.range(..edge).next_back()
                && self.blocks[index].bytes.end > edge
            {
                let end = std::mem::replace(&mut self.blocks[index].bytes.end, edge);
                self.add(Block { bytes: edge..end, ..self.blocks[index].clone() });
            }
        }
        self.current.range(bytes).map(|(_, &index)| index).collect()
    }

    /// Gives the instructions that wrote these bytes.
    fn read(&mut self, bytes: Range<usize>, at: usize) -> Vec<usize> {
        let writers = self.within(bytes).into_iter().filter_map(|index| {
            let block = &mut self.blocks[index];
            // What a loop finds at its start stays for the next iteration.
            let around = self.loops.iter().find(|it| it.start >= block.times.start);
            block.times.end = around.map_or(at + 1, |it| it.end).max(block.times.end);
            (block.kind, block.is_read) = (block.kind.min(Kind::Tensor), true);
            block.writer
        });
        writers.collect()
    }

    /// If the instruction `is_part` of its node, it goes on with what earlier parts have begun.
    /// Gives those.
    fn write(&mut self, new: Block<'a>, is_part: bool) -> Vec<usize> {
        let (at, mut start, mut parts) = (new.writer.unwrap_or(0), new.bytes.start, Vec::new());
        for index in self.within(new.bytes.clone()) {
            let old = &mut self.blocks[index];
            let (bytes, is_in_place) = (old.bytes.clone(), old.times.end == at + 1);
            let goes_on = is_part && !old.is_read && (old.name, old.kind) == (new.name, new.kind);
            if goes_on || old.times.end > at + 1 {
                old.times.end = old.times.end.max(at + 1);
                parts.extend(std::mem::replace(&mut old.writer, new.writer));
            } else if is_in_place {
                self.add(Block { bytes: bytes.clone(), times: at + 1..at + 1, ..new.clone() });
            } else {
                self.current.remove(&bytes.start);
                continue;
            }
            if start < bytes.start {
                self.add(Block { bytes: start..bytes.start, ..new.clone() });
            }
            start = bytes.end;
        }
        if start < new.bytes.end {
            self.add(Block { bytes: start..new.bytes.end, ..new });
        }
        parts
    }
}
