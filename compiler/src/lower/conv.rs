//! Convolutions. A full one is its GEMM and a window, unless each window is just one pixel.

use qmote_format::DType::*;
use qmote_format::instructions::{
    AsymmetricQConv, AsymmetricQDepthwise, AsymmetricQGemm, Conv, Depthwise, DynamicConv,
    DynamicGemm, MatMul, MatMulI32, QConv, QDepthwise, QGemm, Window,
};

use super::gemm::activation;
use super::weights::{per_column, requantization};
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
            (I32 | F16 | I8 | U8 | I64 | I16 | Bool, _) => {
                bail!("no instruction has it for {}", node.element)
            }
        })
    }

    pub(super) fn dynamic_conv(&mut self, node: &Node, op: DynamicGemm<Encoder>) -> Result<Call> {
        let Some(window) = self.im2col(node)? else { return Ok(Call::DynamicGemm(op)) };
        let DynamicGemm { gemm, lhs: images, rhs, residual } = op;
        Ok(Call::DynamicConv(DynamicConv { window, gemm, images, rhs, residual }))
    }

    pub(super) fn qconv(&mut self, node: &Node, layer: &QLayer) -> Result<Call> {
        let QGemm { gemm, lhs, rhs } = self.qgemm(node, layer)?;
        let zeros = layer
            .weights
            .zeros
            .as_ref()
            .map(|zeros| per_column(zeros.iter().copied().map(i32::from), zeros.len()));
        Ok(match (self.im2col(node)?, zeros) {
            (None, None) => Call::QGemm(QGemm { gemm, lhs, rhs }),
            (None, Some(zeros)) => Call::AsymmetricQGemm(AsymmetricQGemm { gemm, lhs, rhs, zeros }),
            (Some(window), None) => Call::QConv(QConv { window, gemm, images: lhs, rhs }),
            (Some(window), Some(zeros)) => {
                Call::AsymmetricQConv(AsymmetricQConv { window, gemm, images: lhs, rhs, zeros })
            }
        })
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
        let (by, weights) = (&layer.requantization, Place::constant(&layer.weights.values));
        let (window, zero, images) =
            (self.window(node, window)?, layer.zero.into(), self.input(node, 0));
        let (output_stage, requantization) =
            (by.output_stage, requantization(&by.bias, &by.multipliers));
        Ok(match &layer.weights.zeros {
            None => Call::QDepthwise(QDepthwise {
                window,
                zero,
                output_stage,
                images,
                requantization,
                weights,
            }),
            Some(zeros) => Call::AsymmetricQDepthwise(AsymmetricQDepthwise {
                zeros: per_column(zeros.iter().copied(), zeros.len()),
                window,
                zero,
                output_stage,
                images,
                requantization,
                weights,
            }),
        })
    }
}
