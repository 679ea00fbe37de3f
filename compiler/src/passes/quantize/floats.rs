//! `Static` nodes that integers cannot do, in float between a dequantizer and a quantizer.

use qmote_format::DType::{F32, I16};
use qmote_format::instructions::QOperation;
use qmote_kernels::functions::FunctionId;

use super::Site;
use crate::error::{Result, bail};
use crate::graph::quantized::Activation;
use crate::graph::{Binary, Function, Goal, Graph, Id, Kind, Reduction, Static};

pub fn build(graph: &mut Graph, site: &Site, op: &Static) -> Result<Id> {
    let quantized = site.operands();
    let inputs = quantized.iter().map(|&x| graph.decode(x)).collect::<Result<Vec<_>>>()?;
    let (x, is_wide) = (inputs[0], site.node.element == I16);
    let real = match op.kind {
        Kind::Add => graph.binary(Binary::Add, x, inputs[1])?,
        Kind::Binary(QOperation::Sub) => graph.binary(Binary::Sub, x, inputs[1])?,
        Kind::Pool(pooling, ref window) => graph.pool(x, pooling, window.clone())?,
        Kind::Reduce(Reduction::Sum, ref axes) => graph.reduce(Binary::Add, x, axes)?,
        Kind::Reduce(Reduction::Max, ref axes) => graph.reduce(Binary::Max, x, axes)?,
        Kind::Reduce(Reduction::Min, ref axes) => graph.reduce(Binary::Min, x, axes)?,
        Kind::Reduce(Reduction::Mean, ref axes) => graph.mean(x, axes)?,
        Kind::Softmax(beta) => {
            let last = graph.rank(x) - 1;
            graph.scaled(x, beta).and_then(|x| graph.softmax(x, last))?
        }
        Kind::MatMul => {
            let mut real = graph.matmul(x, inputs[1])?;
            if let Some(bias) = site.bias() {
                let bias = graph.cast(bias, F32)?;
                let bias = graph.scaled(bias, quantized[0].scale * quantized[1].scale)?;
                real = graph.binary(Binary::Add, real, bias)?;
            }
            real
        }
        Kind::Binary(QOperation::Div) if is_wide => graph.binary(Binary::Div, x, inputs[1])?,
        Kind::Function(function) if is_wide => graph.unary(function, x)?,
        Kind::Activation(Activation::HardSwish) if is_wide => {
            graph.unary(FunctionId::HardSwish, x)?
        }
        Kind::Activation(Activation::Elu) if is_wide => {
            graph.unary(Function { id: FunctionId::Elu, parameters: [1.0, 0.0] }, x)?
        }
        Kind::LogSoftmax if is_wide => graph.log_softmax(x, graph.rank(x) - 1)?,
        Kind::Binary(_)
        | Kind::Activation(_)
        | Kind::Function(_)
        | Kind::Values(_)
        | Kind::LogSoftmax
        | Kind::L2Norm => bail!("{}", graph.float_reasons[&site.node.name]),
    };
    let goal = Goal { by: site.node.per_tensor()?, bounds: op.bounds, rounding: op.rounding };
    site.quantize(graph, real, goal)
}
