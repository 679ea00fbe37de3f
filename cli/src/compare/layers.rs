//! The instructions of a packed model whose results can be compared.

use std::collections::HashMap;

use qmote::Model;
use qmote::format::instructions::{
    Axis, Conv, DynamicConv, DynamicGemm, DynamicGemmParams, DynamicGru, DynamicLhs, DynamicLstm,
    FloatGemmParams, Gru, Lstm, MatMul, Recurrence,
};
use qmote::format::{File, Instruction, Opcode, Operand, Probe, ProbeScales, Size, Slot, Term};
use qmote_compiler::summary::Summary;

/// An instruction that the file names a value for, or that multiplies by weights.
pub struct Layer<'a> {
    pub instruction: usize,
    pub node: String,
    /// With what is fused into it.
    pub operator: String,
    /// The value of the source model that it computes. A part of a node has none: the GEMMs of
    /// an LSTM, or one group of a convolution.
    pub value: Option<&'a str>,
    /// For a GEMM, the length of a row of its result.
    pub columns: Option<usize>,
    pub has_weights: bool,
    /// The place and the shape of its result; for a recurrent layer, then those of its last state.
    pub results: Vec<(Operand, Vec<Size>)>,
    /// If its result is quantized.
    pub codes: Option<Codes<'a>>,
}

/// What the integers of a result stand for.
#[derive(Clone, Copy)]
pub struct Codes<'a> {
    pub is_wide: bool,
    pub zero: f32,
    /// The elements take these in turn.
    pub scales: &'a [f32],
}

/// In the order in which they run.
pub fn of<'a>(model: &Model<'a>) -> Vec<Layer<'a>> {
    let file = model.file();
    let table = file.table::<Probe>(file.header.probes);
    let probes: HashMap<_, _> =
        table.iter().map(|probe| (probe.instruction as usize, probe)).collect();
    let scales =
        table.windows(2).filter(|pair| pair[1].instruction == ProbeScales::MARK).map(|pair| {
            let ProbeScales { scales, element_bytes, zero, .. } = bytemuck::cast(pair[1]);
            let codes = Codes {
                is_wide: element_bytes == 2,
                zero: zero.into(),
                scales: file.table(scales),
            };
            (pair[0].instruction as usize, codes)
        });
    let codes = HashMap::<_, _>::from_iter(scales);
    let Summary { layers, layer_of, .. } = Summary::new(model);
    let layer = |(index, instruction): (usize, &Instruction)| {
        let (summary, probe) = (&layers[layer_of[index]], probes.get(&index));
        // The result of a layer that runs in bands is never whole.
        if summary.bands > 1 && probe.is_none() || summary.is_front_end {
            return None;
        }
        let shapes = shapes(file, instruction).or_else(|| Some(vec![vec![probe?.length]]))?;
        let columns = match (&shapes[..], shapes[0].last()?.term()) {
            ([shape], Term::Literal(columns)) if shape.len() > 1 => columns.try_into().ok(),
            _ => None,
        };
        Some(Layer {
            instruction: index,
            value: probe.map(|probe| file.text(probe.name)),
            columns,
            codes: codes.get(&index).copied(),
            has_weights: summary.macs > 0 && summary.weight_bytes > 0,
            results: file.table(instruction.operands).iter().copied().zip(shapes).collect(),
            node: summary.node.clone(),
            operator: summary.operator.clone(),
        })
    };
    file.instructions().iter().enumerate().filter_map(layer).collect()
}

/// The shape of each result of a GEMM or a recurrent layer that gives floats.
fn shapes(file: File, instruction: &Instruction) -> Option<Vec<Vec<Size>>> {
    let float = |gemm: FloatGemmParams, batch: &[Axis]| {
        vec![batch.iter().map(|axis| axis.length).chain([gemm.rows, gemm.columns]).collect()]
    };
    let dynamic = |gemm: DynamicGemmParams, lhs: Slot<DynamicLhs>| {
        file.input(instruction, lhs.scales())?;
        Some(vec![vec![gemm.rows, Size::literal(gemm.columns as i32)]])
    };
    let recurrent = |Recurrence { time_steps, batch, hidden, .. }, states| {
        let hidden = Size::literal(hidden as i32);
        vec![vec![time_steps, batch, hidden], vec![Size::literal(states), batch, hidden]]
    };
    let it = instruction;
    match Opcode::from_code(it.opcode)? {
        Opcode::MatMul => file.decode::<MatMul>(it).map(|op| float(op.gemm, op.batch())),
        Opcode::Conv => file.decode::<Conv>(it).map(|op| float(op.gemm, &[])),
        Opcode::DynamicGemm => {
            file.decode::<DynamicGemm>(it).and_then(|op| dynamic(op.gemm, op.lhs()))
        }
        Opcode::DynamicConv => {
            file.decode::<DynamicConv>(it).and_then(|op| dynamic(op.gemm, op.images()))
        }
        Opcode::Lstm => file.decode::<Lstm>(it).map(|op| recurrent(op.recurrence, 2)),
        Opcode::DynamicLstm => file.decode::<DynamicLstm>(it).map(|op| recurrent(op.recurrence, 2)),
        Opcode::Gru => file.decode::<Gru>(it).map(|op| recurrent(op.recurrence, 1)),
        Opcode::DynamicGru => file.decode::<DynamicGru>(it).map(|op| recurrent(op.recurrence, 1)),
        _ => None,
    }
}
