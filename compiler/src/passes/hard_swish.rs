//! ONNX has `HardSwish` only from opset 14 on, so older files have two operators.
//!
//! ```text
//! x · HardSigmoid(x)   =>   HardSwish(x)
//! ```

use qmote_format::DType::F32;
use qmote_kernels::functions::FunctionId;

use super::matching::{argument, either};
use crate::error::Result;
use crate::graph::{Binary, Function, Graph, Id, Node};

const GATE: Function = Function { id: FunctionId::HardSigmoid, parameters: [1.0 / 6.0, 0.5] };

pub fn fuse(graph: &mut Graph, node: &Node) -> Result<Option<Id>> {
    let x = either(node, Binary::Mul, |x, gate| {
        argument(graph.exclusive(gate)?, GATE).filter(|&gated| gated == x && node.element == F32)
    });
    x.map(|x| graph.unary(FunctionId::HardSwish, x)).transpose()
}
