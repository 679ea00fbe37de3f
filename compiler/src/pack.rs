//! Writes a program as a packed file.

use std::collections::HashMap;

use bytemuck::NoUninit;
use bytes::Bytes;
use qmote_format::{
    self as format, Feature, Formula, Header, Operand, Size, Space, Span, function_code,
};

use crate::AlignedBytes;
use crate::error::{Result, ensure};
use crate::graph::to_bytes;
use crate::lower::{Instruction, Place, Port, Probe, Program};
use crate::plan::Plan;
use crate::target::TargetSpec;

/// Blocks of at least this size get the target's alignment, and others 4.
const LARGE_BLOCK: usize = 256;

pub fn write(program: &Program, plan: Plan, target: TargetSpec) -> Result<AlignedBytes> {
    let (state_bytes, arena) = (plan.state_bytes, plan.arena_bytes());
    ensure!(
        arena <= i32::MAX as usize,
        TooLarge,
        "the arena would take {arena} bytes, and 2 GiB is the limit; use smaller bounds"
    );

    let mut file = Writer {
        blocks: Vec::new(),
        known: HashMap::new(),
        end: size_of::<Header>(),
        plan,
        target,
    };
    // Weights go first and the records last, so that loading touches few pages of a mapping.
    for operand in program.instructions.iter().flat_map(Instruction::operands) {
        file.operand(operand);
    }
    let feature =
        |(code, name): &(u16, String)| Feature { code: (*code).into(), name: file.text(name) };
    let features: Vec<_> = program.features.iter().map(feature).collect();
    let formula =
        |(formula, name): (&Formula, &String)| Formula { name: file.text(name), ..*formula };
    let formulas: Vec<_> =
        program.formulas.records.iter().zip(&program.formulas.names).map(formula).collect();
    let inputs: Vec<_> = program.inputs.iter().map(|port| file.port(port)).collect();
    let outputs: Vec<_> = program.outputs.iter().map(|port| file.port(port)).collect();
    let instructions: Vec<_> = program.instructions.iter().map(|it| file.instruction(it)).collect();
    let mut probes = Vec::new();
    for Probe { instruction, name, length, codes } in &program.probes {
        let instruction = *instruction as u32;
        probes.push(format::Probe { instruction, name: file.text(name), length: *length });
        probes.extend(codes.iter().map(|(element, codes)| {
            bytemuck::cast::<_, format::Probe>(format::ProbeScales {
                mark: format::ProbeScales::MARK,
                scales: file.records(&codes.scales),
                element_bytes: element.bytes() as u16,
                zero: codes.zero.into(),
            })
        }));
    }
    let mut header = Header {
        magic: format::MAGIC,
        version: format::VERSION,
        checksum: 0,
        state_bytes: state_bytes as u32,
        scratch_bytes: file.plan.bytes as u32,
        initial_state: file.records(&program.initial_state),
        features: file.records(&features),
        formulas: file.records(&formulas),
        inputs: file.records(&inputs),
        outputs: file.records(&outputs),
        instructions: file.records(&instructions),
        probes: file.records(&probes),
        length: file.end as u32,
    };
    let small_enough = |(_, block): &(usize, Bytes)| block.len() < Size::LIMIT as usize;
    ensure!(
        file.blocks.iter().all(small_enough),
        TooLarge,
        "a layer's weights take 1 GiB or more, the limit"
    );
    ensure!(
        file.end <= i32::MAX as usize,
        TooLarge,
        "the packed file would take 2 GiB or more, the limit"
    );

    let mut bytes = AlignedBytes::try_zeroed(file.end)?;
    for (offset, block) in &file.blocks {
        bytes[*offset..][..block.len()].copy_from_slice(block);
    }
    bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
    header.checksum = format::checksum(&bytes);
    bytes[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
    Ok(bytes)
}

/// Lays out blocks of bytes, and stores equal ones once.
struct Writer {
    blocks: Vec<(usize, Bytes)>,
    known: HashMap<Bytes, usize>,
    end: usize,
    plan: Plan,
    target: TargetSpec,
}

impl Writer {
    fn block(&mut self, bytes: Bytes) -> Span {
        if bytes.is_empty() {
            return Span::default();
        }
        let alignment = if bytes.len() >= LARGE_BLOCK { self.target.alignment } else { 4 };
        let offset = *self.known.entry(bytes.clone()).or_insert_with(|| {
            let offset = self.end.next_multiple_of(alignment);
            self.end = offset + bytes.len();
            self.blocks.push((offset, bytes.clone()));
            offset
        });
        Span { offset: offset as u32, bytes: bytes.len() as u32 }
    }

    fn records(&mut self, records: &[impl NoUninit]) -> Span {
        self.block(to_bytes(records))
    }

    fn text(&mut self, text: &str) -> Span {
        self.records(text.as_bytes())
    }

    fn operand(&mut self, place: &Place) -> Operand {
        match *place {
            Place::Constant(ref bytes) => {
                let span = self.block(bytes.clone());
                Operand::new(Space::File, span.offset, span.bytes)
            }
            Place::Buffer { index, offset, bytes } => Operand::new(
                Space::Scratch,
                (self.plan.offsets[index] + offset) as u32,
                bytes as u32,
            ),
            Place::State { offset, bytes } => {
                Operand::new(Space::State, offset as u32, bytes as u32)
            }
        }
    }

    fn port(&mut self, port: &Port) -> format::Port {
        let (scale, zero_point) = port.annotation.quantization.unwrap_or_default();
        format::Port {
            name: self.text(&port.name),
            alias: self.text(&port.annotation.alias),
            scale,
            zero_point,
            element: port.element as u32,
            shape: self.records(&port.shape),
            data: self.operand(&port.place),
        }
    }

    fn instruction(&mut self, instruction: &Instruction) -> format::Instruction {
        let operands: Vec<_> = instruction.operands().map(|place| self.operand(place)).collect();
        format::Instruction {
            opcode: instruction.opcode as u16,
            function: instruction.function.map_or(0, function_code),
            name: self.text(&instruction.name),
            parameters: self.records(&instruction.parameters),
            operands: self.records(&operands),
        }
    }
}
