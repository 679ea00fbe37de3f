//! Weights with a scale for each block.

use qmote_format::DType::{F32, I8, U8};

use super::normalization::floats;
use super::{Node, Operator, Outputs, one, operator, required};
use crate::error::{Result, Within, ensure, error};
use crate::fold;
use crate::graph::{Binary, BlockWeights, Graph, Id, Tensor, axis, unpacked};

pub const OPERATORS: &[Operator] = &[
    operator("com.microsoft.MatMulNBits", matmul).limits(
        "2, 4 or 8 bits; whole zero points; no `g_idx`. Rows get 8 bits for each block, unless \
         `accuracy_level` is 1, 2 or 3, which makes the weights floats",
    ),
    operator("com.microsoft.GatherBlockQuantized", gather)
        .limits("Integers of 2, 4 or 8 bits. An index out of range is an error"),
];

fn size(node: &Node, name: &str, default: Option<i64>) -> Result<usize> {
    let given = required(node.int(name)?.or(default), name)?;
    usize::try_from(given).ok().filter(|&it| it > 0).ok_or_else(|| error!("its {name} is {given}"))
}

fn bits(node: &Node) -> Result<usize> {
    let bits = size(node, "bits", Some(4))?;
    ensure!(matches!(bits, 2 | 4 | 8), Unsupported, "bits={bits} is not supported, only 2, 4 or 8");
    Ok(bits)
}

fn constant_floats(graph: &mut Graph, node: &Node, index: usize) -> Result<Vec<f32>> {
    let id = floats(graph, node, index)?;
    fold::values(graph, id)?.ok_or_else(|| node.depends_on_data(index))
}

/// Input `index`, whose bytes hold several values, as `[rows, length]`; or else the middle value for each.
fn packed(
    graph: &mut Graph,
    node: &Node,
    index: usize,
    bits: usize,
    shape: [usize; 2],
) -> Result<Vec<u8>> {
    let Some(tensor) = node.constant(graph, index)? else {
        return graph.allowance.repeat(&[1 << (bits - 1)], shape[0].saturating_mul(shape[1]));
    };
    graph.expect(node.input(index)?, &[U8])?;
    unpacked(&tensor.bytes, bits, shape).within(format_args!("its input {index}"))
}

fn matmul(graph: &mut Graph, node: &Node) -> Outputs {
    node.only("weight_prepacked", 0)?;
    ensure!(
        node.optional(4).is_none(),
        Unsupported,
        "g_idx is not supported; quantize without reordering"
    );
    let [depth, columns, block] = ["K", "N", "block_size"].map(|name| size(node, name, None));
    let (depth, columns, block, bits) = (depth?, columns?, block?, bits(node)?);
    node.input(1)?;
    let values = packed(graph, node, 1, bits, [columns, depth])?;
    let zeros = match node.optional(3).filter(|&id| graph[id].is_float()) {
        Some(_) => {
            let zeros = constant_floats(graph, node, 3)?;
            let are_whole = zeros.iter().all(|&zero| f32::from(zero as u8) == zero);
            ensure!(
                are_whole,
                Unsupported,
                "zero points that are not whole numbers are not supported"
            );
            zeros.into_iter().map(|zero| zero as u8).collect()
        }
        None => packed(graph, node, 3, bits, [columns, depth.div_ceil(block)])?,
    };
    let scales = constant_floats(graph, node, 2)?;
    let weights = graph.blocks(BlockWeights { columns, depth, block, values, scales, zeros })?;
    if let Some(level @ 1..=3) = node.int("accuracy_level")? {
        fold::value(graph, weights)?;
        graph.float_reasons.insert(graph.label.clone(), format!("its accuracy_level is {level}"));
    }
    let (x, matrix) = (floats(graph, node, 0)?, graph.swap_axes(weights, 0, 1)?);
    let mut y = graph.matmul(x, matrix)?;
    if node.optional(5).is_some() {
        y = floats(graph, node, 5).and_then(|bias| graph.binary(Binary::Add, y, bias))?;
    }
    one(graph.cast(y, graph[node.input(0)?].element))
}

fn gather(graph: &mut Graph, node: &Node) -> Outputs {
    let (mut data, scales, mut zeros) = (node.input(0)?, node.input(2)?, node.optional(3));
    let (rank, block, bits) = (graph.rank(data), size(node, "block_size", Some(128))?, bits(node)?);
    let along = axis(node.int("quantize_axis")?.unwrap_or(1), rank)?;
    if !node.has_nibbles(0) {
        // Bytes hold several values along the last axis, and so do those of the zero points.
        let (mut shape, terms) = (graph[data].fixed_shape(), graph[scales].fixed_shape());
        let mut widened = |index: usize, shape: Option<Vec<usize>>| {
            let shape = shape
                .filter(|it| it.len() == rank)
                .ok_or_else(|| error!("its scales do not fit"))?;
            let rows = shape[..rank - 1].iter().product();
            let values = packed(graph, node, index, bits, [rows, shape[rank - 1]])?;
            graph.constant(Tensor::new(shape, &values))
        };
        shape.iter_mut().for_each(|shape| shape[rank - 1] *= 8 / bits);
        (data, zeros) = (widened(0, shape)?, Some(widened(3, terms)?));
    }
    let table = dequantize(graph, [data, scales], zeros, (along, block))?;
    let along = axis(node.int("gather_axis")?.unwrap_or(0), rank)?;
    let rows = graph.gather(table, node.input(1)?, along)?;
    one(graph.cast(rows, graph[scales].element))
}

/// `(x - zero) * scale` in `f32`, where each `block` indices of `axis` share those two.
pub fn dequantize(
    graph: &mut Graph,
    [x, scales]: [Id; 2],
    zeros: Option<Id>,
    (axis, block): (usize, usize),
) -> Result<Id> {
    let (shape, scales) = (graph[x].shape.clone(), graph.cast(scales, F32)?);
    let mut terms = shape.clone();
    terms[axis] = shape[axis].quotient_up(block);
    let zeros = zeros.map_or_else(|| graph.number(0, graph[x].element), Ok)?;
    graph.common_element(x, &[zeros])?;
    ensure!(
        graph[scales].shape == terms,
        "its scales need the shape {terms:?}, not {:?}",
        graph[scales].shape
    );
    let zeros = graph.expand(zeros, &terms).and_then(|it| graph.reshape(it, terms))?;

    let is_matrix = shape.len() == 2 && matches!(graph[x].element, I8 | U8) && graph[x].bytes() > 0;
    let is_constant = [x, scales, zeros].iter().all(|&it| graph[it].is_constant);
    if is_matrix && is_constant && block.is_multiple_of(BlockWeights::SHORTEST) {
        let (x, zeros) = (graph.with_sign(x, U8)?, graph.with_sign(zeros, U8)?);
        let [x, scales, zeros] = [x, scales, zeros].map(|it| graph.swap_axes(it, axis, 1));
        let weights = BlockWeights {
            columns: shape[1 - axis].largest(),
            depth: shape[axis].largest(),
            block,
            values: fold::values(graph, x?)?.unwrap_or_default(),
            scales: fold::values(graph, scales?)?.unwrap_or_default(),
            zeros: fold::values(graph, zeros?)?.unwrap_or_default(),
        };
        return graph.blocks(weights).and_then(|it| graph.swap_axes(it, axis, 1));
    }
    let [scales, zeros] = [scales, zeros].map(|terms| {
        let repeated = graph.repeat(terms, axis, block.min(shape[axis].largest().max(1)))?;
        graph.slice(repeated, axis, 0, &shape[axis])
    });
    let centred = graph.centred(x, zeros?, F32)?;
    graph.binary(Binary::Mul, centred, scales?)
}
