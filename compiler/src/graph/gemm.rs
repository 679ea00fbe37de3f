//! Builders for GEMMs and the quantizers around them.

use std::ops::Range;
use std::sync::Arc;

use qmote_format::DType::{self, *};

use super::{Dim, Epilogue, Graph, Id, Op, Weights, Window, inverse, volume};
use crate::error::{Result, Within, ensure};

/// Quantized values with what they stand for.
#[derive(Clone, Copy)]
pub struct Quantized {
    pub values: Id,
    pub scales: Id,
    pub zeros: Id,
}

impl Graph {
    /// NumPy's `matmul` on floats or `i32`.
    pub fn matmul(&mut self, a: Id, b: Id) -> Result<Id> {
        if self.expect(a, &[F32, F16, I32])? == F16 {
            return self.in_f32([a, b], |graph, [a, b]| graph.matmul(a, b));
        }
        let element = self.common_element(a, &[b])?;
        let (batch, [rows, depth, columns]) = self.product_sizes(a, b)?;
        // A vector is a matrix of one row on the left, and of one column on the right.
        let depth = depth.unwrap_or_default();
        let a = if rows.is_some() { a } else { self.reshape(a, vec![1.into(), depth.clone()])? };
        let b = if columns.is_some() { b } else { self.reshape(b, vec![depth, 1.into()])? };
        let matrix = [&rows, &columns].map(|dim| dim.clone().unwrap_or(1.into()));
        let op = Op::MatMul { epilogue: Epilogue::NONE, window: None };
        let product = self.add(op, &[a, b], element, [&batch[..], &matrix].concat())?;
        self.reshape(product, batch.into_iter().chain(rows).chain(columns).collect())
    }

    /// [`matmul`](Self::matmul) of two `i8` tensors, each less its zero points, which follow them.
    pub fn integer_matmul(&mut self, inputs: [Id; 4]) -> Result<Id> {
        let (batch, [rows, _, columns]) = self.product_sizes(inputs[0], inputs[1])?;
        let shape = batch.into_iter().chain(rows).chain(columns).collect();
        self.add(Op::IntegerMatMul, &inputs, I32, shape)
    }

    /// The leading axes of a product, and its rows, depth and columns. A vector lacks the outer one.
    fn product_sizes(&mut self, a: Id, b: Id) -> Result<(Vec<Dim>, [Option<Dim>; 3])> {
        let (left, right) = (self[a].shape.clone(), self[b].shape.clone());
        ensure!(!left.is_empty() && !right.is_empty(), "it cannot multiply a scalar");
        let (rows, depth) = (left.iter().rev().nth(1), &left[left.len() - 1]);
        let columns = right.last().filter(|_| right.len() > 1);
        self.unify(depth, &right[right.len().saturating_sub(2)])
            .within(format_args!("{left:?} and {right:?} do not multiply"))?;
        let batch = |shape: &[Dim]| shape[..shape.len().saturating_sub(2)].to_vec();
        let batch = self.broadcast(&batch(&left), &batch(&right))?;
        Ok((batch, [rows, Some(depth), columns].map(Option::<&Dim>::cloned)))
    }

    /// That of the GEMM of `x`, or of its windows, with `weights`.
    pub fn gemm_shape(
        &mut self,
        x: Id,
        weights: &Weights,
        window: Option<&Window>,
    ) -> Result<Vec<Dim>> {
        let shape = &self[x].shape;
        let mut shape = window.map_or_else(|| shape.clone(), |window| window.im2col(shape));
        let depth = shape.pop().unwrap_or_default();
        self.unify(&depth, &weights.depth.into())
            .within("the input's rows do not match the weights")?;
        shape.push(weights.columns.into());
        Ok(shape)
    }

    /// The integer GEMM of `values`, or of their windows, with constant weights.
    pub fn integer_gemm(
        &mut self,
        [values, zeros]: [Id; 2],
        weights: Arc<Weights>,
        window: Option<Window>,
    ) -> Result<Id> {
        let shape = self.gemm_shape(values, &weights, window.as_ref())?;
        self.add(
            Op::DynamicGemm {
                weights,
                scales: None,
                epilogue: Epilogue::NONE,
                window: window.map(Arc::new),
            },
            &[values, zeros],
            I32,
            shape,
        )
    }

    /// Floats, quantized row by row in each run, times int8 weights that have these scales.
    ///
    /// A file may ask for symmetric activations. They are asymmetric, which is more exact.
    pub fn dynamic_gemm(
        &mut self,
        x: Id,
        weights: Weights,
        scales: Arc<[f32]>,
        window: Option<Window>,
    ) -> Result<Id> {
        let shape = self.gemm_shape(x, &weights, window.as_ref())?;
        let x = self.quantize_dynamically(x, self.row_axes(x, window.is_some()))?;
        let (scales, epilogue, window) = (Some(scales), Epilogue::NONE, window.map(Into::into));
        let op = Op::DynamicGemm { weights: weights.into(), scales, epilogue, window };
        self.add(op, &[x.values, x.zeros, x.scales], F32, shape)
    }

    /// The number of axes of a GEMM's input that pick a row. A convolution's row is an image.
    pub fn row_axes(&self, x: Id, is_convolution: bool) -> usize {
        if is_convolution { 1 } else { self.rank(x) - 1 }
    }

    /// Quantizes with a range for each index of the first `axes` axes, found in each run.
    pub fn quantize_dynamically(&mut self, x: Id, axes: usize) -> Result<Quantized> {
        self.expect(x, &[F32])?;
        let shape = self[x].shape[..axes].to_vec();
        let order = if axes == 0 { self.memory_order(x) } else { (0..self.rank(x)).collect() };
        let x = self.transpose(x, &order)?;
        let scales = self.add(Op::ComputeQuantParams, &[x], F32, shape.clone())?;
        let zeros = self.add(Op::Second, &[scales], I8, shape)?;
        let values = self.quantize([x, scales, zeros], 0..axes)?;
        Ok(Quantized { values: self.transpose(values, &inverse(&order))?, scales, zeros })
    }

    /// Of floats, scales and zero points.
    pub fn quantize(&mut self, inputs: [Id; 3], axes: Range<usize>) -> Result<Id> {
        self.check_channels(inputs, axes.clone())?;
        self.by_channels(Op::Quantize { axes: axes.clone() }, inputs, axes, I8)
    }

    /// Of quantized values, scales and zero points.
    pub fn dequantize(&mut self, inputs: [Id; 3], axes: Range<usize>) -> Result<Id> {
        self.check_channels(inputs, axes.clone())?;
        self.by_channels(Op::Dequantize { axes: axes.clone() }, inputs, axes, F32)
    }

    /// With one scale for all, the order of the elements does not matter.
    fn by_channels(
        &mut self,
        op: Op,
        inputs: [Id; 3],
        axes: Range<usize>,
        to: DType,
    ) -> Result<Id> {
        let [x, scales, zeros] = inputs;
        let order = if axes == (0..0) { self.memory_order(x) } else { (0..self.rank(x)).collect() };
        let x = self.transpose(x, &order)?;
        let result = self.add(op, &[x, scales, zeros], to, self[x].shape.clone())?;
        self.transpose(result, &inverse(&order))
    }

    fn check_channels(&mut self, [x, scales, zeros]: [Id; 3], axes: Range<usize>) -> Result<()> {
        let channels = volume(&self[x].shape[axes]);
        for (name, id) in [("scales", scales), ("zero points", zeros)] {
            self.unify(&volume(&self[id].shape), &channels)
                .within(format_args!("the number of {name} is wrong"))?;
        }
        Ok(())
    }
}
