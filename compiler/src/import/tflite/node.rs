//! One operator of a subgraph, as its importer sees it.

use qmote_format::DType::I8;

use super::flexible::Map;
use super::options::{OperatorOptions, OptionsOf};
use super::schema::{Operator, Subgraph, Tensor};
use crate::error::{Result, bail, ensure, error};
use crate::fold;
use crate::graph::quantized::QTensor;
use crate::graph::{Bounds, Dim, Goal, Graph, Id, Kind, Rounding};
use crate::import::{depends_on_data, symbolic};

/// The tensors of a subgraph, as far as it has been imported.
pub struct Scope<'a> {
    tensors: &'a [Tensor],
    pub values: Vec<Option<Id>>,
    pub makers: Vec<Option<&'a Operator<'a>>>,
}

impl<'a> Scope<'a> {
    pub fn new(subgraph: &'a Subgraph<'a>) -> Self {
        let count = subgraph.tensors.len();
        Self { tensors: &subgraph.tensors, values: vec![None; count], makers: vec![None; count] }
    }

    pub fn node(&'a self, operator: &'a Operator<'a>) -> Node<'a> {
        Node { scope: self, operator }
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    scope: &'a Scope<'a>,
    pub operator: &'a Operator<'a>,
}

impl<'a> Node<'a> {
    /// Its options, which must be of this kind.
    pub fn options(&self, kind: OptionsOf) -> Result<OperatorOptions<'a>> {
        let is_right = self.operator.options.is_none_or(|(given, _)| given == kind as u8);
        ensure!(is_right, "it has the options of another operator");
        Ok(OperatorOptions(self.operator.options.map(|(_, table)| table)))
    }

    /// Those of a custom operator.
    pub fn custom_options(&self) -> Map<'a> {
        Map(self.operator.custom_options)
    }

    fn index(&self, input: usize) -> Option<usize> {
        self.operator.inputs.get(input).copied().flatten()
    }

    /// What the file says of an input.
    pub fn tensor(&self, input: usize) -> Result<&'a Tensor> {
        let index = self.index(input).ok_or_else(|| error!("its input {input} is missing"))?;
        Ok(&self.scope.tensors[index])
    }

    /// What the file says of the first output.
    pub fn result(&self) -> Result<&'a Tensor> {
        let index = self.operator.outputs.first().ok_or_else(|| error!("it has no output"))?;
        Ok(&self.scope.tensors[*index])
    }

    /// What the file says of any output.
    pub fn output(&self, output: usize) -> Option<&'a Tensor> {
        self.operator.outputs.get(output).map(|&index| &self.scope.tensors[index])
    }

    pub fn input(&self, input: usize) -> Result<Id> {
        let name = &self.tensor(input)?.name;
        let value = self.index(input).and_then(|index| self.scope.values[index]);
        value.ok_or_else(|| error!("nothing makes its input '{name}'"))
    }

    pub fn optional(&self, input: usize) -> Result<Option<Id>> {
        self.index(input).map(|_| self.input(input)).transpose()
    }

    /// All inputs, of which there must be one at least.
    pub fn inputs(&self) -> Result<Vec<Id>> {
        (0..self.operator.inputs.len().max(1)).map(|input| self.input(input)).collect()
    }

    /// The operator that makes an input, if it has this name.
    pub fn maker(&self, input: usize, name: &str) -> Option<Self> {
        let maker = self.scope.makers[self.index(input)?].filter(|maker| maker.name == name)?;
        Some(self.scope.node(maker))
    }

    pub fn depends_on_data(&self, input: usize) -> crate::Error {
        depends_on_data(self.tensor(input).map_or("", |tensor| &tensor.name))
    }

    /// An input of integers that are sizes.
    pub fn dims(&self, graph: &mut Graph, input: usize) -> Result<Vec<Dim>> {
        symbolic::measured(graph, self.input(input)?)?.ok_or_else(|| self.depends_on_data(input))
    }

    /// [`dims`](Self::dims) of an input that is one number.
    pub fn dim(&self, graph: &mut Graph, input: usize) -> Result<Dim> {
        match &self.dims(graph, input)?[..] {
            [only] => Ok(only.clone()),
            _ => bail!("its input {input} must be one number"),
        }
    }

    /// An input of an operator that cannot work on quantized values.
    pub fn plain(&self, input: usize) -> Result<Id> {
        ensure!(!self.tensor(input)?.is_quantized(), "it is not supported on quantized values");
        self.input(input)
    }

    /// An input of integers that must be known at pack time.
    pub fn integers(&self, graph: &mut Graph, input: usize) -> Result<Vec<i64>> {
        let tensor = fold::value(graph, self.input(input)?)?;
        let tensor = tensor.ok_or_else(|| self.depends_on_data(input))?;
        tensor.integers().ok_or_else(|| error!("its input {input} must hold integers"))
    }

    /// An input that names one of `rank` axes.
    pub fn axis(&self, graph: &mut Graph, input: usize, rank: usize) -> Result<usize> {
        match self.integers(graph, input)?[..] {
            [number] => crate::graph::axis(number, rank),
            ref numbers => bail!("it needs one axis, not {numbers:?}"),
        }
    }

    /// Whether the operator works on quantized values.
    pub fn is_quantized(&self) -> Result<bool> {
        Ok(self.tensor(0)?.is_quantized())
    }

    /// An input with its quantization, as signed values.
    pub fn quantized(&self, graph: &mut Graph, input: usize) -> Result<QTensor> {
        let by = self.tensor(input)?.quantization()?;
        Ok(QTensor::new(graph.signed(self.input(input)?)?, by))
    }

    /// What a quantized output must hold.
    pub fn goal(&self, bounds: Bounds) -> Result<Goal> {
        Ok(Goal { by: self.result()?.quantization()?, bounds, rounding: Rounding::Micro })
    }

    /// `y` as the one output. Quantized values get the sign of that.
    pub fn give(&self, graph: &mut Graph, y: Id) -> Result<Vec<Id>> {
        match graph[y].element == I8 {
            true => Ok(vec![graph.with_sign(y, self.result()?.element().unwrap_or(I8))?]),
            false => Ok(vec![y]),
        }
    }

    /// The operator as this one on each element of its `N` quantized inputs.
    pub fn static_each<const N: usize>(
        &self,
        graph: &mut Graph,
        kind: Kind,
        bounds: Bounds,
    ) -> Result<Vec<Id>> {
        let mut inputs = [self.quantized(graph, 0)?; N];
        for (at, input) in inputs.iter_mut().enumerate().skip(1) {
            *input = self.quantized(graph, at)?;
        }
        graph.common_element(inputs[0].id, &inputs.map(|it| it.id))?;
        graph.static_each(kind, inputs, self.goal(bounds)?).and_then(|y| self.give(graph, y))
    }

    /// The operator as this one on the windows, axes or rows of its quantized input.
    pub fn static_along(&self, graph: &mut Graph, kind: Kind, bounds: Bounds) -> Result<Vec<Id>> {
        let x = self.quantized(graph, 0)?;
        graph.static_along(kind, x, self.goal(bounds)?).and_then(|y| self.give(graph, y))
    }
}
