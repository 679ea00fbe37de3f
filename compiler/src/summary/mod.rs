//! What a packed model does and what that costs, read back from the file.

mod product;
mod work;

use std::collections::{BTreeSet, HashMap};

use qmote::Model;
use qmote::format::{Feature, File, Operand, Space, Step};
use qmote::operators::Operator;

use self::product::Product;
pub(crate) use self::work::work;

/// The code of each operator, function and layout that a model uses.
pub fn feature_codes(model: &Model) -> BTreeSet<u32> {
    let file = model.file();
    file.table::<Feature>(file.header.features).iter().map(|feature| feature.code).collect()
}

/// A packed model's steps, with sizes at their bounds.
#[derive(Debug)]
pub struct Summary {
    pub steps: Vec<StepSummary>,
    /// Weights and other constants. What steps share counts once.
    pub weight_bytes: u64,
}

#[derive(Debug, Default)]
pub struct StepSummary {
    /// The operator, with what is fused into it.
    pub operator: String,
    /// The node of the source model.
    pub node: String,
    /// The sizes of a product, as `M×K×N`.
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
        let steps = file.table::<Step>(file.header.steps);
        let constants: BTreeSet<_> = steps.iter().flat_map(|step| constants(file, step)).collect();
        let mut summaries: Vec<_> = steps.iter().map(|step| describe(file, step)).collect();
        between_quantizers(file, steps).for_each(|at| summaries[at].is_between_quantizers = true);
        Self { steps: summaries, weight_bytes: constants.iter().map(|&(_, bytes)| bytes).sum() }
    }

    pub fn macs(&self) -> u64 {
        self.steps.iter().fold(0, |sum, step| sum.saturating_add(step.macs))
    }

    pub fn float_macs(&self) -> u64 {
        self.steps.iter().fold(0, |sum, step| sum.saturating_add(step.float_macs))
    }

    /// In a model that is quantized at all, the float layers with weights that do at least a
    /// hundredth of its work, and whatever stands in float between static quantizers.
    pub fn left_in_float(&self) -> impl Iterator<Item = &StepSummary> {
        let (macs, is_quantized) = (self.macs(), self.float_macs() < self.macs());
        self.steps.iter().filter(move |step| {
            let is_heavy = step.float_macs > macs / 100 && step.weight_bytes > 0;
            is_quantized && is_heavy || step.is_between_quantizers
        })
    }
}

/// The steps that compute with floats which come from a dequantizer and go to a static quantizer.
fn between_quantizers(file: File, steps: &[Step]) -> impl Iterator<Item = usize> {
    // For each place in the scratch that holds such floats, the step that wrote them.
    let mut writers = HashMap::<u32, usize>::new();
    // For each step, those whose floats it reads, and whether its own reach a quantizer.
    let (mut sources, mut is_quantized) = (vec![Vec::new(); steps.len()], vec![false; steps.len()]);
    let is = |at: usize, operator: Operator| steps[at].operator == operator as u16;
    for (at, step) in steps.iter().enumerate() {
        let [output, _, inputs @ ..] = file.table::<Operand>(step.operands) else { continue };
        let places = inputs.iter().filter(|input| input.space() == Space::Scratch);
        let read = Vec::from_iter(places.filter_map(|input| writers.get(&input.offset).copied()));
        let is_quantizer = is(at, Operator::Quantize) || is(at, Operator::Encode);
        if is_quantizer && inputs.iter().skip(1).all(|input| input.space() == Space::File) {
            read.iter().for_each(|&source| is_quantized[source] = true);
        }
        let passes_on = !read.is_empty() && !is_quantizer && !is(at, Operator::ComputeQuantParams);
        if is(at, Operator::Dequantize) || passes_on {
            writers.insert(output.offset, at);
            sources[at] = read;
        } else {
            writers.remove(&output.offset);
        }
    }
    for at in (0..steps.len()).rev() {
        let passed_back = is_quantized[at];
        sources[at].iter().for_each(|&source| is_quantized[source] |= passed_back);
    }
    (0..steps.len()).filter(move |&at| {
        is_quantized[at] && !is(at, Operator::Dequantize) && !is(at, Operator::Copy)
    })
}

/// The offset and size of each constant operand.
fn constants(file: File, step: &Step) -> impl Iterator<Item = (u32, u64)> {
    let operands = file.table::<Operand>(step.operands).iter();
    let constants = operands.filter(|operand| operand.space() == Space::File);
    constants.map(|operand| (operand.offset, operand.bytes() as u64))
}

fn describe(file: File, step: &Step) -> StepSummary {
    let name = |code: u16| {
        let mut features = file.table::<Feature>(file.header.features).iter();
        features.find(|feature| feature.code == code.into()).map(|feature| file.text(feature.name))
    };
    let product = Product::read(file, step);
    let activation = product.as_ref().and_then(|product| product.activation);
    let clamps = activation.is_some_and(|it| it.clamp.iter().any(|end| end.is_finite()));
    // The residual is the last operand, after all those that the product always has.
    let without_residual =
        if product.as_ref().is_some_and(|product| product.is_float) { 5 } else { 10 };
    let adds =
        activation.is_some() && file.table::<Operand>(step.operands).len() > without_residual;
    let parts =
        [name(step.operator), clamps.then_some("Clip"), adds.then_some("Add"), name(step.function)];
    let mut summary = StepSummary {
        operator: parts.into_iter().flatten().collect::<Vec<_>>().join("+"),
        node: file.text(step.name).into(),
        weight_bytes: constants(file, step).map(|(_, bytes)| bytes).sum(),
        ..StepSummary::default()
    };
    if let Some(product) = product {
        summary.shape = product.sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("×");
        summary.macs = product.macs();
        summary.float_macs = if product.is_float { summary.macs } else { 0 };
    }
    summary
}
