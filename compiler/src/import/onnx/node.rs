//! One node, as the importer of its operator sees it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use bytes::Bytes;
use qmote_format::DType;

use super::{Model, proto, tensor};
use crate::error::{Result, bail, ensure, error, list};
use crate::fold;
use crate::graph::{Dim, Graph, Id, Tensor, axis};
use crate::import::{depends_on_data, symbolic};

/// What messages call a node. Many have no name of their own.
pub fn label(node: &proto::Node) -> &str {
    let mut names = [&node.name].into_iter().chain(&node.outputs);
    names.find(|name| !name.is_empty()).unwrap_or(&node.op_type)
}

/// It notes which attributes and inputs are read, so that none can be ignored by accident.
pub struct Node<'a> {
    model: &'a Model,
    proto: &'a proto::Node,
    inputs: Vec<Option<Id>>,
    read_attributes: RefCell<HashSet<&'a str>>,
    read_inputs: Cell<usize>,
}

impl<'a> Node<'a> {
    pub fn new(model: &'a Model, proto: &'a proto::Node, inputs: Vec<Option<Id>>) -> Self {
        Self {
            model,
            proto,
            inputs,
            read_attributes: RefCell::default(),
            read_inputs: Cell::new(0),
        }
    }

    /// Calls `import` with a node that has these inputs. The attributes that it reads count as
    /// read.
    pub fn with_inputs<T>(&self, inputs: &[Id], import: impl FnOnce(&Self) -> T) -> T {
        let node = Self::new(self.model, self.proto, inputs.iter().copied().map(Some).collect());
        let result = import(&node);
        self.read_attributes.borrow_mut().extend(node.read_attributes.take());
        result
    }

    pub fn refuse_unread(&self) -> Result<()> {
        let read = self.read_attributes.borrow();
        let names = self.proto.attributes.iter().map(|attribute| attribute.name.as_str());
        let unread: Vec<&str> = names.filter(|name| !read.contains(name)).collect();
        ensure!(
            unread.is_empty(),
            Unsupported,
            "these attributes are not supported: {}",
            list(unread)
        );
        let extra =
            (self.read_inputs.get()..self.inputs.len()).find(|&index| self.inputs[index].is_some());
        extra.map_or(Ok(()), |index| {
            Err(error!(Unsupported, "its input '{}' is not supported", self.proto.inputs[index]))
        })
    }

    /// The version of the default operator set.
    pub fn opset(&self) -> i64 {
        self.model.opset
    }

    pub fn optional(&self, index: usize) -> Option<Id> {
        self.read_inputs.set(self.read_inputs.get().max(index + 1));
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<Id> {
        self.optional(index).ok_or_else(|| error!("its input {index} is missing"))
    }

    /// An input that must be known at pack time, if it is there.
    pub fn constant(&self, graph: &mut Graph, index: usize) -> Result<Option<Tensor>> {
        let Some(id) = self.optional(index) else { return Ok(None) };
        fold::value(graph, id)?.map(Some).ok_or_else(|| self.depends_on_data(index))
    }

    /// All inputs, of which there must be one at least.
    pub fn inputs(&self) -> Result<Vec<Id>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// Whether the file gives this input as 4-bit integers.
    pub fn has_nibbles(&self, index: usize) -> bool {
        self.proto.inputs.get(index).is_some_and(|name| self.model.nibbles.contains(name))
    }

    pub fn has_output(&self, index: usize) -> bool {
        self.proto.outputs.get(index).is_some_and(|name| !name.is_empty())
    }

    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    pub fn output_count(&self) -> usize {
        self.proto.outputs.len()
    }

    /// An input of integers that are sizes, if it is there.
    pub fn dims(&self, graph: &mut Graph, index: usize) -> Result<Option<Vec<Dim>>> {
        let Some(id) = self.optional(index) else { return Ok(None) };
        if !graph[id].is_constant {
            return symbolic::measured(graph, id)?
                .map(Some)
                .ok_or_else(|| self.depends_on_data(index));
        }
        Ok(self.integers(graph, index)?.map(|values| values.into_iter().map(Dim::from).collect()))
    }

    /// An input of integers that must be known at pack time, if it is there.
    pub fn integers(&self, graph: &mut Graph, index: usize) -> Result<Option<Vec<i64>>> {
        let integers = |tensor: Tensor| {
            tensor.integers().ok_or_else(|| error!("its input {index} must hold integers"))
        };
        self.constant(graph, index)?.map(integers).transpose()
    }

    /// Integers that are an attribute in old operator sets, and an input in new ones.
    pub fn list(&self, graph: &mut Graph, name: &str, index: usize) -> Result<Option<Vec<Dim>>> {
        match self.ints(name)? {
            Some(values) => Ok(Some(values.iter().map(|&value| value.into()).collect())),
            None => self.dims(graph, index),
        }
    }

    /// The attribute `axes` or else input `index`, counted from the front of `rank` axes.
    pub fn axes(
        &self,
        graph: &mut Graph,
        index: usize,
        rank: impl Fn(usize) -> usize,
    ) -> Result<Option<Vec<usize>>> {
        let given = match self.ints("axes")? {
            Some(axes) => Some(axes.into()),
            None => self.integers(graph, index)?,
        };
        let Some(given) = given else { return Ok(None) };
        let mut axes = Vec::new();
        for &number in &given {
            let axis = axis(number, rank(given.len()))?;
            ensure!(!axes.contains(&axis), "it names axis {axis} twice");
            axes.push(axis);
        }
        Ok(Some(axes))
    }

    pub fn depends_on_data(&self, index: usize) -> crate::Error {
        depends_on_data(&self.proto.inputs[index])
    }

    /// `kind` is the number of an `AttributeProto.AttributeType`, which early files leave 0.
    fn attribute(&self, name: &str, kind: i32, what: &str) -> Result<Option<&'a proto::Attribute>> {
        let Some(attribute) = self.proto.attributes.iter().find(|attribute| attribute.name == name)
        else {
            return Ok(None);
        };
        ensure!([0, kind].contains(&attribute.kind), "its attribute {name} must be {what}");
        self.read_attributes.borrow_mut().insert(&attribute.name);
        Ok(Some(attribute))
    }

    pub fn float(&self, name: &str) -> Result<Option<f32>> {
        Ok(self.attribute(name, 1, "a float")?.map(|attribute| attribute.float))
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.attribute(name, 2, "an integer")?.map(|attribute| attribute.int))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    pub fn element(&self, name: &str) -> Result<Option<DType>> {
        self.int(name)?.filter(|&data_type| data_type != 0).map(tensor::element_type).transpose()
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let attribute = self.attribute(name, 3, "a string")?;
        Ok(attribute.map(|attribute| String::from_utf8_lossy(&attribute.string).into()))
    }

    /// One of `choices`, of which the first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.text(name)? else { return Ok(choices[0].1) };
        match choices.iter().find(|(text, _)| given == *text) {
            Some(&(_, value)) => Ok(value),
            None => bail!(Unsupported, "{name}={given} is not supported"),
        }
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Tensor>> {
        let tensor =
            self.attribute(name, 4, "a tensor")?.and_then(|attribute| attribute.tensor.as_ref());
        tensor.map(|tensor| tensor::read(tensor, &self.model.files)).transpose()
    }

    pub fn floats(&self, name: &str) -> Result<Option<&'a [f32]>> {
        Ok(self.attribute(name, 6, "a list of floats")?.map(|attribute| &attribute.floats[..]))
    }

    pub fn ints(&self, name: &str) -> Result<Option<&'a [i64]>> {
        Ok(self.attribute(name, 7, "a list of integers")?.map(|attribute| &attribute.ints[..]))
    }

    pub fn strings(&self, name: &str) -> Result<Option<&'a [Bytes]>> {
        Ok(self.attribute(name, 8, "a list of strings")?.map(|attribute| &attribute.strings[..]))
    }

    pub fn graph(&self, name: &str) -> Result<&'a proto::Graph> {
        let graph =
            self.attribute(name, 5, "a graph")?.and_then(|attribute| attribute.graph.as_ref());
        required(graph, name)
    }

    /// Refuses any value of an integer attribute but `supported`.
    pub fn only(&self, name: &str, supported: i64) -> Result<()> {
        let value = self.int(name)?.unwrap_or(supported);
        ensure!(
            value == supported,
            Unsupported,
            "{name}={value} is not supported, only {name}={supported}"
        );
        Ok(())
    }

    /// The `axis` attribute, counted from the front of `rank` axes.
    pub fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        axis(self.int("axis")?.unwrap_or(default), rank)
    }
}

/// An attribute or an input that the operator cannot do without.
pub fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| error!("its `{name}` is missing"))
}
