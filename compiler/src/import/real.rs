//! Sizes that pass through floats, such as `ceil(n / 2)`.
//!
//! Such a float is followed twice: as an exact fraction of formulas, and in `f32` for every value
//! that the size can have. The formula stands only if the two give the same integer for all of them.

use qmote_format::DType::{F32, I32, I64};
use qmote_kernels::functions::FunctionId;

use super::symbolic;
use crate::error::Result;
use crate::graph::{Binary, Dim, Graph, Id, Op, View, broadcast_strides};
use crate::{fold, limits};

/// No formula is a longer chain of nodes than this.
const DEEPEST: usize = 12;
/// A size with more values than this is measured in each run.
const MOST_VALUES: i128 = 1 << 20;
const LARGEST_DENOMINATOR: i128 = 1 << 16;

struct Real {
    /// The size that it is a function of, unless it is a constant.
    of: Option<Dim>,
    /// For each value of that, from the lowest on.
    values: Vec<f32>,
    fraction: Option<Fraction>,
}

struct Fraction {
    /// The formula, and the same in terms of an index of the values.
    numerators: [Dim; 2],
    denominator: i128,
}

impl Fraction {
    /// The simplest that rounds to `value`.
    fn of(value: f32) -> Option<Self> {
        let over = |denominator: i128| (f64::from(value) * denominator as f64).round();
        let denominator =
            (1..=LARGEST_DENOMINATOR).find(|&it| (over(it) / it as f64) as f32 == value)?;
        let numerator = Dim::from(over(denominator) as i128);
        (value.abs() < 1e9)
            .then(|| Self { numerators: [numerator.clone(), numerator], denominator })
    }

    fn whole(&self, round: impl Fn(&Dim, &Dim) -> Dim) -> Self {
        Self {
            numerators: self.numerators.each_ref().map(|it| round(it, &self.denominator.into())),
            denominator: 1,
        }
    }

    fn with(&self, operation: Binary, other: &Self) -> Option<Self> {
        let (left, right, divisor) =
            (self.denominator, other.denominator, other.numerators[0].known());
        let denominator = match operation {
            Binary::Div => left * i128::from(divisor.filter(|&it| it > 0)?),
            _ => left * right,
        };
        let numerators = [0, 1].map(|form| {
            let (a, b) = (&self.numerators[form] * right, &other.numerators[form] * left);
            match operation {
                Binary::Add => a + b,
                Binary::Sub => a - b,
                Binary::Mul => &self.numerators[form] * &other.numerators[form],
                Binary::Min => a.minimum(&b),
                Binary::Max => -&(-&a).minimum(&-&b),
                _ => a,
            }
        });
        let is_simple = numerators.iter().all(|it| it.complexity() <= limits::ATOMS);
        (is_simple && denominator < 1 << 40).then_some(Self { numerators, denominator })
    }
}

/// The formula of this element of `cast`, which turns floats into integers.
pub fn truncated(graph: &mut Graph, cast: Id, index: usize) -> Result<Option<Dim>> {
    let Some(Real { values, fraction: Some(fraction), .. }) = before(graph, cast, index)? else {
        return Ok(None);
    };
    let toward_zero = |a: &Dim, b: &Dim| {
        let negative = -&a.minimum(&0.into());
        (a + &negative).quotient(b) - negative.quotient(b)
    };
    let [formula, by_index] = fraction.whole(toward_zero).numerators;
    let agrees = values
        .iter()
        .enumerate()
        .all(|(at, &value)| value.abs() < 1e9 && by_index.at(at) == value as i128);
    Ok(agrees.then_some(formula))
}

/// If `cast` makes this element from a size by way of floats, its largest value.
pub fn largest(graph: &mut Graph, cast: Id, index: usize) -> Result<Option<usize>> {
    Ok(before(graph, cast, index)?.map(|real| real.values.into_iter().fold(0.0, f32::max) as usize))
}

fn before(graph: &mut Graph, cast: Id, index: usize) -> Result<Option<Real>> {
    match (&graph[cast].op, graph[cast].element) {
        (Op::Cast, I32 | I64) => real(graph, (graph[cast].inputs[0], index), DEEPEST),
        _ => Ok(None),
    }
}

fn real(graph: &mut Graph, element: (Id, usize), depth: usize) -> Result<Option<Real>> {
    let (id, index) = symbolic::origin(graph, element)?;
    let node = graph[id].clone();
    let (Some(depth), Some(shape), F32) = (depth.checked_sub(1), node.fixed_shape(), node.element)
    else {
        return Ok(None);
    };
    let input = |graph: &mut Graph, at: usize| {
        let strides = broadcast_strides(&graph[node.inputs[at]].shape, &node.shape);
        let position = symbolic::position(&View { offset: 0.into(), strides }, &shape, index);
        position.map_or(Ok(None), |position| real(graph, (node.inputs[at], position), depth))
    };
    let found = match node.op {
        _ if node.is_constant => {
            let value =
                fold::peek(graph, id)?.and_then(|it| it.values::<f32>()?.get(index).copied());
            value.map(|value| Real { of: None, values: vec![value], fraction: Fraction::of(value) })
        }
        Op::Cast => symbolic::elements(graph, node.inputs[0])?
            .and_then(|mut all| of_size(all.swap_remove(index))),
        Op::Unary(function) => input(graph, 0)?.and_then(|x| rounded(function.id, x)),
        Op::Binary(operation) => match input(graph, 0)? {
            Some(a) => input(graph, 1)?.and_then(|b| combined(operation, a, b)),
            None => None,
        },
        _ => None,
    };
    graph.allowance.spend(found.as_ref().map_or(0, |it| it.values.len() as u64))?;
    Ok(found)
}

fn of_size(size: Dim) -> Option<Real> {
    let [low, high] = size.bounds();
    (low.abs().max(high.abs()) < 1 << 40 && high - low < MOST_VALUES).then(|| {
        let by_index =
            if low < high { Dim::variable("", (high - low) as usize) + low } else { low.into() };
        let fraction = Some(Fraction { numerators: [size.clone(), by_index], denominator: 1 });
        Real {
            of: (low < high).then_some(size),
            values: (low..=high).map(|it| it as f32).collect(),
            fraction,
        }
    })
}

fn rounded(function: FunctionId, x: Real) -> Option<Real> {
    let (each, fraction): (fn(f32) -> f32, _) = match function {
        FunctionId::Floor => (f32::floor, x.fraction.map(|it| it.whole(Dim::quotient))),
        FunctionId::Ceil => {
            (f32::ceil, x.fraction.map(|it| it.whole(|a, b| (a + b - 1).quotient(b))))
        }
        FunctionId::Neg => (
            |x| -x,
            x.fraction.map(|it| Fraction { numerators: it.numerators.map(|it| -&it), ..it }),
        ),
        FunctionId::Round => (f32::round_ties_even, None),
        FunctionId::Sqrt => (f32::sqrt, None),
        _ => return None,
    };
    Some(Real { of: x.of, values: x.values.into_iter().map(each).collect(), fraction })
}

fn combined(operation: Binary, a: Real, b: Real) -> Option<Real> {
    let each: fn(f32, f32) -> f32 = match operation {
        _ if a.of.is_some() && b.of.is_some() && a.of != b.of => return None,
        Binary::Add => |a, b| a + b,
        Binary::Sub => |a, b| a - b,
        Binary::Mul => |a, b| a * b,
        Binary::Div => |a, b| a / b,
        Binary::Min => f32::min,
        Binary::Max => f32::max,
        Binary::Pow | Binary::Equal | Binary::Less | Binary::LessOrEqual => return None,
    };
    let pairs = a
        .values
        .iter()
        .cycle()
        .zip(b.values.iter().cycle())
        .take(a.values.len().max(b.values.len()));
    let (values, fraction) =
        (pairs.map(|(&a, &b)| each(a, b)).collect(), a.fraction.zip(b.fraction));
    Some(Real {
        of: a.of.or(b.of),
        values,
        fraction: fraction.and_then(|(a, b)| a.with(operation, &b)),
    })
}
