//! Fully connected layers and convolutions.

use qmote_format::DType::{I8, I32};
use qmote_kernels::quantized::OutputStage;

use super::{OutputQuantization, QLayer, QOp, QTensor, Requantization, Scales, gain};
use crate::error::{Result, decline_unless, ensure};
use crate::graph::{Binary, Graph, Id, Op, Tensor, Weights, Window};

/// The constants of a layer, each with a value for every column.
pub struct Layer {
    pub weights: Weights,
    pub bias: Vec<i32>,
    /// The scale of the input times that of the weights, over that of the output.
    pub factors: Vec<f64>,
    pub scales: Option<Scales>,
}

impl Layer {
    /// Declines if, for some input, an accumulator leaves 32 bits.
    pub fn checked(self, zero: i8, output: OutputQuantization) -> Result<QLayer> {
        let Self { weights, bias, factors, scales } = self;
        decline_unless!(weights.columns > 0 && weights.depth > 0, "it has no weights");
        ensure!(bias.len() == weights.columns, "it needs a bias for each of its channels");
        let multipliers = factors.into_iter().map(gain).collect::<Result<Vec<_>>>()?;
        let ends = [i8::MIN, i8::MAX].map(|value| i64::from(value) - i64::from(zero));
        for (column, &bias) in bias.iter().enumerate() {
            for pick in [i64::min, i64::max] {
                let term =
                    |weight: i32| pick(ends[0] * i64::from(weight), ends[1] * i64::from(weight));
                let sum = i64::from(bias) + weights.column(column).map(term).sum::<i64>();
                let shifted = i128::from(sum) << multipliers[column].left;
                decline_unless!(
                    i32::try_from(shifted).is_ok(),
                    "with its bias and its scales, the accumulator of channel {column} can reach \
                     {shifted}, which overflows 32 bits"
                );
            }
        }
        let requantization =
            Requantization { bias, multipliers, output_stage: output.output_stage };
        Ok(QLayer { zero, weights, requantization, scales })
    }
}

impl Graph {
    /// The GEMM of the rows of `x`, or of its windows, with constant weights.
    pub fn qgemm(
        &mut self,
        x: QTensor,
        layer: Layer,
        window: Option<Window>,
        output: OutputQuantization,
    ) -> Result<Id> {
        let layer = layer.checked(x.zero, output)?;
        let shape = self.gemm_shape(x.id, &layer.weights, window.as_ref())?;
        let op = QOp::Gemm { layer: layer.into(), window: window.map(Into::into) };
        self.add(Op::Quantized(op), &[x.id], I8, shape)
    }

    /// Convolves each channel of images by itself. The weights have a row for each tap, and one
    /// column or more for each channel.
    pub fn qdepthwise(
        &mut self,
        x: QTensor,
        layer: Layer,
        window: Window,
        output: OutputQuantization,
    ) -> Result<Id> {
        let (columns, channels) = (layer.weights.columns, self[x.id].shape[3].largest());
        if channels == 1 {
            return self.qgemm(x, layer, Some(window), output);
        }
        let images = self.repeat(x.id, 3, columns / channels.max(1))?;
        let channels = self.unify(&self[images].shape[3].clone(), &columns.into())?;
        let shape = window.result(&self[images].shape, channels);
        let op =
            QOp::Depthwise { layer: layer.checked(x.zero, output)?.into(), window: window.into() };
        self.add(Op::Quantized(op), &[images], I8, shape)
    }

    /// NumPy's `matmul` of two tensors that need not be constant. `bias` is empty, or has a value
    /// for each column.
    pub fn qmatmul(
        &mut self,
        inputs: [QTensor; 2],
        bias: &[i32],
        factor: f64,
        output: OutputQuantization,
    ) -> Result<Id> {
        let depth = self[inputs[0].id].shape.last().map_or(0, |depth| depth.largest());
        let largest = bias.iter().map(|bias| bias.unsigned_abs()).max().unwrap_or(0);
        let capacity = (i32::MAX as usize).saturating_sub(largest as usize);
        decline_unless!(depth <= capacity / (255 * 255), "a sum of {depth} products can overflow");
        let [a, b] = inputs.map(|QTensor { id, zero, .. }| {
            let wide = self.cast(id, I32)?;
            self.with_number(Binary::Sub, wide, zero.into())
        });
        let mut accumulators = self.matmul(a?, b?)?;
        // The int8 kernels take a right matrix of a fixed size, and a multiplier that cannot wrap.
        let (ids, by) = (inputs.map(|it| it.id), gain(factor)?);
        if let ([.., _, _], [.., depth, columns], 0) =
            (&self[ids[0]].shape[..], &self[ids[1]].shape[..], by.left)
            && let (Some(1..), Some(columns @ 1..)) = (depth.fixed(), columns.fixed())
        {
            let bias = self.allowance.repeat(if bias.is_empty() { &[0] } else { bias }, columns)?;
            let (multipliers, output_stage) =
                (self.allowance.repeat(&[by], columns)?, output.output_stage);
            let op = QOp::MatMul(
                inputs.map(|it| it.zero),
                Requantization { bias, multipliers, output_stage }.into(),
            );
            return self.add(Op::Quantized(op), &ids, I8, self[accumulators].shape.clone());
        }
        if largest > 0 {
            let bias = self.constant(Tensor::vector(bias))?;
            accumulators = self.binary(Binary::Add, accumulators, bias)?;
        }
        self.rescale_accumulators(accumulators, factor, output.output_stage)
    }

    /// The quantized values of `i32` accumulators times `factor`.
    pub fn rescale_accumulators(
        &mut self,
        accumulators: Id,
        factor: f64,
        output_stage: OutputStage,
    ) -> Result<Id> {
        let (mut accumulators, by) = (accumulators, gain(factor)?);
        if by.left > 0 {
            // A sum that the shift would wrap lies past every int8 value.
            let limit = i64::from(i32::MAX >> by.left);
            accumulators = self.with_number(Binary::Min, accumulators, limit)?;
            accumulators = self.with_number(Binary::Max, accumulators, -limit)?;
        }
        // One column for all serves also where their number varies.
        let (shape, column) = (
            self[accumulators].shape.clone(),
            self.unsqueeze(accumulators, self.rank(accumulators))?,
        );
        let columns = shape.last().and_then(|columns| columns.fixed());
        let bias = self.allowance.repeat(&[0], columns.unwrap_or(1))?;
        let multipliers = self.allowance.repeat(&[by], bias.len())?;
        let by = Requantization { bias, multipliers, output_stage };
        let values = self.requantize(if columns.is_some() { accumulators } else { column }, by)?;
        self.reshape(values, shape)
    }

    fn requantize(&mut self, accumulators: Id, by: Requantization) -> Result<Id> {
        self.add(
            Op::Quantized(QOp::Requantize(by.into())),
            &[accumulators],
            I8,
            self[accumulators].shape.clone(),
        )
    }
}
