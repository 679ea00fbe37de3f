//! Comparisons of quantized tensors.

use qmote_format::DType::{I16, I64};

use super::Site;
use crate::error::Result;
use crate::graph::quantized::{QTensor, multiplier};
use crate::graph::{Binary, Graph, Id, Tensor};

pub fn build(graph: &mut Graph, site: &Site, operation: Binary) -> Result<Id> {
    let inputs = site.operands();
    let (a, b) = (comparable(graph, inputs[0])?, comparable(graph, inputs[1])?);
    graph.binary(operation, a, b)
}

/// Floats that compare as TFLite Micro compares these quantized values: to the nearest 1/256.
fn comparable(graph: &mut Graph, x: QTensor) -> Result<Id> {
    if graph[x.id].element == I16 {
        return graph.decode(x);
    }
    let by = (x.scale < 1.0).then(|| multiplier(x.scale.into())).transpose()?;
    let value = |byte: u8| {
        let fine = (i32::from(byte as i8) - i32::from(x.zero)) << 8;
        by.map_or(fine as f32 * x.scale, |by| by.apply(fine) as f32)
    };
    // A negative index counts from the end, so a value finds the value of its byte.
    let table = graph.constant(Tensor::vector(&Vec::from_iter((0..=u8::MAX).map(value))))?;
    let indices = graph.cast(x.id, I64)?;
    graph.gather(table, indices, 0)
}
