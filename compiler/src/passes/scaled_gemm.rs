//! Fuses the quantized GEMM as ONNX files spell it out. Either `Mul` may be in either order.
//!
//! ```text
//! DynamicGemm(x, zero) ── Cast ──┐
//! scale ──┐                    Mul   =>   DynamicGemm(x, zero, scale)
//!         Mul ─────────────────┘
//! constant┘
//! ```
//!
//! Where the factor is only a scale, or only a constant, the other part is 1.

use qmote_format::DType::F32;

use super::matching::{PerColumn, either, producer, replace, serves_columns};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node, Op, volume};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let found = either(node, Binary::Mul, |cast, factor| {
        let cast = producer(graph, cast, node)
            .filter(|cast| cast.op == Op::Cast && cast.element == F32)?;
        let dense = producer(graph, cast.inputs[0], &cast)?;
        Some((split(graph, factor, node, &dense)?, dense))
    });
    let Some((Factor { rows, columns }, mut dense)) = found else { return Ok(None) };

    // Scales and zero points come in equal numbers.
    let rows = rows.map_or_else(|| graph.scalar(1_f32), Ok)?;
    let rows = graph.reshape(rows, vec![volume(&graph[rows].shape)])?;
    let rows = match volume(&graph[dense.inputs[1]].shape) {
        count if count.is(1) => rows,
        count => graph.expand(rows, &[count])?,
    };
    if let Op::DynamicGemm { scales, .. } = &mut dense.op {
        *scales = Some(columns.expand(graph)?.into());
    }
    dense.inputs.push(rows);
    replace(graph, node, Some(Node { element: F32, ..dense }))
}

/// What the accumulators of a GEMM are multiplied by.
struct Factor {
    /// The scales of the rows, unless they are 1.
    rows: Option<Id>,
    columns: PerColumn,
}

/// The parts of `factor`, by which `node` multiplies the sums of `dense`.
fn split(graph: &Graph, factor: Id, node: &Node, dense: &Node) -> Option<Factor> {
    let Op::DynamicGemm { weights, scales: None, .. } = &dense.op else { return None };
    if let Some(columns) = PerColumn::serving(graph, factor, node, dense) {
        return Some(Factor { rows: None, columns });
    }
    // A convolution's factor has been transposed with it, which for one axis is a reshape.
    let both = either(&graph[graph.unshaped(factor)], Binary::Mul, |rows, columns| {
        let columns_fit = match graph[factor].op {
            Op::Reshape => {
                volume(&graph[rows].shape).is(1) && serves_columns(graph, factor, node, dense)
            }
            _ => serves_columns(graph, columns, node, dense),
        };
        if !columns_fit || !serves_rows(graph, rows, node, dense) {
            return None;
        }
        Some(Factor { rows: Some(rows), columns: PerColumn::of(graph, columns, dense)? })
    });
    both.or_else(|| {
        serves_rows(graph, factor, node, dense)
            .then(|| Factor { rows: Some(factor), columns: PerColumn::ones(weights.columns) })
    })
}

/// Whether `scales` holds one value, or one for each of the rows that have a zero point.
fn serves_rows(graph: &Graph, scales: Id, node: &Node, dense: &Node) -> bool {
    let (shape, count) = (&graph[scales].shape, volume(&graph[scales].shape));
    let rows = volume(&dense.shape[..dense.shape.len() - 1]);
    let is_column = dense.shape == node.shape && shape.last().is_some_and(|dim| dim.is(1));
    count.is(1) || is_column && count == rows && count == volume(&graph[dense.inputs[1]].shape)
}
