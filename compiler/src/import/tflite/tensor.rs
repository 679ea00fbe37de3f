//! The values and the quantization of a file's tensors, checked.

use qmote_format::DType::{F32, I8, I16, U8};
use qmote_kernels::Quantization;

use super::schema::Tensor;
use crate::error::{Result, Within, ensure, error};
use crate::graph::{self, Graph, Id};
use crate::limits::Allowance;

impl Tensor {
    /// Its value, if it has one in the file.
    pub fn constant(&self, allowance: &Allowance) -> Result<Option<graph::Tensor>> {
        let is_empty = self.shape.contains(&0) || self.sparsity.is_some();
        let Some(element) = self.element().filter(|_| is_empty || !self.data.is_empty()) else {
            return Ok(None);
        };
        let bytes = match &self.sparsity {
            Some(sparsity) => {
                sparsity.expand(&self.data, (&self.shape, element.bytes()), allowance)
            }
            None => Ok(self.data.clone()),
        };
        let tensor = bytes.and_then(|it| graph::Tensor::from_file(element, self.shape.clone(), it));
        tensor.map(Some).within(format_args!("tensor '{}'", self.name))
    }

    /// Its sizes, with `None` for one that may change. Converters write an unknown rank as no axes,
    /// or as one element.
    pub fn declared_shape(&self) -> Option<Vec<Option<usize>>> {
        let size = |(axis, &size)| (self.signature.get::<usize>(axis) != Some(&-1)).then_some(size);
        (!matches!(self.shape[..], [] | [1]))
            .then(|| self.shape.iter().enumerate().map(size).collect())
    }

    /// Whether it holds values of 8 or 16 bits with a scale.
    pub fn is_quantized(&self) -> bool {
        matches!(self.element(), Some(I8 | U8 | I16)) && !self.scales.is_empty()
    }

    /// Each scale, with its zero point as a signed value.
    fn quantizations(&self) -> Result<Vec<Quantization>> {
        let name = &self.name;
        ensure!(self.is_quantized(), "'{name}' must hold values of 8 or 16 bits with a scale");
        let (count, lift) = (self.scales.len(), if self.element() == Some(U8) { 128 } else { 0 });
        ensure!(
            [0, 1, count].contains(&self.zero_points.len()),
            "'{name}' has {count} scales and {} zero points",
            self.zero_points.len()
        );
        let zeros = self.zero_points.iter().copied().cycle().chain(std::iter::repeat(0));
        let checked = |(&scale, zero): (&f32, i64)| {
            // Converters give a scale of 0 to weights that are all 0.
            let is_valid =
                scale.is_finite() && (scale > 0.0 || scale == 0.0 && !self.data.is_empty());
            ensure!(is_valid, "'{name}' has the scale {scale}");
            let code = i8::try_from(zero.saturating_sub(lift)).ok();
            let code = code.filter(|&zero| zero == 0 || self.element() != Some(I16));
            Ok(Quantization {
                scale,
                zero: code.ok_or_else(|| error!("'{name}' has the zero point {zero}"))?,
            })
        };
        self.scales.iter().zip(zeros).map(checked).collect()
    }

    /// The one quantization of all its elements.
    pub fn quantization(&self) -> Result<Quantization> {
        match self.quantizations()?[..] {
            [only] => Ok(only),
            _ => Err(error!("'{}' must have one scale, not one for each channel", self.name)),
        }
    }

    /// Its one scale, and its zero point as the file has it. Unlike most operators, a conversion
    /// takes 16- and 32-bit values with any zero point.
    pub fn scale_and_zero(&self) -> Result<(f32, i32)> {
        let zero = self.zero_points.first().copied().unwrap_or(0);
        if matches!(self.element(), Some(I8 | U8)) {
            return self.quantization().map(|it| (it.scale, zero as i32));
        }
        match (&self.scales[..], i16::try_from(zero)) {
            (&[scale], Ok(zero)) if scale > 0.0 && scale.is_finite() => Ok((scale, zero.into())),
            _ => {
                Err(error!("'{}' needs one positive scale, and a zero point of 16 bits", self.name))
            }
        }
    }

    /// The zero point that all its channels share.
    fn zero_point(&self) -> Result<i8> {
        let all = self.quantizations()?;
        ensure!(
            all.iter().all(|it| it.zero == all[0].zero),
            "'{}' needs one zero point",
            self.name
        );
        Ok(all[0].zero)
    }

    /// The quantized value of 0 in its type, or else its number 0.
    pub fn zero(&self, graph: &mut Graph) -> Result<Id> {
        let element = self.element().unwrap_or(F32);
        if !self.is_quantized() {
            return graph.number(0, element);
        } else if element == I16 {
            return graph.number(self.scale_and_zero()?.1.into(), element);
        }
        let code = graph.scalar(self.zero_point()?)?;
        graph.with_sign(code, element)
    }

    /// A quantization for each index of `axis`.
    pub fn channels(&self, graph: &Graph, axis: usize) -> Result<Vec<Quantization>> {
        let (all, length) = (self.quantizations()?, self.shape.get(axis).copied().unwrap_or(0));
        ensure!(
            all.len() == 1 || all.len() == length && self.quantized_axis == axis as i32,
            "'{}' needs one scale, or one for each of the {length} channels of axis {axis}",
            self.name
        );
        graph.allowance.repeat(&all, length)
    }
}
