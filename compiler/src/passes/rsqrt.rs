//! ONNX has no reciprocal square root, so exporters write two operators. The bits are the same.
//!
//! ```text
//! Sqrt ── Reciprocal   or   Div(1, Sqrt)   =>   Rsqrt
//! ```

use qmote_format::DType::F32;
use qmote_kernels::functions::FunctionId;

use super::matching::{argument, operands, scalar};
use crate::error::Result;
use crate::graph::{Binary, Graph, Id, Node};

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let inverted = argument(node, FunctionId::Reciprocal).or_else(|| {
        let [one, divisor] = operands(node, Binary::Div)?;
        (scalar(graph, one)? == 1.0).then_some(divisor)
    });
    let root = inverted.and_then(|root| graph.exclusive(root));
    // In f16 the root is rounded before it is inverted.
    let root = root.filter(|root| root.element == F32 && root.shape == node.shape);
    let x = root.and_then(|root| argument(root, FunctionId::Sqrt));
    x.map(|x| graph.unary(FunctionId::Rsqrt, x)).transpose()
}
