//! Convolutions. A full one is its GEMM and a window, unless each window is just one pixel.

use qmote_format::DType::*;
use qmote_format::instructions::{
    Conv, Depthwise, DynamicConv, DynamicGemm, MatMul, MatMulI32, QConv, QDepthwise, QGemm, Window,
};

use super::gemm::activation;
use super::weights::requantization;
use super::{Call, Encoder, Lowering, Place};
use crate::error::{Result, bail, error};
use crate::graph::quantized::QLayer;
use crate::graph::{self, Epilogue, Node};

impl Lowering<'_> {
    /// The window of `node`, if its rows are not its input as that lies.
    fn im2col(&mut self, node: &Node) -> Result<Option<Window>> {
        let image = &self.graph[node.inputs[0]].shape;
        let window = node.op.window().filter(|window| !window.is_pointwise(image));
        window.map(|window| self.window(node, window)).transpose()
    }

    pub(super) fn conv(&mut self, node: &Node, op: MatMul<Encoder>) -> Result<Call> {
        let MatMul { gemm, batch, lhs, rhs, residual } = op;
        Ok(match (node.element, self.im2col(node)?) {
            (F32, Some(window)) => Call::Conv(Conv { window, gemm, images: lhs, rhs, residual }),
            (F32, None) => Call::MatMul(MatMul { gemm, batch, lhs, rhs, residual }),
            (I32, None) => Call::MatMulI32(MatMulI32 { gemm, batch, lhs, rhs: rhs.weights }),
            (I32 | F16 | I8 | U8 | I64 | Bool, _) => {
                bail!("no instruction has it for {}", node.element)
            }
        })
    }

    pub(super) fn dynamic_conv(&mut self, node: &Node, op: DynamicGemm<Encoder>) -> Result<Call> {
        let Some(window) = self.im2col(node)? else { return Ok(Call::DynamicGemm(op)) };
        let DynamicGemm { gemm, lhs: images, rhs, residual } = op;
        Ok(Call::DynamicConv(DynamicConv { window, gemm, images, rhs, residual }))
    }

    pub(super) fn qconv(&mut self, node: &Node, op: QGemm<Encoder>) -> Result<Call> {
        let Some(window) = self.im2col(node)? else { return Ok(Call::QGemm(op)) };
        let QGemm { gemm, lhs: images, rhs } = op;
        Ok(Call::QConv(QConv { window, gemm, images, rhs }))
    }

    pub(super) fn depthwise(
        &mut self,
        node: &Node,
        window: &graph::Window,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let channels = node.shape[3].fixed().ok_or_else(|| error!("its channels must be fixed"))?;
        let [images, weights] = self.inputs_of(node);
        Ok(Call::Depthwise(Depthwise {
            window: self.window(node, window)?,
            activation: activation(epilogue),
            images,
            weights,
            bias: Place::constant(epilogue.bias.as_deref().unwrap_or(&vec![0.0; channels])),
        }))
    }

    pub(super) fn qdepthwise(
        &mut self,
        node: &Node,
        window: &graph::Window,
        layer: &QLayer,
    ) -> Result<Call> {
        let by = &layer.requantization;
        Ok(Call::QDepthwise(QDepthwise {
            window: self.window(node, window)?,
            zero: layer.zero.into(),
            output_stage: by.output_stage,
            images: self.input(node, 0),
            requantization: requantization(&by.bias, &by.multipliers),
            weights: Place::constant(&layer.weights.values),
        }))
    }
}
