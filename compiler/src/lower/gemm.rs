//! Matrix multiplication. Convolutions and recurrent layers are built from these parts.

use qmote_format::instructions::{
    Activation, Axis, DynamicGemm, DynamicGemmParams, DynamicLhs, DynamicRhs, FloatGemmParams,
    FloatRhs, MatMul, QGemm, QGemmParams, QMatMul, QRhs, SymmetricWeights,
};
use qmote_format::layout_code;
use qmote_kernels::Layout;

use super::weights::{pack_floats, pack_int8, per_column, requantization};
use super::{Call, Encoder, Lowering, Place};
use crate::error::Result;
use crate::graph::quantized::{QLayer, Requantization};
use crate::graph::{Dim, Epilogue, Node, Weights, broadcast_strides, volume};

/// The right side of a float GEMM.
pub(super) enum Right<'a> {
    /// One constant matrix, which can be put in kernel order.
    Constant(&'a [f32]),
    At(Place),
}

impl Lowering<'_> {
    /// The layout of int8 weights, which the file then lists as a feature.
    pub(super) fn layout(&mut self) -> Layout {
        let layout = self.target.layout;
        self.program.features.insert((layout_code(layout), format!("{layout:?} layout")));
        layout
    }

    pub(super) fn residual(&self, node: &Node, epilogue: &Epilogue) -> Option<Place> {
        epilogue.has_residual.then(|| self.input(node, node.inputs.len() - 1))
    }

    pub(super) fn float_layer(
        &mut self,
        [rows, depth, columns]: [&Dim; 3],
        right: Right,
        epilogue: &Epilogue,
    ) -> Result<(FloatGemmParams, FloatRhs<Encoder>)> {
        let (weights, is_packed) = match right {
            Right::At(place) => (place, false),
            Right::Constant(floats) => match columns.fixed().and_then(|it| pack_floats(floats, it))
            {
                Some(panels) => (panels, true),
                None => {
                    let padding = columns.largest().wrapping_neg() % self.target.float_lanes;
                    (Place::constant(&[floats, &vec![0.0; padding]].concat()), false)
                }
            },
        };
        let gemm = FloatGemmParams {
            rows: self.size(rows)?,
            depth: self.size(depth)?,
            columns: self.size(columns)?,
            packed: is_packed.into(),
            activation: activation(epilogue),
        };
        Ok((gemm, FloatRhs { weights, bias: epilogue.bias.as_deref().map(Place::constant) }))
    }

    /// The loops over the batches of a product, and the rows of each.
    fn batches(&mut self, node: &Node) -> Result<(Vec<Axis>, Dim)> {
        let (left, right) = (&self.graph[node.inputs[0]], &self.graph[node.inputs[1]]);
        // With one right matrix for all, the batch is only more rows.
        let shared = is_one_matrix(right);
        let batch = if shared { &[] } else { &node.shape[..node.shape.len() - 2] };
        let strides = |side: &Node| {
            let (own, matrix) = side.shape.split_at(side.shape.len() - 2);
            let strides = if shared { Vec::new() } else { broadcast_strides(own, batch) };
            strides.into_iter().map(|stride| stride * volume(matrix)).collect::<Vec<Dim>>()
        };
        let rows = volume(&node.shape[batch.len()..node.shape.len() - 1]);
        Ok((self.axes(batch, [&strides(left), &strides(right)])?, rows))
    }

    pub(super) fn qmatmul(
        &mut self,
        node: &Node,
        zeros: [i8; 2],
        by: &Requantization,
    ) -> Result<Call> {
        let ((batch, rows), right) = (self.batches(node)?, &self.graph[node.inputs[1]].shape);
        let [depth, columns] = [2, 1].map(|from_end| right[right.len() - from_end].largest());
        let gemm = QGemmParams {
            rows: self.size(&rows)?,
            depth: depth as u32,
            columns: columns as u32,
            layout: self.layout() as u16,
            bounds: [i8::MIN, i8::MAX],
            zero: zeros[0].into(),
            padding: 0,
            output_stage: by.output_stage,
            kernel_words: (self.target.kernel_words)([rows.largest(), depth, columns]) as u32,
        };
        let ([lhs, rhs], requantization) =
            (self.inputs_of(node), requantization(&by.bias, &by.multipliers));
        Ok(Call::QMatMul(QMatMul { gemm, zero: zeros[1].into(), batch, lhs, rhs, requantization }))
    }

    pub(super) fn matmul(&mut self, node: &Node, epilogue: &Epilogue) -> Result<MatMul<Encoder>> {
        let ((batch, rows), right) = (self.batches(node)?, &self.graph[node.inputs[1]]);
        let (depth, columns) =
            (&right.shape[right.shape.len() - 2], &node.shape[node.shape.len() - 1]);
        let shared = is_one_matrix(right);
        let floats = right.tensor().and_then(|tensor| tensor.values::<f32>()).filter(|_| shared);
        let right =
            floats.as_deref().map_or_else(|| Right::At(self.input(node, 1)), Right::Constant);
        let (gemm, rhs) = self.float_layer([&rows, depth, columns], right, epilogue)?;
        let (lhs, residual) = (self.input(node, 0), self.residual(node, epilogue));
        Ok(MatMul { gemm, batch, lhs, rhs, residual })
    }

    pub(super) fn dynamic_layer(
        &mut self,
        [rows, groups]: [&Dim; 2],
        weights: &Weights,
        scales: Option<&[f32]>,
        epilogue: &Epilogue,
    ) -> Result<(DynamicGemmParams, DynamicRhs<Encoder>)> {
        let (layout, columns) = (self.layout(), weights.columns);
        let gemm = DynamicGemmParams {
            rows: self.size(rows)?,
            depth: weights.depth as u32,
            columns: columns as u32,
            groups: self.size(groups)?,
            layout: layout as u16,
            bounds: weights.bounds(),
            activation: activation(epilogue),
        };
        let zeros = weights.zeros.as_ref().map(|zeros| zeros.iter().copied().map(i32::from));
        let floats = |values: &[f32]| per_column(values.iter().copied(), columns);
        let SymmetricWeights { weights, column_sums } = pack_int8(weights, layout);
        let rhs = DynamicRhs {
            weights,
            column_sums,
            zeros: zeros.map(|zeros| per_column(zeros, columns)),
            scales: scales.map(floats),
            bias: scales.map(|_| floats(epilogue.bias.as_deref().unwrap_or_default())),
        };
        Ok((gemm, rhs))
    }

    pub(super) fn dynamic_gemm(
        &mut self,
        node: &Node,
        weights: &Weights,
        scales: Option<&[f32]>,
        epilogue: &Epilogue,
    ) -> Result<DynamicGemm<Encoder>> {
        let rows = volume(&node.shape[..node.shape.len() - 1]);
        let groups = volume(&self.graph[node.inputs[1]].shape);
        let (gemm, rhs) = self.dynamic_layer([&rows, &groups], weights, scales, epilogue)?;
        let [values, zeros, row_scales] = self.inputs_of(node);
        let lhs = DynamicLhs { values, zeros, scales: scales.map(|_| row_scales) };
        Ok(DynamicGemm { gemm, lhs, rhs, residual: self.residual(node, epilogue) })
    }

    pub(super) fn qgemm(&mut self, node: &Node, layer: &QLayer) -> Result<QGemm<Encoder>> {
        let (&QLayer { zero, ref weights, requantization: ref by, .. }, layout) =
            (layer, self.layout());
        let rows = volume(&node.shape[..node.shape.len() - 1]);
        let (mut bias, is_folded) = (by.bias.clone(), self.target.folds_zero_points);
        if is_folded {
            for (column, bias) in bias.iter_mut().enumerate() {
                let sum = weights.column(column).fold(0, i32::wrapping_add);
                *bias = bias.wrapping_sub(sum.wrapping_mul(zero.into()));
            }
        }
        let sizes = [rows.largest(), weights.depth, weights.columns];
        let gemm = QGemmParams {
            rows: self.size(&rows)?,
            depth: weights.depth as u32,
            columns: weights.columns as u32,
            layout: layout as u16,
            bounds: weights.bounds(),
            zero: if is_folded { 0 } else { zero.into() },
            padding: zero.into(),
            output_stage: by.output_stage,
            kernel_words: (self.target.kernel_words)(sizes) as u32,
        };
        let SymmetricWeights { weights, column_sums } = pack_int8(weights, layout);
        let rhs = QRhs {
            requantization: requantization(&bias, &by.multipliers),
            weights,
            column_sums: (!is_folded).then_some(column_sums),
        };
        Ok(QGemm { gemm, lhs: self.input(node, 0), rhs })
    }
}

fn is_one_matrix(node: &Node) -> bool {
    volume(&node.shape[..node.shape.len() - 2]).is(1)
}

pub(super) fn activation(epilogue: &Epilogue) -> Activation {
    let constants = epilogue.function.map(|function| function.parameters).unwrap_or_default();
    Activation { clamp: [epilogue.clamp.low, epilogue.clamp.high], constants }
}
