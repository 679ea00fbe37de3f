//! Nodes on 16-bit values.

use qmote_format::instructions::{
    LongQ16Conv, LongQ16Depthwise, Q16Binary, Q16Conv, Q16Depthwise, Q16Dot, Q16GemmParams,
    Q16MatMul, Q16Pool, Q16Quantize, Q16Requantization, Q16Rsqrt, Q16Sigmoid, Q16Softmax, Q16Table,
    Q16Tanh, QPool, QSoftmaxTo16, Rescale32,
};
use qmote_kernels::int16::Q16Gemm;
use qmote_kernels::quantized::Multiplier;

use super::weights::{pack_int8, requantization};
use super::{Call, Encoder, Lowering, Place};
use crate::error::{Result, bail};
use crate::graph::quantized::{Layer16, Lstm, Merge, Op16};
use crate::graph::{Node, Window, broadcast_strides, volume};

impl Lowering<'_> {
    pub(super) fn int16(&mut self, node: &Node, op: &Op16) -> Result<Call> {
        let (length, [x, right]) = (self.count(&node.shape)?, self.inputs_of(node));
        Ok(match *op {
            Op16::Conv { ref layer, ref window } => self.conv_16(node, window, layer)?,
            Op16::Depthwise { ref layer, ref window } => self.depthwise_16(node, window, layer)?,
            Op16::MatMul(multiplier) => self.matmul_16(node, multiplier)?,
            Op16::Dot => {
                let shape = self.matrix(&self.graph[node.inputs[1]])?;
                Call::Q16Dot(Q16Dot { batch: self.size(&node.shape[0])?, shape, x, weights: right })
            }
            Op16::Pool { merge, ref window } => {
                let (kind, multiplier) = match merge {
                    Merge::Maximum => (QPool::MAXIMUM, Multiplier::default()),
                    Merge::Mean => (QPool::MEAN, Multiplier::default()),
                    Merge::Sum(_, multiplier) => (QPool::SUM, multiplier),
                    Merge::ScaledMean(..) => bail!("no instruction has it for {}", node.element),
                };
                Call::Q16Pool(Q16Pool {
                    window: self.window(node, window)?,
                    kind,
                    multiplier,
                    images: x,
                })
            }
            Op16::Binary(operation, pair) => {
                let ((axes, left, right), operation) = (self.pairs(node, false)?, operation as u32);
                Call::Q16Binary(Q16Binary { operation, pair, axes, left, right })
            }
            Op16::Rescale(by) => Call::Rescale32(Rescale32 { length, by, x }),
            Op16::Quantize { scale, zero } => {
                Call::Q16Quantize(Q16Quantize { length, scale, zero, x })
            }
            Op16::Curve { is_tanh, factor, shift } => {
                match (is_tanh, Place::constant(&Lstm::curve())) {
                    (false, curve) => {
                        Call::Q16Sigmoid(Q16Sigmoid { length, factor, shift, x, curve })
                    }
                    (true, curve) => Call::Q16Tanh(Q16Tanh { length, factor, shift, x, curve }),
                }
            }
            Op16::Rsqrt(multiplier) => Call::Q16Rsqrt(Q16Rsqrt { length, multiplier, x }),
            Op16::Table(ref table) => {
                Call::Q16Table(Q16Table { length, x, table: Place::constant(table) })
            }
            Op16::Softmax(multiplier, ref tables) => {
                let (shape, tables) = (self.matrix(node)?, Place::constant(tables));
                Call::Q16Softmax(Q16Softmax { shape, multiplier, x, tables })
            }
            Op16::SoftmaxOfBytes(ref table) => {
                let (shape, exponentials) = (self.matrix(node)?, Place::constant(table));
                Call::QSoftmaxTo16(QSoftmaxTo16 { shape, x, exponentials })
            }
        })
    }

    fn conv_16(&mut self, node: &Node, window: &Window, layer: &Layer16) -> Result<Call> {
        let (layout, weights, stage) = (self.layout(), &layer.weights, layer.stage);
        let block = self.target.tile_rows.min(volume(&node.shape[1..3]).largest());
        let gemm = Q16GemmParams {
            columns: weights.columns as u32,
            layout: layout as u16,
            bounds: weights.bounds(),
            // The workspace has whole words, which would hold one more of these windows.
            block: if weights.depth == 1 { block.next_multiple_of(2) } else { block } as u32,
        };
        let (window, images, rhs) =
            (self.window(node, window)?, self.input(node, 0), pack_int8(weights, layout));
        let Some((bias, multipliers)) = layer.in_32_bits() else {
            let requantization = long_requantization(layer);
            return Ok(Call::LongQ16Conv(LongQ16Conv {
                window,
                gemm,
                stage,
                images,
                rhs,
                requantization,
            }));
        };
        let words = (self.target.kernel_words_16)([block, weights.depth, weights.columns]);
        Ok(Call::Q16Conv(Q16Conv {
            window,
            gemm,
            kernel_words: words.max(Q16Gemm::row_words(weights.depth, weights.columns)) as u32,
            clamp: stage.clamp,
            images,
            rhs,
            requantization: requantization(&bias, &multipliers),
        }))
    }

    fn depthwise_16(&mut self, node: &Node, window: &Window, layer: &Layer16) -> Result<Call> {
        let (window, images, stage) =
            (self.window(node, window)?, self.input(node, 0), layer.stage);
        let weights = Place::constant(&layer.weights.values);
        Ok(match layer.in_32_bits() {
            Some((bias, multipliers)) => {
                let (clamp, requantization) = (stage.clamp, requantization(&bias, &multipliers));
                Call::Q16Depthwise(Q16Depthwise { window, clamp, images, weights, requantization })
            }
            None => {
                let requantization = long_requantization(layer);
                Call::LongQ16Depthwise(LongQ16Depthwise {
                    window,
                    stage,
                    images,
                    weights,
                    requantization,
                })
            }
        })
    }

    fn matmul_16(&mut self, node: &Node, multiplier: Multiplier) -> Result<Call> {
        let ((batch, matrix), [lhs, rhs]) =
            (node.shape.split_at(node.shape.len() - 2), self.inputs_of(node));
        let shapes = [0, 1].map(|side| &self.graph[node.inputs[side]].shape);
        let strides = shapes.map(|shape| {
            let (own, matrix) = shape.split_at(shape.len() - 2);
            Vec::from_iter(broadcast_strides(own, batch).into_iter().map(|it| it * volume(matrix)))
        });
        Ok(Call::Q16MatMul(Q16MatMul {
            rows: self.size(&matrix[0])?,
            depth: self.size(&shapes[0][shapes[0].len() - 1])?,
            columns: self.size(&matrix[1])?,
            multiplier,
            batch: self.axes(batch, [&strides[0], &strides[1]])?,
            lhs,
            rhs,
        }))
    }
}

fn long_requantization(layer: &Layer16) -> Q16Requantization<Encoder> {
    let each = || layer.multipliers.iter();
    Q16Requantization {
        bias: Place::constant(&layer.bias),
        fractions: Place::constant(&Vec::from_iter(each().map(|it| it.fraction))),
        shifts: Place::constant(&Vec::from_iter(each().map(|it| it.left as i8 - it.right as i8))),
    }
}
