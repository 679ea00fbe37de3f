//! Builders that both importers use for what the runtime has no operator for. Unlike those of the
//! graph, they may look at the values of constants.

use qmote_format::DType::{self, *};
use qmote_kernels::functions::FunctionId;

use crate::error::{Result, ensure};
use crate::fold;
use crate::graph::{Binary, Border, Dim, Function, Graph, Id, Op, volume};
use crate::import::symbolic;

impl Graph {
    /// `x * factor`, with no node if that is `x`.
    pub fn scaled(&mut self, x: Id, factor: f32) -> Result<Id> {
        if factor == 1.0 { Ok(x) } else { self.with_float(Binary::Mul, x, factor) }
    }

    pub fn not(&mut self, x: Id) -> Result<Id> {
        self.expect(x, &[Bool])?;
        self.with_number(Binary::Equal, x, 0)
    }

    /// Of booleans, `Min` is "and", `Max` is "or", and `Sub` is "exclusive or".
    pub fn logical(&mut self, operation: Binary, a: Id, b: Id) -> Result<Id> {
        self.expect(a, &[Bool])?;
        self.binary(operation, a, b)
    }

    /// `x`, as many times over along each axis as `repeats` says.
    pub fn tile_all(&mut self, x: Id, repeats: &[Dim]) -> Result<Id> {
        ensure!(repeats.len() == self.rank(x), "it needs a number of repeats for each axis");
        repeats.iter().enumerate().rev().try_fold(x, |x, (axis, times)| self.tile(x, axis, times))
    }

    /// The length of a range of integers whose end is `distance` past its start.
    pub fn range_length(&self, distance: Dim, step: i64) -> Result<Dim> {
        ensure!(step != 0, "its step is 0");
        let distance = self.most(&(distance * step.signum()), &0.into());
        Ok(distance.quotient_up(step.unsigned_abs().try_into().unwrap_or(usize::MAX)))
    }

    /// The value of `id`, if it is a constant number that adds no axes to `x`.
    pub fn as_number(&mut self, id: Id, x: Id) -> Result<Option<f32>> {
        if !volume(&self[id].shape).is(1) || self.rank(id) > self.rank(x) {
            return Ok(None);
        }
        let id = self.cast(id, F32)?;
        Ok(fold::values(self, id)?.and_then(|mut values| values.pop()))
    }

    /// [`unary`](Self::unary), which here also takes the sign, size and negative of integers.
    pub fn unary_of_numbers(&mut self, function: impl Into<Function>, x: Id) -> Result<Id> {
        let (function, element) = (function.into(), self[x].element);
        match function.id {
            _ if self[x].is_float() => self.unary(function, x),
            FunctionId::Neg => self.with_number(Binary::Mul, x, -1),
            FunctionId::Abs => {
                let sign = self.unary_of_numbers(FunctionId::Sign, x)?;
                self.binary(Binary::Mul, x, sign)
            }
            FunctionId::Sign => {
                // No integer changes its sign on the way to f32.
                let floats = self.cast(x, F32)?;
                let sign = self.unary(function, floats)?;
                self.cast(sign, element)
            }
            _ => self.unary(function, x),
        }
    }

    /// `x` where it is positive, and else its product with `slope`.
    pub fn prelu(&mut self, x: Id, slope: Id) -> Result<Id> {
        if let Some(alpha) = self.as_number(slope, x)? {
            return self.unary(Function { id: FunctionId::LeakyRelu, parameters: [alpha, 0.0] }, x);
        }
        self.each([x, slope], |graph, inputs, shape| graph.add(Op::PRelu, &inputs, F32, shape))
    }

    /// The result has the type of `base`.
    pub fn pow(&mut self, base: Id, exponent: Id) -> Result<Id> {
        let element = self[base].element;
        let x = self.cast(base, if self[base].is_float() { F32 } else { I64 })?;
        let power = match (self.as_number(exponent, x)?, self[x].element) {
            (Some(0.5), F32) => self.unary(FunctionId::Sqrt, x)?,
            (Some(count @ (1.0 | 2.0 | 3.0)), _) => {
                (1..count as usize).try_fold(x, |power, _| self.binary(Binary::Mul, power, x))?
            }
            (Some(y), F32) if y.abs() < 3.0 && y.fract() != 0.0 => {
                self.unary(Function { id: FunctionId::Power, parameters: [y, 0.0] }, x)?
            }
            (_, I64) if self[exponent].is_float() => {
                let inputs = [x, self.cast(exponent, F32)?];
                self.each(inputs, |graph, inputs, shape| {
                    graph.add(Op::PowI64, &inputs, I64, shape)
                })?
            }
            (_, computed) => {
                let exponent = self.cast(exponent, computed)?;
                self.binary(Binary::Pow, x, exponent)?
            }
        };
        self.cast(power, element)
    }

    /// [`cast`](Self::cast), but a float beyond the range of an integer type gives the nearest end.
    pub fn saturating_cast(&mut self, x: Id, to: DType) -> Result<Id> {
        let [low, high]: [i64; 2] = match to {
            I8 => [i8::MIN.into(), i8::MAX.into()],
            U8 => [0, u8::MAX.into()],
            I16 => [i16::MIN.into(), i16::MAX.into()],
            I32 => [i32::MIN.into(), i32::MAX.into()],
            F32 | F16 | I64 | Bool => return self.cast(x, to),
        };
        if !self[x].is_float() {
            return self.cast(x, to);
        }
        let wide = self.cast(x, I64)?;
        let raised = self.with_number(Binary::Max, wide, low)?;
        let within = self.with_number(Binary::Min, raised, high)?;
        self.cast(within, to)
    }

    /// `a / b`, rounded down.
    pub fn floor_quotient(&mut self, a: Id, b: Id) -> Result<Id> {
        if self[a].is_float() {
            return self.in_f32([a, b], |graph, inputs| {
                graph.each(inputs, |graph, inputs, shape| {
                    graph.add(Op::FloorDiv, &inputs, F32, shape)
                })
            });
        }
        let element = self.common_element(a, &[b])?;
        let (a, b) = (self.cast(a, I64)?, self.cast(b, I64)?);
        let rest = self.remainder(a, b, true)?;
        let whole = self.binary(Binary::Sub, a, rest)?;
        let quotient = self.binary(Binary::Div, whole, b)?;
        self.cast(quotient, element)
    }

    /// Whether each class of `depth` is that of `indices`, along a new axis.
    pub fn one_hot(&mut self, indices: Id, depth: Dim, axis: i64) -> Result<Id> {
        let rank = self.rank(indices) + 1;
        let (axis, classes) =
            (crate::graph::axis(axis, rank)?, self.count_up(depth, self[indices].element)?);
        let classes = (1..rank - axis).try_fold(classes, |x, at| self.unsqueeze(x, at))?;
        let indices = self.unsqueeze(indices, axis)?;
        // Floats hold any class exactly, and have the fastest comparison.
        let fits = self[classes].bytes() < 1 << 24;
        let [indices, classes] =
            [indices, classes].map(|it| self.cast(it, if fits { F32 } else { I64 }));
        self.binary(Binary::Equal, indices?, classes?)
    }

    /// `table` with the updates at the entries that the rows of `tuples` name.
    pub fn scatter_tuples(
        &mut self,
        [table, tuples, updates]: [Id; 3],
        merge: Option<Binary>,
    ) -> Result<Id> {
        let (indices, shape) = self.split_tuples(table, tuples, 0)?;
        let at = match indices[..] {
            [only] => only,
            _ => self.flat_index(&self[table].shape.clone()[..indices.len()], &indices, &shape)?,
        };
        self.scatter([table, at, updates], indices.len(), merge)
    }

    /// The indices of the elements that are not 0, with the axes of `x` along `axis`, 0 or 1.
    pub fn nonzero(&mut self, x: Id, axis: usize) -> Result<Id> {
        let (flat, x) = (self.flat_nonzero(x)?, self.with_rank(x, 1)?);
        let along = self.unravel(flat, &self[x].shape.clone())?;
        self.stack(&along, axis)
    }

    /// `rest`, moved by the divisor where their signs differ.
    fn floored(&mut self, rest: Id, divisor: Id) -> Result<Id> {
        let [left, right] = [rest, divisor]
            .map(|it| self.cast(it, F32).and_then(|it| self.unary(FunctionId::Sign, it)));
        let product = self.binary(Binary::Mul, left?, right?)?;
        let signs_differ = self.with_float(Binary::Less, product, 0.0)?;
        let moved = self.binary(Binary::Add, rest, divisor)?;
        self.select(signs_differ, moved, rest)
    }

    /// If it is floored it has the sign of the divisor, and else that of the dividend.
    pub fn remainder(&mut self, a: Id, b: Id, is_floored: bool) -> Result<Id> {
        if self.expect(a, &[F32, F16, I8, U8, I16, I32, I64]).map(|_| self[a].is_float())? {
            return self.in_f32([a, b], |graph, inputs| {
                let rest = graph.each(inputs, |graph, inputs, shape| {
                    graph.add(Op::Remainder, &inputs, F32, shape)
                })?;
                if is_floored { graph.floored(rest, inputs[1]) } else { Ok(rest) }
            });
        }
        let element = self.common_element(a, &[b])?;
        let (a, b) = (self.cast(a, I64)?, self.cast(b, I64)?);
        // That of a size must stay a formula simple enough to be a size itself.
        let sizes = [symbolic::elements(self, a)?, symbolic::elements(self, b)?];
        let sizes = sizes.map(Option::unwrap_or_default);
        if let [[size], [divisor]] = sizes.each_ref().map(Vec::as_slice)
            && is_floored
            && self.never_exceeds(&0.into(), divisor)
        {
            let shape = vec![1.into(); self.rank(a).max(self.rank(b))];
            let rest = self.sizes(vec![size - size.quotient(divisor) * divisor], shape)?;
            return self.cast(rest, element);
        }
        let quotient = self.binary(Binary::Div, a, b)?;
        let whole = self.binary(Binary::Mul, quotient, b)?;
        let rest = self.binary(Binary::Sub, a, whole)?;
        let rest = if is_floored { self.floored(rest, b)? } else { rest };
        self.cast(rest, element)
    }

    /// Adds the tensor to itself, moved along the axis by 1, 2, 4 and so on.
    pub fn running_sum(
        &mut self,
        x: Id,
        axis: usize,
        [is_exclusive, is_reversed]: [bool; 2],
    ) -> Result<Id> {
        let element = self[x].element;
        let mut accumulators = self.cast(x, if element == F16 { F32 } else { element })?;
        let (length, zero) =
            (self[x].shape[axis].clone(), self.number(0, self[accumulators].element)?);
        let moved = |graph: &mut Self, x: Id, distance: usize| {
            let mut amounts = [Dim::from(distance), 0.into()];
            amounts.rotate_left(is_reversed.into());
            let start = amounts[1].clone();
            let padded = graph.pad(x, axis, amounts, Border::Constant(zero))?;
            graph.slice(padded, axis, start, &length)
        };
        if is_exclusive {
            accumulators = moved(self, accumulators, 1)?;
        }
        for distance in (0..).map(|power| 1 << power).take_while(|&it| it < length.largest()) {
            let earlier = moved(self, accumulators, distance)?;
            accumulators = self.binary(Binary::Add, accumulators, earlier)?;
        }
        self.cast(accumulators, element)
    }

    pub fn log_softmax(&mut self, x: Id, axis: usize) -> Result<Id> {
        self.in_f32([x], |graph, [x]| {
            let top = graph.reduce(Binary::Max, x, &[axis])?;
            let shifted = graph.binary(Binary::Sub, x, top)?;
            let exponentials = graph.unary(FunctionId::Exp, shifted)?;
            let sum = graph.reduce(Binary::Add, exponentials, &[axis])?;
            let logarithm = graph.unary(FunctionId::Log, sum)?;
            graph.binary(Binary::Sub, shifted, logarithm)
        })
    }
}
