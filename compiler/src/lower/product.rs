//! Matrix products, with their weights put in kernel order, and the quantizers around them.

use std::ops::Range;

use qmote::ElementType;
use qmote::format::parameters::{Activation, DynamicGemm, MatMul, Quantize};
use qmote::operators::{Operator, layout_code};
use qmote_kernels::{COLUMN_BLOCK, FloatWeights, Layout};

use super::{Call, Lowering, Place};
use crate::error::Result;
use crate::graph::{Dim, Epilogue, Node, Op, Weights, broadcast_strides, volume};

/// The right side of a float product.
pub(super) enum Right<'a> {
    /// One constant matrix, which can be put in kernel order.
    Constant(&'a [f32]),
    At(Place),
}

impl Lowering<'_> {
    pub(super) fn calibrate(&mut self, node: &Node) -> Result<Call> {
        let record = self.rows(&self.graph[node.inputs[0]].shape, node.shape.len())?;
        let zeros = self.buffer(node.bytes() / size_of::<f32>());
        Ok(Call {
            second: zeros,
            ..Call::new(Operator::ComputeQuantParams, record, self.places(node))
        })
    }

    pub(super) fn quantize(&mut self, node: &Node, axes: Range<usize>) -> Result<Call> {
        let scales = &self.graph[node.inputs[1]];
        let scanned = scales.op == Op::ComputeQuantParams && scales.inputs[0] == node.inputs[0];
        let record =
            Quantize { shape: self.around(&node.shape, axes)?, may_hold_nan: (!scanned).into() };
        Ok(Call::new(Operator::Quantize, record, self.places(node)))
    }

    pub(super) fn dequantize(&mut self, node: &Node, axes: Range<usize>) -> Result<Call> {
        Ok(Call::new(Operator::Dequantize, self.around(&node.shape, axes)?, self.places(node)))
    }

    /// The layout of int8 weights, which the file then lists as a feature.
    pub(super) fn layout(&mut self) -> Layout {
        let layout = self.target.layout();
        self.program.features.insert((layout_code(layout), format!("{layout:?} layout")));
        layout
    }

    /// The record of an int8 product, with its five constant inputs.
    pub(super) fn int8_layer(
        &mut self,
        [rows, groups]: [&Dim; 2],
        weights: &Weights,
        scales: Option<&[f32]>,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let layout = self.layout();
        let record = DynamicGemm {
            rows: self.size(rows)?,
            depth: weights.depth as u32,
            columns: weights.columns as u32,
            groups: self.size(groups)?,
            layout: layout as u16,
            bounds: weights.bounds(),
            activation: activation(epilogue),
        };
        let mut inputs = Vec::from(pack_int8(weights, layout));
        if let Some(scales) = scales {
            let bias = epilogue.bias.as_deref().unwrap_or_default();
            inputs.extend(
                [scales, bias].map(|values| per_column(values.iter().copied(), weights.columns)),
            );
        }
        Ok(Call::new(Operator::DynamicGemm, record, inputs).finished_by(epilogue))
    }

    pub(super) fn dense(
        &mut self,
        node: &Node,
        weights: &Weights,
        scales: Option<&[f32]>,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let rows = volume(&node.shape[..node.shape.len() - 1]);
        let groups = volume(&self.graph[node.inputs[1]].shape);
        let call = self.int8_layer([&rows, &groups], weights, scales, epilogue)?;
        // The codes, their zero points and their scales; the constants; the residual.
        let mut inputs = self.places(node);
        let residual = inputs.pop_if(|_| epilogue.has_residual);
        inputs.resize(3, Place::ABSENT);
        inputs.extend(call.inputs.into_iter().chain(residual));
        Ok(Call { inputs, ..call })
    }

    /// The record of a float product, with its right side and its bias as inputs.
    pub(super) fn float_layer(
        &mut self,
        [rows, depth, columns]: [&Dim; 3],
        right: Right,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let (right, is_packed) = match right {
            Right::At(place) => (place, false),
            Right::Constant(floats) => match columns.fixed().and_then(|it| pack_floats(floats, it))
            {
                Some(panels) => (panels, true),
                None => (Place::constant(floats), false),
            },
        };
        let record = MatMul {
            rows: self.size(rows)?,
            depth: self.size(depth)?,
            columns: self.size(columns)?,
            packed: is_packed.into(),
            activation: activation(epilogue),
        };
        let bias = Place::constant(epilogue.bias.as_deref().unwrap_or_default());
        Ok(Call::new(Operator::MatMul, record, vec![right, bias]).finished_by(epilogue))
    }

    pub(super) fn matmul(&mut self, node: &Node, epilogue: &Epilogue) -> Result<Call> {
        let (left, right) = (&self.graph[node.inputs[0]], &self.graph[node.inputs[1]]);
        let (batch, matrix) = node.shape.split_at(node.shape.len() - 2);
        let (depth, columns) = (&right.shape[right.shape.len() - 2], &matrix[1]);

        // With one right matrix for all, the batch is only more rows.
        let shared = volume(&right.shape[..right.shape.len() - 2]).is(1);
        let batch = if shared { &[] } else { batch };
        let strides = |side: &Node| {
            let (own, matrix) = side.shape.split_at(side.shape.len() - 2);
            let strides = if shared { Vec::new() } else { broadcast_strides(own, batch) };
            strides.into_iter().map(|stride| stride * volume(matrix)).collect::<Vec<Dim>>()
        };
        let axes = self.axes(batch, [&strides(left), &strides(right)])?;

        let floats = right.tensor().and_then(|tensor| tensor.values::<f32>()).filter(|_| shared);
        let rows = volume(&node.shape[batch.len()..node.shape.len() - 1]);
        let right =
            floats.as_deref().map_or_else(|| Right::At(self.place(node, 1)), Right::Constant);
        let mut call = self.float_layer([&rows, depth, columns], right, epilogue)?.then(&axes);
        call.inputs.insert(0, self.place(node, 0));
        call.inputs.extend(epilogue.has_residual.then(|| self.place(node, 2)));
        if node.element != ElementType::F32 {
            call.operator = Operator::MatMulI32;
        }
        Ok(call)
    }
}

pub(super) fn activation(epilogue: &Epilogue) -> Activation {
    let parameters = epilogue.function.map(|function| function.parameters).unwrap_or_default();
    Activation { clamp: [epilogue.clamp.low, epilogue.clamp.high], parameters }
}

/// `values`, padded with zeros to whole blocks of columns.
pub(super) fn per_column<T: bytemuck::Pod>(
    values: impl IntoIterator<Item = T>,
    columns: usize,
) -> Place {
    let mut padded = Vec::from_iter(values);
    padded.resize(columns.next_multiple_of(COLUMN_BLOCK), T::zeroed());
    Place::constant(&padded)
}

/// The weights in kernel order, their sums, and their zero points.
pub(super) fn pack_int8(weights: &Weights, layout: Layout) -> [Place; 3] {
    let &Weights { depth, columns, .. } = weights;
    let zeros = weights.zeros.iter().flatten().map(|&zero| i32::from(zero));
    let mut sums: Vec<i32> = zeros.clone().map(|zero| zero.wrapping_mul(-(depth as i32))).collect();
    sums.resize(columns, 0);

    let mut packed = vec![0; layout.bytes(depth, columns).unwrap_or_default()];
    for (k, row) in weights.values.chunks(columns.max(1)).enumerate() {
        for (column, (&weight, sum)) in row.iter().zip(&mut sums).enumerate() {
            packed[layout.position(depth, k, column)] = weight;
            *sum = sum.wrapping_add(weight.into());
        }
    }
    let zeros = if weights.zeros.is_some() { per_column(zeros, columns) } else { Place::ABSENT };
    [Place::constant(&packed), per_column(sums, columns), zeros]
}

/// Float weights in panels, or `None` if they are one panel as they are.
fn pack_floats(floats: &[f32], columns: usize) -> Option<Place> {
    let depth = floats.len().checked_div(columns).filter(|_| columns > COLUMN_BLOCK)?;
    let order = FloatWeights {
        values: &[],
        columns,
        row_stride: COLUMN_BLOCK,
        panel_stride: COLUMN_BLOCK * depth,
    };
    let mut packed = vec![0.0; depth * columns.next_multiple_of(COLUMN_BLOCK)];
    for (k, row) in floats.chunks(columns).enumerate() {
        for (panel, values) in row.chunks(COLUMN_BLOCK).enumerate() {
            packed[order.position(k, panel * COLUMN_BLOCK)..][..values.len()]
                .copy_from_slice(values);
        }
    }
    Some(Place::constant(&packed))
}
