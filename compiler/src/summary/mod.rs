//! What a packed model does and what that costs, read back from the file.

mod work;

use std::collections::{BTreeSet, HashMap};

use qmote::Model;
use qmote_format::{Feature, File, Instruction, Opcode, Operand, Space, Unit};

pub(crate) use self::work::work;

/// By the names of nodes, why they are not in integers.
pub type FloatReasons = HashMap<std::sync::Arc<str>, String>;

/// The code of each instruction, function and layout that a model uses.
pub fn feature_codes(model: &Model) -> BTreeSet<u32> {
    let file = model.file();
    file.table::<Feature>(file.header.features).iter().map(|feature| feature.code).collect()
}

/// A packed model's instructions, with sizes at their bounds.
#[derive(Debug)]
pub struct Summary {
    pub instructions: Vec<InstructionSummary>,
    /// Weights and other constants. What instructions share counts once.
    pub weight_bytes: u64,
}

#[derive(Debug, Default)]
pub struct InstructionSummary {
    /// Its opcode, with what is fused into it.
    pub operator: String,
    /// The node of the source model.
    pub node: String,
    /// The sizes of a GEMM, as `M×K×N`.
    pub shape: String,
    pub macs: u64,
    /// Those of `macs` that are not done in integers.
    pub float_macs: u64,
    pub weight_bytes: u64,
    /// Whether it works on floats between a static dequantizer and a quantizer.
    pub is_between_quantizers: bool,
}

impl Summary {
    pub fn new(model: &Model) -> Self {
        let file = model.file();
        let instructions = file.instructions();
        let constants: BTreeSet<_> =
            instructions.iter().flat_map(|instruction| constants(file, instruction)).collect();
        let mut summaries: Vec<_> = instructions
            .iter()
            .zip(work::executions(file))
            .map(|(it, times)| describe(file, it, times))
            .collect();
        between_quantizers(file, instructions)
            .for_each(|at| summaries[at].is_between_quantizers = true);
        Self {
            instructions: summaries,
            weight_bytes: constants.iter().map(|&(_, bytes)| bytes).sum(),
        }
    }

    pub fn macs(&self) -> u64 {
        self.instructions.iter().fold(0, |sum, instruction| sum.saturating_add(instruction.macs))
    }

    pub fn float_macs(&self) -> u64 {
        self.instructions
            .iter()
            .fold(0, |sum, instruction| sum.saturating_add(instruction.float_macs))
    }

    /// In a model that is quantized at all, the float layers with weights that do at least a
    /// hundredth of its work, and whatever stands in float between static quantizers. With
    /// `reasons`, also the static layers that are requantized in float.
    pub fn left_in_float(
        &self,
        reasons: &FloatReasons,
    ) -> impl Iterator<Item = &InstructionSummary> {
        let (macs, is_quantized) = (self.macs(), self.float_macs() < self.macs());
        self.instructions.iter().filter(move |instruction| {
            let is_heavy = instruction.float_macs > macs / 100 && instruction.weight_bytes > 0;
            let falls_back = instruction.macs > instruction.float_macs
                && reasons.contains_key(instruction.node.as_str());
            is_quantized && is_heavy || falls_back || instruction.is_between_quantizers
        })
    }
}

/// The instructions that compute with floats which come from a dequantizer and go to a static
/// quantizer.
fn between_quantizers(file: File, instructions: &[Instruction]) -> impl Iterator<Item = usize> {
    // For each place in the scratch that holds such floats, the instruction that wrote them.
    let mut writers = HashMap::<u32, usize>::new();
    // For each instruction, those whose floats it reads, and whether its own reach a quantizer.
    let (mut sources, mut is_quantized) =
        (vec![Vec::new(); instructions.len()], vec![false; instructions.len()]);
    let is = |at: usize, opcode: Opcode| instructions[at].opcode == opcode as u16;
    for (at, instruction) in instructions.iter().enumerate() {
        let Some(([output, _], inputs)) = file.operands(instruction) else { continue };
        let places = inputs.iter().filter(|input| input.space() == Space::Scratch);
        let read = Vec::from_iter(places.filter_map(|input| writers.get(&input.offset).copied()));
        let is_quantizer = is(at, Opcode::Quantize) || is(at, Opcode::QuantizeTiesAway);
        if is_quantizer && inputs.iter().skip(1).all(|input| input.space() == Space::File) {
            read.iter().for_each(|&source| is_quantized[source] = true);
        }
        let passes_on = !read.is_empty() && !is_quantizer && !is(at, Opcode::ComputeQuantParams);
        if is(at, Opcode::Dequantize) || passes_on {
            writers.insert(output.offset, at);
            sources[at] = read;
        } else {
            writers.remove(&output.offset);
        }
    }
    for at in (0..instructions.len()).rev() {
        let passed_back = is_quantized[at];
        sources[at].iter().for_each(|&source| is_quantized[source] |= passed_back);
    }
    (0..instructions.len())
        .filter(move |&at| is_quantized[at] && !is(at, Opcode::Dequantize) && !is(at, Opcode::Copy))
}

/// The offset and size of each constant operand.
fn constants(file: File, instruction: &Instruction) -> impl Iterator<Item = (u32, u64)> {
    let operands = file.table::<Operand>(instruction.operands).iter();
    let constants = operands.filter(|operand| operand.space() == Space::File);
    constants.map(|operand| (operand.offset, operand.bytes() as u64))
}

/// It runs this many `times`.
fn describe(file: File, instruction: &Instruction, times: u64) -> InstructionSummary {
    let name = |code: u16| {
        let mut features = file.table::<Feature>(file.header.features).iter();
        features.find(|feature| feature.code == code.into()).map(|feature| file.text(feature.name))
    };
    let epilogue = file.epilogue(instruction);
    let clamps = epilogue.is_some_and(|it| it.activation.clamp.iter().any(|end| end.is_finite()));
    let adds = epilogue.and_then(|it| file.input(instruction, it.residual?)).is_some();
    let opcode = Opcode::from_code(instruction.opcode).map(|it| it.description().record.name);
    let parts =
        [opcode, clamps.then_some("Clip"), adds.then_some("Add"), name(instruction.function)];
    let mut summary = InstructionSummary {
        operator: parts.into_iter().flatten().collect::<Vec<_>>().join("+"),
        node: file.text(instruction.name).into(),
        weight_bytes: constants(file, instruction).map(|(_, bytes)| bytes).sum(),
        ..InstructionSummary::default()
    };
    if let Some(cost) = file.cost(instruction).filter(|cost| cost.unit != Unit::Reads) {
        summary.shape = cost.factors.iter().map(usize::to_string).collect::<Vec<_>>().join("×");
        summary.macs = cost.count().saturating_mul(times);
        summary.float_macs = if cost.unit == Unit::FloatMacs { summary.macs } else { 0 };
    }
    summary
}
