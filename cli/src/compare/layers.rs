//! The steps of a packed model whose float results can be compared.

use std::collections::HashMap;

use bytemuck::Pod;
use qmote::Model;
use qmote::format::parameters::{Axis, DynamicGemm, MatMul, Recurrent, Window};
use qmote::format::{File, Operand, Probe, Size, Step, Term};
use qmote::operators::Operator;
use qmote_compiler::summary::{StepSummary, Summary};

/// A step that the file names a value for, or that multiplies by weights.
pub struct Layer<'a> {
    pub step: usize,
    pub node: String,
    /// With what is fused into it.
    pub operator: String,
    /// The value of the source model that it computes. A part of a node has none: the products of
    /// an LSTM, or one group of a convolution.
    pub value: Option<&'a str>,
    /// For a product, the length of a row of its result.
    pub columns: Option<usize>,
    pub has_weights: bool,
    /// The place and the shape of its result; for a recurrent layer, then those of its last state.
    pub results: Vec<(Operand, Vec<Size>)>,
}

/// In the order in which they run.
pub fn of<'a>(model: &Model<'a>) -> Vec<Layer<'a>> {
    let file = model.file();
    let probes = file.table::<Probe>(file.header.probes).iter();
    let probes: HashMap<_, _> = probes.map(|probe| (probe.step as usize, probe)).collect();
    let steps = file.table::<Step>(file.header.steps).iter().zip(Summary::new(model).steps);
    let layer = |(index, (step, summary)): (usize, (&Step, StepSummary))| {
        let probe = probes.get(&index);
        let shapes = shapes(file, step).or_else(|| Some(vec![vec![probe?.length]]))?;
        let columns = match (&shapes[..], shapes[0].last()?.term()) {
            ([shape], Term::Literal(columns)) if shape.len() > 1 => columns.try_into().ok(),
            _ => None,
        };
        Some(Layer {
            step: index,
            value: probe.map(|probe| file.text(probe.name)),
            columns,
            has_weights: summary.macs > 0 && summary.weight_bytes > 0,
            results: file.table(step.operands).iter().copied().zip(shapes).collect(),
            node: summary.node,
            operator: summary.operator,
        })
    };
    steps.enumerate().filter_map(layer).collect()
}

/// The shape of each result of a product or a recurrent layer that gives floats.
fn shapes(file: File, step: &Step) -> Option<Vec<Vec<Size>>> {
    /// The operand of an int8 product that is absent if it gives integers.
    const INPUT_SCALES: usize = 4;
    let operator = *Operator::ALL.iter().find(|&&operator| operator as u16 == step.operator)?;
    let records = &mut file.table::<u8>(step.parameters);
    if matches!(operator, Operator::Conv | Operator::DynamicConv) {
        take::<Window>(records)?;
    }
    match operator {
        Operator::DynamicGemm | Operator::DynamicConv => {
            let DynamicGemm { rows, columns, .. } = take(records)?;
            let scales = file.table::<Operand>(step.operands).get(INPUT_SCALES)?;
            (scales.bytes() > 0).then(|| vec![vec![rows, Size::literal(columns as i32)]])
        }
        Operator::MatMul | Operator::Conv => {
            let MatMul { rows, columns, .. } = take(records)?;
            let batch = std::iter::from_fn(|| take::<Axis>(records)).map(|axis| axis.length);
            Some(vec![batch.chain([rows, columns]).collect()])
        }
        Operator::Lstm | Operator::LstmInt8 => recurrent(take(records)?, 2).into(),
        Operator::Gru | Operator::GruInt8 => recurrent(take(records)?, 1).into(),
        _ => None,
    }
}

fn recurrent(Recurrent { steps, batch, hidden, .. }: Recurrent, states: i32) -> Vec<Vec<Size>> {
    let hidden = Size::literal(hidden as i32);
    vec![vec![steps, batch, hidden], vec![Size::literal(states), batch, hidden]]
}

fn take<P: Pod>(records: &mut &[u8]) -> Option<P> {
    records.split_off(..size_of::<P>()).map(bytemuck::pod_read_unaligned)
}
