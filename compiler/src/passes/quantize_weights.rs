//! `--quantize int8`: gives constant weights a scale for each channel, and quantizes what they are
//! multiplied by in each run, with a range for each row.
//!
//! ```text
//! MatMul(x, constant)         =>   ComputeQuantParams(x) ── Quantize ── DynamicGemm
//! Recurrent                   =>   the same, with int8 weights
//! Gather(constant, indices)   =>   Gather(int8, indices) ── Dequantize
//! ```
//!
//! `--quantize int4` makes a `BlockGemm` or a `BlockGather` where a column is a block long at least,
//! and treats the rest in the same way.
//!
//! A depthwise convolution has few weights and gains no speed, so it stays in float.

use std::collections::BTreeSet;

use qmote_kernels::blocks::BLOCKS;

use super::projections::AND;
use super::quantize::DEPTHWISE;
use super::quantize_blocks;
use crate::error::{Result, ensure, list};
use crate::graph::{Graph, Id, Matrix, Node, Op, Recurrence, Tensor, Weights};
use crate::{Options, Quantize};

/// A table with shorter entries than this would grow by its scales.
const SHORTEST_ENTRY: usize = 4;

pub fn run(graph: Graph, options: &Options) -> Result<Graph> {
    let kept = kept_layers(&graph, options);
    let block = block_size(options)?;
    if options.quantize.is_none() {
        ensure!(
            kept.is_empty(),
            InvalidOptions,
            "--keep-float leaves a layer out of --quantize, which is not given"
        );
        return Ok(graph);
    }
    let mut unmet = kept.clone();
    let values = quantize_blocks::value_layers(&graph);
    let graph = graph.rewrite_by_id(|graph, node, id| {
        let quantized = match &node.op {
            Op::MatMul { .. } => gemm(graph, node, block.map(|it| (it, values.get(&id).copied()))),
            Op::Recurrent(recurrence) => recurrent(graph, node, recurrence),
            Op::Gather { axis: 0 } => table(graph, node, block),
            _ => Ok(None),
        };
        // A layer that is kept may be one that cannot be quantized.
        let is_kept = kept.contains(&*node.name) && !matches!(quantized, Ok(None));
        if is_kept {
            unmet.remove(&*node.name);
        }
        let reason = match (&node.op, &quantized) {
            _ if is_kept => "--keep-float names it",
            (Op::Depthwise { .. }, _) => DEPTHWISE,
            (Op::Recurrent(Recurrence { matrices, .. }), _)
                if matches!(matrices[..], [Matrix::Int8(..), ..]) =>
            {
                return quantized;
            }
            (Op::MatMul { .. } | Op::Recurrent(_), Ok(None)) => {
                "its weights are not one constant matrix of finite floats"
            }
            (_, Ok(Some(_))) => {
                graph.float_reasons.remove(&node.name);
                return quantized;
            }
            _ => return quantized,
        };
        graph.float_reasons.insert(node.name.clone(), reason.into());
        Ok(None)
    })?;
    ensure!(
        // Calibration has checked the names.
        unmet.is_empty() || options.samples.is_some(),
        InvalidOptions,
        "--keep-float names no layer with float weights: {}; `qmote inspect` lists the nodes",
        list(unmet)
    );
    Ok(graph)
}

/// That of 4-bit weights, if they are asked for.
fn block_size(options: &Options) -> Result<Option<usize>> {
    let is_int4 = options.quantize == Some(Quantize::Int4);
    ensure!(
        is_int4 || options.block_size.is_none(),
        InvalidOptions,
        "--block-size is for --quantize int4, which is not given"
    );
    let block = options.block_size.unwrap_or(32);
    ensure!(
        BLOCKS.contains(&block),
        InvalidOptions,
        "--block-size is one of {}, not {block}",
        list(BLOCKS)
    );
    Ok(is_int4.then_some(block))
}

/// Whether weights can be in blocks. Their squares must not overflow.
fn suits(floats: &[f32], depth: usize, block: usize) -> bool {
    depth >= block && !floats.is_empty() && floats.iter().all(|weight| weight.abs() < 1e18)
}

/// `qmote inspect` shows joined layers under one name, which stands for all of them.
fn kept_layers<'a>(graph: &Graph, options: &'a Options) -> BTreeSet<&'a str> {
    let mut kept = BTreeSet::new();
    for name in &options.float_layers {
        if graph.nodes().any(|(_, node)| *node.name == **name) {
            kept.insert(name.as_str());
        } else {
            kept.extend(name.split(AND));
        }
    }
    kept
}

/// The values, the rows and the columns of a constant matrix.
fn matrix(node: &Node) -> Option<(Vec<f32>, usize, usize)> {
    let tensor = node.tensor()?;
    let &[rows, columns] = &tensor.shape[..] else { return None };
    Some((tensor.values()?, rows, columns))
}

fn gemm(
    graph: &mut Graph,
    node: &Node,
    block: Option<(usize, Option<usize>)>,
) -> Result<Option<Id>> {
    let (Op::MatMul { epilogue, window }, &[x, right]) = (node.op.clone(), &node.inputs[..]) else {
        return Ok(None);
    };
    let Some((floats, depth, columns)) = matrix(&graph[right]) else { return Ok(None) };
    if let Some(block) =
        block.filter(|&(block, _)| window.is_none() && suits(&floats, depth, block))
    {
        return quantize_blocks::gemm(graph, node, &epilogue, &floats, block).map(Some);
    }
    let Some((weights, scales)) = Weights::quantize(&floats, depth, columns)? else {
        return Ok(None);
    };
    let input = graph.quantize_dynamically(x, graph.row_axes(x, window.is_some()))?;
    let op =
        Op::DynamicGemm { weights: weights.into(), scales: Some(scales.into()), epilogue, window };
    let inputs = [input.values, input.zeros, input.scales];
    graph.add(op, &inputs, node.element, node.shape.clone()).map(Some)
}

fn recurrent(graph: &mut Graph, node: &Node, recurrence: &Recurrence) -> Result<Option<Id>> {
    let (depth, mut matrices) = (recurrence.hidden, Vec::new());
    for matrix in &recurrence.matrices {
        let Matrix::Float(floats) = matrix else { return Ok(None) };
        let Some((weights, scales)) = Weights::quantize(floats, depth, floats.len() / depth)?
        else {
            return Ok(None);
        };
        matrices.push(Matrix::Int8(weights.into(), scales.into()));
    }
    let op = Op::Recurrent(Recurrence { matrices, per_row: true, ..recurrence.clone() });
    graph.insert(Node { op, ..node.clone() }).map(Some)
}

fn table(graph: &mut Graph, node: &Node, block: Option<usize>) -> Result<Option<Id>> {
    let found = matrix(&graph[node.inputs[0]]).filter(|&(.., length)| length >= SHORTEST_ENTRY);
    let Some((floats, entries, length)) = found else { return Ok(None) };
    if let Some(block) = block.filter(|&block| suits(&floats, length, block)) {
        let op = Op::BlockGather(quantize_blocks::quantize(&floats, length, block).into());
        return graph.add(op, &node.inputs[1..], node.element, node.shape.clone()).map(Some);
    }
    let (mut quantized, mut scales) = (Vec::new(), Vec::new());
    for entry in floats.chunks(length) {
        let Some((column, scale)) = Weights::quantize(entry, length, 1)? else { return Ok(None) };
        quantized.extend(column.values);
        scales.extend(scale);
    }
    let quantized = graph.constant(Tensor::new([entries, length], &quantized))?;
    let (scales, indices) = (graph.constant(Tensor::vector(&scales))?, node.inputs[1]);
    let (zero, shape) = (graph.scalar(0_i8)?, graph[indices].shape.clone());
    let inputs = [
        graph.gather(quantized, indices, 0)?,
        graph.gather(scales, indices, 0)?,
        graph.expand(zero, &shape)?,
    ];
    graph.dequantize(inputs, 0..shape.len()).map(Some)
}
