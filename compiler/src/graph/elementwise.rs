//! Builders that work on each element.

use qmote_format::DType::{self, *};

use super::layout::{inverse, permuted};
use super::{Binary, Bounds, Dim, Function, Graph, Id, Node, Op, UNBOUNDED, is_comparison, volume};
use crate::error::{Result, ensure};

impl Graph {
    fn common_shape(&mut self, inputs: &[Id]) -> Result<Vec<Dim>> {
        inputs
            .iter()
            .try_fold(Vec::new(), |shape, &x| self.broadcast(&shape, &self[x].shape.clone()))
    }

    /// Whether `x` needs no broadcasting to fill `shape`.
    pub fn fills(&self, x: Id, shape: &[Dim]) -> bool {
        let stretched = |shape: &[Dim]| shape.iter().filter(|dim| !dim.is(1)).count();
        stretched(&self[x].shape) == stretched(shape)
    }

    /// Builds an element-wise operation on inputs that broadcast, given the shape of its result.
    /// Their repeats and transposes move to after it.
    pub fn each<const N: usize>(
        &mut self,
        mut inputs: [Id; N],
        build: impl FnOnce(&mut Self, [Id; N], Vec<Dim>) -> Result<Id>,
    ) -> Result<Id> {
        let whole = self.common_shape(&inputs)?;
        for input in &mut inputs {
            *input = self.unrepeated(*input)?;
        }
        let shape = self.common_shape(&inputs)?;
        let leader = inputs.into_iter().find(|&x| !self[x].is_constant && self.fills(x, &shape));
        let leader = leader.map(|x| self.with_rank(x, shape.len())).transpose()?;
        let result = match leader.map(|x| self.memory_order(x)).filter(|order| !order.is_sorted()) {
            None => build(self, inputs, shape)?,
            Some(order) => {
                for input in &mut inputs {
                    if !volume(&self[*input].shape).is(1) {
                        let padded = self.with_rank(*input, shape.len())?;
                        *input = self.transpose(padded, &order)?;
                    }
                }
                let result = build(self, inputs, permuted(&shape, &order))?;
                self.transpose(result, &inverse(&order))?
            }
        };
        self.expand(result, &whole)
    }

    pub fn cast(&mut self, x: Id, to: DType) -> Result<Id> {
        if self[x].element == to {
            return Ok(x);
        }
        self.each([x], |graph, [x], _| graph.convert(graph.before_casts(x), to))
    }

    /// The earliest node from which casts that lose nothing lead to `x`.
    fn before_casts(&self, x: Id) -> Id {
        let (mut earliest, mut node, mut is_exact) = (x, x, true);
        while self[node].op == Op::Cast {
            let input = self[node].inputs[0];
            is_exact &= matches!(
                (self[input].element, self[node].element),
                (Bool, _) | (I8 | U8 | I16, I32 | I64 | F32) | (I32, I64) | (F16, F32)
            );
            // Every type holds 0 and 1.
            if is_exact
                || matches!(self[input].op, Op::Binary(operation) if is_comparison(operation))
            {
                earliest = input;
            }
            node = input;
        }
        earliest
    }

    /// The runtime converts through `f32` and `i64`, not between every pair of types.
    fn convert(&mut self, x: Id, to: DType) -> Result<Id> {
        let through = match (self[x].element, to) {
            (from, to) if from == to => return Ok(x),
            (F32, _) | (_, F32) | (I8 | U8 | I16 | Bool, I32) | (I32, I8 | U8 | I16) => None,
            (F16, _) | (_, F16) => Some(F32),
            (I64, _) | (_, I64) => None,
            (I8 | U8 | I16 | Bool, I8 | U8 | I16) => Some(I32),
            (I8 | U8 | I16 | I32 | Bool, Bool) | (I32, I32) => Some(I64),
        };
        match through {
            Some(through) => self.convert(x, through).and_then(|x| self.convert(x, to)),
            None => self.add(Op::Cast, &[x], to, self[x].shape.clone()),
        }
    }

    /// A number of this type.
    pub fn number(&mut self, value: i64, element: DType) -> Result<Id> {
        let number = self.scalar(value)?;
        self.cast(number, element)
    }

    /// Builds on `f32` what is asked of `f32` or `f16` inputs, and rounds the result once.
    pub fn in_f32<const N: usize>(
        &mut self,
        mut inputs: [Id; N],
        build: impl FnOnce(&mut Self, [Id; N]) -> Result<Id>,
    ) -> Result<Id> {
        self.expect(inputs[0], &[F32, F16])?;
        let element = self.common_element(inputs[0], &inputs)?;
        for input in &mut inputs {
            *input = self.cast(*input, F32)?;
        }
        let result = build(self, inputs)?;
        self.cast(result, element)
    }

    pub fn unary(&mut self, function: impl Into<Function>, x: Id) -> Result<Id> {
        let function = function.into();
        self.expect(x, &[F32, F16])?;
        ensure!(
            !function.parameters.iter().any(|value| value.is_nan()),
            "one of its constants is NaN"
        );
        self.each([x], |graph, [x], _| graph.add_alike(Op::Unary(function), &[x]))
    }

    /// A comparison gives booleans, and anything else the type of its inputs.
    pub fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Result<Id> {
        let element = self.common_element(a, &[b])?;
        // Exporters add offsets of 0 to positions, and give them steps of 1.
        if let (Binary::Add | Binary::Mul, I64) = (operation, element)
            && let Some(number) = self[self.unshaped(b)].tensor().filter(|it| it.bytes.len() == 8)
            && number.integers() == Some(vec![(operation == Binary::Mul).into()])
        {
            return self.with_rank(a, self.rank(b));
        }
        let computed = match element {
            F32 | F16 => F32,
            I16 | I32 => I32,
            I8 | U8 | I64 | Bool => I64,
        };
        let inputs = [self.cast(a, computed)?, self.cast(b, computed)?];
        let result = self.each(inputs, |graph, inputs, shape| {
            graph.add(Op::Binary(operation), &inputs, computed, shape)
        })?;
        self.cast(result, if is_comparison(operation) { Bool } else { element })
    }

    /// [`binary`](Self::binary) with a float on the right.
    pub fn with_float(&mut self, operation: Binary, x: Id, value: f32) -> Result<Id> {
        let value = self.scalar(value)?;
        self.binary(operation, x, value)
    }

    /// [`binary`](Self::binary) with an integer on the right, in the type of `x`.
    pub fn with_number(&mut self, operation: Binary, x: Id, value: i64) -> Result<Id> {
        let number = self.number(value, self[x].element)?;
        self.binary(operation, x, number)
    }

    /// Numbers held within the bounds of a fused activation.
    pub fn bounded(&mut self, x: Id, bounds @ [low, high]: Bounds) -> Result<Id> {
        match self[x].is_float() {
            _ if bounds == UNBOUNDED => Ok(x),
            true => self.unary(Function::clip(low, high), x),
            false if high.is_infinite() => self.with_number(Binary::Max, x, low as i64),
            false => {
                let raised = self.with_number(Binary::Max, x, low as i64)?;
                self.with_number(Binary::Min, raised, high as i64)
            }
        }
    }

    /// Quantized values less their zero points, in a type that holds that.
    pub fn centred(&mut self, x: Id, zeros: Id, element: DType) -> Result<Id> {
        let (x, zeros) = (self.cast(x, element)?, self.cast(zeros, element)?);
        self.binary(Binary::Sub, x, zeros)
    }

    pub fn is_nan(&mut self, x: Id) -> Result<Id> {
        let is_number = self.binary(Binary::Equal, x, x)?;
        self.with_number(Binary::Equal, is_number, 0)
    }

    /// `yes` where `condition` holds, and `no` elsewhere.
    pub fn select(&mut self, condition: Id, yes: Id, no: Id) -> Result<Id> {
        self.expect(condition, &[Bool])?;
        let element = self.common_element(yes, &[no])?;
        self.each([no, condition, yes], |graph, inputs, shape| {
            graph.add(Op::Select, &inputs, element, shape)
        })
    }

    /// Quantized values of 8 or 16 bits, as signed ones.
    pub fn signed(&mut self, values: Id) -> Result<Id> {
        if self[values].element == I16 { Ok(values) } else { self.with_sign(values, I8) }
    }

    /// Converts 8-bit values between signed and unsigned, keeping their order.
    pub fn with_sign(&mut self, values: Id, element: DType) -> Result<Id> {
        if self.expect(values, &[I8, U8])? == element {
            return Ok(values);
        }
        // Two flips cancel, also with a change of layout between them.
        let laid_out = self.unshaped(values);
        let (source, view) = self.as_view(laid_out);
        if let flipped @ Node { op: Op::FlipSign, .. } = &self[self.unshaped(source)] {
            let original = self.view(flipped.inputs[0], view, self[laid_out].shape.clone())?;
            return self.reshape(original, self[values].shape.clone());
        }
        self.each([values], |graph, [values], shape| {
            graph.add(Op::FlipSign, &[values], element, shape)
        })
    }
}
