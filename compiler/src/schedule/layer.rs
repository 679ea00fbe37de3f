//! An instruction that can run in bands: what its rows touch, and what a band costs.

use std::ops::Range;

use qmote_format::{Access, Cut, Opcode};

use crate::lower::{Instruction, Place, Program, pool_in_parts};
use crate::target::TargetSpec;

/// The bytes of a buffer that each row of a layer touches. The formulas also hold for rows before
/// the first, which lets the layers of a chain start one after the other.
#[derive(Clone)]
pub struct Reach {
    pub buffer: usize,
    pub writes: bool,
    offset: i64,
    /// 0 if every row touches the same bytes.
    pub stride: i64,
    extent: i64,
    /// The operand. What lies outside it is padding.
    operand: Range<i64>,
}

impl Reach {
    /// `place` starts at this byte of its buffer.
    fn new(
        access: Option<&Access>,
        buffer: usize,
        start: usize,
        place: &Place,
        writes: bool,
    ) -> Self {
        let operand = start as i64..(start + place.bytes()) as i64;
        let whole = [0, 0, place.bytes() as i64];
        let [offset, stride, extent] = access.map_or(whole, |it| [it.offset, it.stride, it.extent]);
        Self { buffer, writes, offset: operand.start + offset, stride, extent, operand }
    }

    /// The same with the rows and the bytes of the buffer counted from their ends.
    pub fn mirrored(&self, rows: i64, bytes: i64) -> Self {
        let operand = bytes - self.operand.end..bytes - self.operand.start;
        Self { offset: bytes - self.end(rows), operand, ..*self }
    }

    /// Where the last of so many rows ends.
    pub fn end(&self, rows: i64) -> i64 {
        self.offset + (rows - 1) * self.stride + self.extent
    }

    /// How many rows start before `byte`.
    pub fn rows_before(&self, byte: i64) -> i64 {
        match self.stride {
            0 if byte > self.offset => i64::MAX,
            0 => i64::MIN,
            stride => -(self.offset - byte).div_euclid(stride),
        }
    }

    /// From the first to the last byte that some rows touch.
    pub fn bytes(&self, rows: &Range<i64>) -> Range<i64> {
        let clamped = |byte: i64| byte.clamp(self.operand.start, self.operand.end);
        clamped(self.offset + rows.start * self.stride)..clamped(self.end(rows.end))
    }
}

pub struct Layer {
    /// For all its rows.
    pub instruction: Instruction,
    cut: Cut,
    pub rows: i64,
    /// One for each operand in the scratch but the workspace.
    pub reaches: Vec<Reach>,
    pub workspace: i64,
    /// The rows of its GEMM in one of its own, and the multiply-adds in one of those.
    gemm: [i64; 2],
    /// What a band costs beyond its share of the work.
    set_up: i64,
}

// Costs are about the instructions of a Cortex-M4.
const PER_INSTRUCTION: i64 = 700;
const PER_BYTE: i64 = 4;

fn is_depthwise(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        Depthwise | QDepthwise | AsymmetricQDepthwise | Q16Depthwise | LongQ16Depthwise
    )
}

fn factors(instruction: &Instruction, program: &Program) -> Vec<i64> {
    let parameters = bytemuck::cast_slice(&instruction.parameters);
    let cost = (instruction.opcode.description().cost)(parameters, program.formulas.bounds());
    cost.map_or(vec![0], |cost| cost.factors.iter().map(|&it| it as i64).collect())
}

/// What `instruction` costs when it runs whole.
pub fn work(instruction: &Instruction, program: &Program) -> f64 {
    let macs: f64 = factors(instruction, program).iter().map(|&it| it as f64).product();
    let buffers = instruction.operands().filter(|place| place.buffer().is_some());
    let bytes = buffers.map(Place::bytes).sum::<usize>() as i64;
    macs * if is_depthwise(instruction.opcode) { 3.0 } else { 0.9 }
        + (PER_INSTRUCTION + PER_BYTE * bytes) as f64
}

/// What it costs to copy so many bytes.
pub fn copy_cost(bytes: i64) -> i64 {
    if bytes > 0 { PER_INSTRUCTION + bytes / 2 } else { 0 }
}

impl Layer {
    /// It may add a buffer to `program`.
    pub fn new(instruction: &Instruction, program: &mut Program) -> Option<Self> {
        let in_parts = pool_in_parts(instruction.clone(), program);
        let (instruction, mut cut) =
            (in_parts.unwrap_or_else(|| instruction.clone()), Cut::default());
        let bands = instruction.opcode.description().bands?;
        bands(bytemuck::cast_slice_mut(&mut instruction.parameters.clone()), &mut cut)?;

        let reach = |(operand, place): (usize, &Place)| {
            let Place::Buffer { index, offset, .. } = *place else { return None };
            let access = cut.accesses.iter().find(|it| it.operand == operand);
            (operand != 1 || cut.keeps_second)
                .then(|| Reach::new(access, index, offset, place, operand < 2))
        };
        let reaches = instruction.operands().enumerate().filter_map(reach).collect();
        let workspace = if cut.keeps_second { 0 } else { instruction.outputs[1].bytes() as i64 };
        let (gemm, set_up) = match factors(&instruction, program)[..] {
            // A depthwise kernel lays out its weights for each band.
            [_, taps, channels] if is_depthwise(instruction.opcode) => {
                ([0, 0], channels * (40 + 4 * taps))
            }
            [rows, depth, columns] if instruction.inputs.len() > 1 => {
                ([rows / cut.rows, depth * columns], 0)
            }
            _ => ([0, 0], 0),
        };
        let (rows, set_up) = (cut.rows, PER_INSTRUCTION + set_up);
        Some(Self { instruction, cut, rows, reaches, workspace, gemm, set_up })
    }

    /// What a band of so many rows costs beyond its share of the work.
    pub fn overhead(&self, rows: i64, target: &TargetSpec) -> i64 {
        let left_over = rows * self.gemm[0] % target.tile_rows as i64;
        self.set_up + left_over * self.gemm[1] / 2
    }

    /// The instruction for some rows, which run after so many `earlier` ones.
    pub fn band(
        &self,
        rows: Range<i64>,
        earlier: i64,
        program: &mut Program,
        target: &TargetSpec,
    ) -> Instruction {
        let (mut band, description) =
            (self.instruction.clone(), self.instruction.opcode.description());
        let parameters = bytemuck::cast_slice_mut(&mut band.parameters);
        let narrowed =
            description.bands.and_then(|it| it(parameters, &mut Cut::band(rows.clone(), earlier)));
        narrowed.expect("the whole could be cut");
        let workspace =
            (description.second_bytes)(parameters, program.formulas.bounds(), &target.blocking);
        if let Some(bytes) = workspace.filter(|_| !self.cut.keeps_second) {
            band.outputs[1] = program.buffer(bytes);
        }
        for (operand, place) in band.operands_mut().enumerate() {
            if let Some(access) = self.cut.accesses.iter().find(|it| it.operand == operand) {
                let Range { start, end } =
                    Reach::new(Some(access), 0, 0, place, false).bytes(&rows);
                *place = place.part(start as usize, (end - start) as usize).expect("it is clamped");
            }
        }
        band
    }
}
