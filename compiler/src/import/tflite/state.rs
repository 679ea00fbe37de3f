//! `--state` between an output and an input that hold quantized values.

use qmote_format::DType::U8;

use super::schema::Tensor;
use crate::error::Result;
use crate::graph::quantized::{Activation, QTensor};
use crate::graph::{Goal, Graph, Kind, Rounding, UNBOUNDED};

/// Makes state `at` start at the quantized 0, and take the output to the scale of the input.
pub fn carry_quantized(
    graph: &mut Graph,
    at: usize,
    output: &Tensor,
    input: &Tensor,
) -> Result<()> {
    if !output.is_quantized() || !input.is_quantized() {
        return Ok(());
    }
    let (from, to, next) = (output.quantization()?, input.quantization()?, graph.states[at].next);
    let (element, bytes) = (graph[next].element, graph[next].bytes());
    let values = QTensor::new(graph.signed(next)?, from);
    let goal = Goal { by: to, bounds: UNBOUNDED, rounding: Rounding::Micro };
    let values = graph.static_each(Kind::Activation(Activation::Rescale), [values], goal)?;
    let zero = to.zero as u8 ^ if element == U8 { 0x80 } else { 0 };
    graph.states[at].next = if element == U8 { graph.with_sign(values, U8)? } else { values };
    graph.states[at].initial = graph.allowance.repeat(&[zero], bytes)?.into();
    Ok(())
}
