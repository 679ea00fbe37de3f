//! What a packed model does and what that costs, read back from the file.

pub mod calibration;
pub mod memory;
mod stack;
mod work;

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use qmote::Model;
use qmote_format::instructions::DynamicGemm;
use qmote_format::{Feature, File, Instruction, Opcode, Operand, Space, Unit};

use self::memory::Memory;
pub use self::stack::stack_bytes;
pub(crate) use self::work::work;

/// By the names of nodes, why they are not in integers.
pub type FloatReasons = HashMap<std::sync::Arc<str>, String>;

/// The code of each instruction, function and layout that a model uses.
pub fn feature_codes(model: &Model) -> BTreeSet<u32> {
    let file = model.file();
    file.table::<Feature>(file.header.features).iter().map(|feature| feature.code).collect()
}

/// A packed model's layers, with sizes at their bounds.
#[derive(Debug)]
pub struct Summary {
    pub layers: Vec<LayerSummary>,
    /// For each instruction, the index of its layer.
    pub layer_of: Vec<usize>,
    /// Weights and other constants. What instructions share counts once.
    pub weight_bytes: u64,
}

/// An instruction, or all the bands of one.
#[derive(Clone, Debug, Default)]
pub struct LayerSummary {
    /// The number of instructions.
    pub bands: usize,
    /// Its opcode, with what is fused into it.
    pub operator: String,
    /// The node of the source model.
    pub node: String,
    /// The sizes of a GEMM: its rows, its depth and its columns.
    pub shape: Vec<usize>,
    pub macs: u64,
    /// Those of `macs` that are not done in integers.
    pub float_macs: u64,
    pub weight_bytes: u64,
    /// Whether it works on floats between a static dequantizer and a quantizer.
    pub is_between_quantizers: bool,
    pub is_front_end: bool,
}

impl Summary {
    pub fn new(model: &Model) -> Self {
        let file = model.file();
        let instructions = file.instructions();
        let constants: BTreeSet<_> =
            instructions.iter().flat_map(|instruction| constants(file, instruction)).collect();
        let (mut layers, mut known) = (Vec::<LayerSummary>::new(), HashMap::new());
        let layer_of = instructions.iter().zip(work::executions(file)).map(|(it, times)| {
            let band = describe(file, it, times);
            let index = match band_key(file, it, &band) {
                Some(key) => *known.entry(key).or_insert(layers.len()),
                None => layers.len(),
            };
            match layers.get_mut(index) {
                Some(layer) => layer.add(&band),
                None => layers.push(band),
            }
            index
        });
        let layer_of = Vec::from_iter(layer_of);
        between_quantizers(model).for_each(|at| layers[layer_of[at]].is_between_quantizers = true);
        layer_of.iter().take(network_start(file)).for_each(|&it| layers[it].is_front_end = true);
        Self { layers, layer_of, weight_bytes: constants.iter().map(|&(_, bytes)| bytes).sum() }
    }

    pub fn macs(&self) -> u64 {
        self.layers.iter().fold(0, |sum, layer| sum.saturating_add(layer.macs))
    }

    pub fn float_macs(&self) -> u64 {
        self.layers.iter().fold(0, |sum, layer| sum.saturating_add(layer.float_macs))
    }

    /// In a model that is quantized at all, the float layers with weights that do at least a
    /// hundredth of its work, and whatever stands in float between static quantizers. With
    /// `reasons`, also the static layers that are requantized in float.
    pub fn left_in_float(&self, reasons: &FloatReasons) -> impl Iterator<Item = &LayerSummary> {
        let (macs, is_quantized) = (self.macs(), self.float_macs() < self.macs());
        self.layers.iter().filter(|layer| !layer.is_front_end).filter(move |layer| {
            let is_heavy = layer.float_macs > macs / 100 && layer.weight_bytes > 0;
            let falls_back =
                layer.macs > layer.float_macs && reasons.contains_key(layer.node.as_str());
            is_quantized && is_heavy || falls_back || layer.is_between_quantizers
        })
    }
}

impl LayerSummary {
    fn add(&mut self, band: &Self) {
        self.bands += 1;
        self.macs = self.macs.saturating_add(band.macs);
        self.float_macs = self.float_macs.saturating_add(band.float_macs);
        if let Some((rows, more)) = self.shape.first_mut().zip(band.shape.first()) {
            *rows = rows.saturating_add(*more);
        }
    }
}

/// What all bands of a layer have in common, if it can have any.
fn band_key(
    file: File,
    instruction: &Instruction,
    band: &LayerSummary,
) -> Option<impl Hash + Eq + use<>> {
    Opcode::from_code(instruction.opcode)?.description().bands?;
    let Instruction { opcode, function, name, .. } = *instruction;
    let weights = Vec::from_iter(constants(file, instruction));
    Some((opcode, function, name.offset, weights, band.shape.get(1..).map(<[_]>::to_vec)))
}

/// The instructions that compute with floats which come from a dequantizer and go to a static
/// quantizer.
fn between_quantizers<'a>(model: &Model<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let (file, instructions) = (model.file(), model.file().instructions());
    let is = move |at: usize, opcode: Opcode| instructions[at].opcode == opcode as u16;
    // For each instruction: whether it gives such floats, and whether they reach a quantizer.
    let [mut is_dequantized, mut is_quantized] = [(); 2].map(|()| vec![false; instructions.len()]);
    // A GEMM whose input has a constant scale dequantizes its accumulators.
    let dequantizes = move |at: usize| {
        let scales = file
            .decode::<DynamicGemm>(&instructions[at])
            .and_then(|op| file.input(&instructions[at], op.lhs().scales()));
        is(at, Opcode::Dequantize) || scales.is_some_and(|it| it.space() == Space::File)
    };
    let has_any = (0..instructions.len()).any(dequantizes);
    let mut sources =
        if has_any { Memory::new(model).sources } else { vec![Vec::new(); instructions.len()] };
    for (at, (instruction, read)) in instructions.iter().zip(&mut sources).enumerate() {
        read.retain(|&source| is_dequantized[source]);
        let inputs = file.operands(instruction).map_or(&[][..], |(_, inputs)| inputs);
        let is_quantizer = is(at, Opcode::Quantize) || is(at, Opcode::QuantizeTiesAway);
        if is_quantizer && inputs.iter().skip(1).all(|input| input.space() == Space::File) {
            read.iter().for_each(|&source| is_quantized[source] = true);
        }
        let passes_on = !read.is_empty() && !is_quantizer && !is(at, Opcode::ComputeQuantParams);
        is_dequantized[at] = dequantizes(at) || passes_on;
    }
    for at in (0..instructions.len()).rev() {
        let passed_back = is_quantized[at];
        sources[at].iter().for_each(|&source| is_quantized[source] |= passed_back);
    }
    (0..instructions.len())
        .filter(move |&at| is_quantized[at] && !dequantizes(at) && !is(at, Opcode::Copy))
}

/// The index of the network's first instruction. Those before it are a front end.
pub fn network_start(file: File) -> usize {
    let listen = file
        .instructions()
        .first()
        .and_then(|it| file.decode::<qmote_format::instructions::Listen>(it));
    listen.map_or(0, |listen| listen.end as usize)
}

/// The offset and size of each constant operand.
fn constants(file: File, instruction: &Instruction) -> impl Iterator<Item = (u32, u64)> {
    let operands = file.table::<Operand>(instruction.operands).iter();
    let constants = operands.filter(|operand| operand.space() == Space::File);
    constants.map(|operand| (operand.offset, operand.bytes() as u64))
}

/// It runs this many `times`.
fn describe(file: File, instruction: &Instruction, times: u64) -> LayerSummary {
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
    let mut summary = LayerSummary {
        bands: 1,
        operator: parts.into_iter().flatten().collect::<Vec<_>>().join("+"),
        node: file.text(instruction.name).into(),
        weight_bytes: constants(file, instruction).map(|(_, bytes)| bytes).sum(),
        ..LayerSummary::default()
    };
    if let Some(cost) = file.cost(instruction).filter(|cost| cost.unit != Unit::Reads) {
        summary.shape = cost.factors.to_vec();
        summary.macs = cost.count().saturating_mul(times);
        summary.float_macs = if cost.unit == Unit::FloatMacs { summary.macs } else { 0 };
    }
    summary
}
