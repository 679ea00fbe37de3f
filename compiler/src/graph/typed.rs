//! Operations on quantized tensors, as a model states them: what they compute on real values. The
//! scales are in the types of a node and of its inputs. The quantize pass works out the integers.

use std::sync::Arc;

use qmote_format::DType::{Bool, I8, I16};
use qmote_format::instructions::QOperation;
use qmote_kernels::Quantization;

use super::quantized::{Activation, QTensor};
use super::{Binary, Dim, Function, Graph, Id, Node, Op, Pooling, TensorType, Window};
use crate::error::{Result, error};

/// The lowest and the highest real value of a result.
pub type Bounds = [f32; 2];

pub const UNBOUNDED: Bounds = [f32::NEG_INFINITY, f32::INFINITY];

/// A statically quantized operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Static {
    pub kind: Kind,
    pub bounds: Bounds,
    pub rounding: Rounding,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// With broadcasting, like the next.
    Add,
    Binary(QOperation),
    /// A function that TFLite Micro computes in integers.
    Activation(Activation),
    /// One that it computes in float.
    Function(Function),
    /// The real result for each byte, or for each multiple of 128 from -32768 to 32768.
    Values(Arc<[f32]>),
    Pool(Pooling, Window),
    /// These axes keep a length of 1.
    Reduce(Reduction, Vec<usize>),
    /// Along the last axis, of the input times this. The next two are along it too.
    Softmax(f32),
    LogSoftmax,
    L2Norm,
    /// Of two tensors that need not be constant, and perhaps a bias of `i32` accumulators.
    MatMul,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

/// What a model's format says of the last bit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    /// The bits of TFLite Micro's reference kernels.
    Micro,
    /// Near the float operation, rounded to even. That is all that ONNX defines.
    Nearest,
}

/// What a statically quantized operation must give.
#[derive(Clone, Copy)]
pub struct Goal {
    pub by: Quantization,
    pub bounds: Bounds,
    pub rounding: Rounding,
}

/// What the integers of a value of the source model stand for, so that `qmote compare` can read them.
#[derive(Clone, Debug)]
pub struct CodeScales {
    pub zero: i8,
    /// Element `i` has scale `i % scales.len()`.
    pub scales: Vec<f32>,
}

impl Node {
    /// The one quantization of all its elements.
    pub fn per_tensor(&self) -> Result<Quantization> {
        match self.quantization.as_deref() {
            Some(&[only]) => Ok(only),
            _ => Err(error!("'{}' must have one scale", self.name)),
        }
    }
}

impl Graph {
    /// The `i8` or `i16` tensor `x` with one quantization, or one for each index of its last axis.
    pub fn annotate(&mut self, x: Id, quantization: &[Quantization]) -> Result<Id> {
        let element = self.expect(x, &[I8, I16])?;
        if self[x].quantization.as_deref() == Some(quantization) {
            return Ok(x);
        }
        let (shape, quantization) = (self[x].shape.clone(), Some(quantization.into()));
        self.add_typed(Op::Annotate, &[x], TensorType { element, shape, quantization })
    }

    /// `x` as one node.
    pub fn typed(&mut self, x: QTensor) -> Result<Id> {
        self.annotate(x.id, &[x.quantization()])
    }

    /// An operation on each element, or on each pair of elements.
    pub fn static_each<const N: usize>(
        &mut self,
        kind: Kind,
        inputs: [QTensor; N],
        goal: Goal,
    ) -> Result<Id> {
        self.each(inputs.map(|x| x.id), |graph, ids, shape| {
            let typed = ids.into_iter().zip(inputs).map(|(id, x)| graph.typed(QTensor { id, ..x }));
            let inputs = typed.collect::<Result<Vec<_>>>()?;
            graph.add_static(kind, &inputs, shape, goal)
        })
    }

    /// A comparison of real values.
    pub fn static_compare(&mut self, operation: Binary, inputs: [QTensor; 2]) -> Result<Id> {
        self.each(inputs.map(|x| x.id), |graph, ids, shape| {
            let [a, b] = [0, 1].map(|at| graph.typed(QTensor { id: ids[at], ..inputs[at] }));
            graph.add(Op::StaticCompare(operation), &[a?, b?], Bool, shape)
        })
    }

    /// An operation on windows, along axes or along rows.
    pub fn static_along(&mut self, kind: Kind, x: QTensor, goal: Goal) -> Result<Id> {
        let mut shape = self[x.id].shape.clone();
        match &kind {
            Kind::Pool(_, window) => shape = window.result(&shape, shape[3].clone()),
            Kind::Reduce(_, axes) => axes.iter().for_each(|&axis| shape[axis] = 1.into()),
            _ => {}
        }
        let x = self.typed(x)?;
        self.add_static(kind, &[x], shape, goal)
    }

    pub fn static_matmul(
        &mut self,
        [a, b]: [QTensor; 2],
        bias: Option<Id>,
        goal: Goal,
    ) -> Result<Id> {
        let (left, right) = (self.decode(a)?, self.decode(b)?);
        let shape = self.matmul(left, right).map(|real| self[real].shape.clone())?;
        let inputs = [self.typed(a)?, self.typed(b)?].into_iter().chain(bias);
        self.add_static(Kind::MatMul, &Vec::from_iter(inputs), shape, goal)
    }

    /// Clamps floats, and quantizes them.
    pub fn quantize_to(&mut self, real: Id, Goal { by, bounds, rounding }: Goal) -> Result<Id> {
        let clamped = self.bounded(real, bounds)?;
        match rounding {
            Rounding::Micro => self.encode(clamped, by),
            Rounding::Nearest => {
                let inputs = [clamped, self.scalar(by.scale)?, self.scalar(by.zero)?];
                self.quantize(inputs, 0..0)
            }
        }
    }

    fn add_static(&mut self, kind: Kind, inputs: &[Id], shape: Vec<Dim>, goal: Goal) -> Result<Id> {
        let op = Op::Static(Static { kind, bounds: goal.bounds, rounding: goal.rounding }.into());
        self.add_typed(
            op,
            inputs,
            TensorType {
                element: self[inputs[0]].element,
                shape,
                quantization: Some([goal.by].into()),
            },
        )
    }
}
