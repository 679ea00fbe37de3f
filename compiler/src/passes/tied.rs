//! Stores a table once if it is also the weights of a GEMM, as a language model's embedding often is.
//!
//! ```text
//! Gather(table, indices) … GEMM(x, Transpose(table))   =>   GatherColumns(indices) … the same GEMM
//! ```
//!
//! Weights in blocks need no pass: their lookup and their GEMM always read the same layout.

use qmote_kernels::COLUMN_BLOCK;

use crate::error::Result;
use crate::graph::{Graph, Node, Op, Tensor};

pub fn share(old: Graph) -> Result<Graph> {
    let layers = old.ancestry(old.results()).into_iter().map(|id| &old[id]);
    let layers = Vec::from_iter(
        layers.filter(|it| matches!(it.op, Op::MatMul { .. } | Op::DynamicGemm { .. })),
    );
    old.rewrite(|graph, node| {
        let (Op::Gather { axis: 0 }, &[table, indices]) = (&node.op, &node.inputs[..]) else {
            return Ok(None);
        };
        let table =
            graph[table].tensor().filter(|it| it.shape.len() == 2 && it.shape[0] > COLUMN_BLOCK);
        let Some(table) = table else { return Ok(None) };
        for layer in layers.iter().filter(|it| it.shape.last() == Some(&table.shape[0].into())) {
            old.allowance.spend(1024)?;
            let (op, inputs) = match &layer.op {
                Op::DynamicGemm { weights, .. } => {
                    let is_int8 = table.element == qmote_format::DType::I8;
                    if !is_int8 || !is_transpose(&table, bytemuck::cast_slice(&weights.values)) {
                        continue;
                    }
                    (Op::GatherColumns(Some(weights.clone())), vec![indices])
                }
                _ => {
                    let matrix = old[layer.inputs[1]].tensor().filter(|it| it.shape.len() == 2);
                    let matrix =
                        matrix.filter(|it| layer.is_float() && it.element == table.element);
                    let Some(matrix) = matrix.filter(|it| is_transpose(&table, &it.bytes)) else {
                        continue;
                    };
                    (Op::GatherColumns(None), vec![indices, graph.constant(matrix)?])
                }
            };
            return graph.insert(Node { op, inputs, ..node.clone() }).map(Some);
        }
        Ok(None)
    })
}

/// Whether `matrix` has a column for each row of `table`, with its bits.
fn is_transpose(table: &Tensor, matrix: &[u8]) -> bool {
    let (bytes, [entries, length]) = (table.element.bytes(), [table.shape[0], table.shape[1]]);
    !matrix.is_empty()
        && matrix.len() == table.bytes.len()
        && table.bytes.chunks(bytes * length).enumerate().all(|(entry, row)| {
            let column = matrix[entry * bytes..].chunks(entries * bytes);
            row.chunks(bytes)
                .zip(column)
                .all(|(own, other)| own.iter().zip(other).all(|(a, b)| a == b))
        })
}
