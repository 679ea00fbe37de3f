//! Applies the options to a model's inputs and outputs, whatever its file format.

use std::collections::{BTreeSet, HashMap, HashSet};

use qmote::f16;
use qmote_format::DType;

use crate::error::{Error, Result, Within, bail, ensure, error, list};
use crate::graph::{DataBounds, Dim, Graph, Id, Op, State, Tensor};
use crate::{Extent, Options};

/// An input as the model declares it.
#[derive(Clone)]
pub struct Declared<'a> {
    pub name: &'a str,
    pub element: DType,
    /// `None` if not even the rank is given.
    pub shape: Option<Vec<DeclaredDim<'a>>>,
}

impl<'a> Declared<'a> {
    pub fn dims(&self) -> &[DeclaredDim<'a>] {
        self.shape.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub enum DeclaredDim<'a> {
    Fixed(usize),
    Named(&'a str),
    Unnamed,
}

impl Options {
    /// Whether callers of the packed model supply this input.
    pub(crate) fn keeps_input(&self, name: &str) -> bool {
        last(&self.constants, name).is_none() && !self.states.iter().any(|(_, input)| input == name)
    }

    /// Whether the graph gets this input in any form. Choosing outputs drops the inputs that they
    /// do not need.
    pub(crate) fn uses_input(&self, name: &str, is_needed: bool) -> bool {
        self.outputs.is_empty() || is_needed || !self.keeps_input(name)
    }

    /// The values that the packed model must compute, given the source model's outputs.
    pub(crate) fn wanted<'a>(&'a self, outputs: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let mut wanted = self.kept_outputs(outputs);
        wanted.extend(self.states.iter().map(|(output, _)| output.as_str()));
        wanted
    }

    /// Whether a shape is given for this input, or a sample of it.
    pub(crate) fn shapes_input(&self, name: &str) -> bool {
        last(&self.shapes, name).is_some() || last(&self.sample_shapes, name).is_some()
    }

    /// The same options, with each name of an input and of an output replaced by what these give.
    pub(crate) fn renamed(
        &self,
        input: impl Fn(&str) -> String,
        output: impl Fn(&str) -> String,
    ) -> Self {
        let mut options = self.clone();
        let inputs = (options.shapes.iter_mut().map(|(name, _)| name))
            .chain(options.constants.iter_mut().map(|(name, _)| name));
        inputs.for_each(|name| *name = input(name));
        options.outputs.iter_mut().for_each(|name| *name = output(name));
        options.states.iter_mut().for_each(|pair| *pair = (output(&pair.0), input(&pair.1)));
        options
    }

    /// The same options, with each size that they set for an input as a bound; `None` if they set
    /// none.
    pub(crate) fn with_sizes_varying(&self) -> Option<Self> {
        let sets_none =
            self.dims.is_empty() && self.shapes.is_empty() && self.sample_shapes.is_empty();
        (!sets_none).then(|| Self { sizes_vary: true, ..self.clone() })
    }

    fn kept_outputs<'a>(&'a self, outputs: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        match self.outputs.is_empty() {
            true => outputs.filter(|name| last(&self.states, name).is_none()).collect(),
            false => self.outputs.iter().map(String::as_str).collect(),
        }
    }
}

/// The last setting for `name`.
fn last<'a, T>(settings: &'a [(String, T)], name: &str) -> Option<&'a T> {
    settings.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value)
}

/// Refuses inputs that share a name, and an option that names an input or a dimension which the
/// model does not have. `inner` are the dimensions that it names in other values. Gives the bounds
/// that are meant for sizes which depend on data.
pub fn check_names(
    inputs: &[Declared],
    inner: &HashSet<&str>,
    options: &Options,
) -> Result<HashMap<String, usize>> {
    let mut names = HashSet::new();
    for Declared { name, .. } in inputs {
        ensure!(names.insert(*name), InvalidModel, "two inputs have the name '{name}'");
    }
    let named = options.shapes.iter().map(|(name, _)| name);
    let named = named.chain(options.constants.iter().map(|(name, _)| name));
    for name in named.chain(options.states.iter().map(|(_, name)| name)) {
        ensure!(
            names.contains(name.as_str()),
            InvalidOptions,
            "there is no input '{name}'; the inputs are {}",
            list(inputs.iter().map(|input| format!("'{}'", input.name)))
        );
    }
    let dims = inputs.iter().flat_map(|input| input.shape.iter().flatten());
    let dims: BTreeSet<&str> = dims
        .filter_map(|dim| if let DeclaredDim::Named(name) = dim { Some(*name) } else { None })
        .collect();
    let mut bounds = HashMap::new();
    for (name, Extent::Fixed(bound) | Extent::UpTo(bound)) in &options.dims {
        if !dims.contains(name.as_str())
            && (inner.contains(name.as_str()) || DataBounds::is_own_name(name))
        {
            bounds.insert(name.clone(), *bound);
            continue;
        }
        ensure!(
            !dims.is_empty(),
            InvalidOptions,
            "there is no dimension '{name}'; no input has a named dimension"
        );
        ensure!(
            dims.contains(name.as_str()),
            InvalidOptions,
            "there is no dimension '{name}'; the inputs have {}",
            list(&dims)
        );
    }
    Ok(bounds)
}

/// Adds a node for each input: a constant, or a tensor whose dimensions are fixed or bounded.
pub fn add_inputs(graph: &mut Graph, inputs: &[Declared], options: &Options) -> Result<Vec<Id>> {
    let named = named_extents(inputs, options)?;
    let mut flags = Vec::new();
    let shapes: Vec<_> = inputs
        .iter()
        .map(|input| shape(input, options, &named, &mut flags))
        .collect::<Result<_>>()?;
    ensure!(
        flags.is_empty(),
        InvalidOptions,
        "the size of an input is open; add {}, or write N in place of ..MAX for a fixed size",
        flags.join(" ")
    );

    let add = |(input, shape): (&Declared, Vec<Dim>)| {
        graph.label = input.name.into();
        let id = match last(&options.constants, input.name) {
            Some(value) => constant(graph, input.element, value, shape),
            None => graph.add(Op::Input, &[], input.element, shape),
        };
        let id = id.within(format_args!("input '{}'", input.name))?;
        graph.inputs.extend(options.keeps_input(input.name).then_some(id));
        Ok(id)
    };
    inputs.iter().zip(shapes).map(add).collect()
}

/// What each named dimension is set to: by name, or else by position in some input.
fn named_extents<'a>(
    inputs: &[Declared<'a>],
    options: &'a Options,
) -> Result<HashMap<&'a str, Extent>> {
    let mut named: HashMap<&str, Extent> =
        options.dims.iter().map(|(name, extent)| (name.as_str(), *extent)).collect();
    for input in inputs {
        let extents = last(&options.shapes, input.name).into_iter().flatten();
        for (dim, &extent) in input.shape.iter().flatten().zip(extents) {
            if let DeclaredDim::Named(name) = *dim {
                let set = *named.entry(name).or_insert(extent);
                ensure!(
                    set == extent,
                    InvalidOptions,
                    "dimension '{name}' is given as both {set} and {extent}"
                );
            }
        }
    }
    for input in inputs {
        let sizes = last(&options.sample_shapes, input.name).into_iter().flatten();
        for (dim, &size) in input.shape.iter().flatten().zip(sizes) {
            if let DeclaredDim::Named(name) = *dim {
                named.entry(name).or_insert(Extent::Fixed(size));
            }
        }
    }
    Ok(named)
}

/// The shape of an input. If it is left open, the flags that would settle it go to `flags`.
fn shape(
    input: &Declared,
    options: &Options,
    named: &HashMap<&str, Extent>,
    flags: &mut Vec<String>,
) -> Result<Vec<Dim>> {
    let name = input.name;
    let (given, sample) = (last(&options.shapes, name), last(&options.sample_shapes, name));
    let is_constant = last(&options.constants, name).is_some();
    let may_vary = options.sizes_vary && options.keeps_input(name);
    let given_rank = given.map(Vec::len).or(sample.map(Vec::len));
    let rank = given_rank.or(is_constant.then_some(0));
    let Some(declared) = input.shape.clone().or_else(|| Some(vec![DeclaredDim::Unnamed; rank?]))
    else {
        flags.push(format!("--shape {name}=..MAX,..MAX (a size for each axis)"));
        return Ok(Vec::new());
    };
    if let Some(rank) = given_rank.filter(|&rank| rank != declared.len()) {
        bail!(InvalidOptions, "input '{name}' needs {} dimensions, not {rank}", declared.len());
    }

    let mut dims = Vec::new();
    for (axis, &dim) in declared.iter().enumerate() {
        let given = given.and_then(|given| given.get(axis)).copied();
        let (extent, label) = match dim {
            DeclaredDim::Fixed(size) => {
                if let Some(other) = given.filter(|&given| given != Extent::Fixed(size)) {
                    bail!(
                        InvalidOptions,
                        "input '{name}' has size {size} on axis {axis}, which cannot become {other}"
                    );
                }
                (Some(Extent::Fixed(size)), String::new())
            }
            DeclaredDim::Named(label) => (named.get(label).copied(), label.into()),
            DeclaredDim::Unnamed => {
                let sample = sample.and_then(|sample| sample.get(axis)).copied().map(Extent::Fixed);
                (given.or(sample), format!("{name}[{axis}]"))
            }
        };
        dims.push(match extent.or(is_constant.then_some(Extent::Fixed(1))) {
            Some(Extent::Fixed(size)) if may_vary && !matches!(dim, DeclaredDim::Fixed(_)) => {
                // A bound of 1 would let formulas take the size for 1 or nothing.
                Dim::variable(&label, size.max(2))
            }
            Some(Extent::Fixed(size)) => size.into(),
            Some(Extent::UpTo(bound)) => Dim::variable(&label, bound),
            None => {
                let flag = flag_for(name, &declared, dim);
                flags.extend((!flags.contains(&flag)).then_some(flag));
                Dim::default()
            }
        });
    }
    Ok(dims)
}

fn flag_for(input: &str, shape: &[DeclaredDim], open: DeclaredDim) -> String {
    let text = |dim: &DeclaredDim| {
        if let DeclaredDim::Fixed(size) = dim { size.to_string() } else { "..MAX".into() }
    };
    match open {
        DeclaredDim::Named(name) => format!("--dim {name}=..MAX"),
        _ => format!("--shape {input}={}", shape.iter().map(text).collect::<Vec<_>>().join(",")),
    }
}

fn constant(graph: &mut Graph, element: DType, text: &str, shape: Vec<Dim>) -> Result<Id> {
    fn parse<T: qmote::Element + std::str::FromStr>(text: &str) -> Option<Tensor> {
        text.trim().parse::<T>().ok().map(Tensor::scalar)
    }
    ensure!(
        shape.iter().all(|dim| dim.is(1)),
        InvalidOptions,
        "only one element can be a constant, and it has shape {shape:?}"
    );
    let tensor = match element {
        DType::F32 => parse::<f32>(text),
        DType::F16 => parse::<f16>(text),
        DType::I8 => parse::<i8>(text),
        DType::U8 => parse::<u8>(text),
        DType::I16 => parse::<i16>(text),
        DType::I32 => parse::<i32>(text),
        DType::I64 => parse::<i64>(text),
        DType::Bool => match text.trim().to_lowercase().as_str() {
            "0" | "false" => Some(Tensor::scalar(false)),
            "1" | "true" => Some(Tensor::scalar(true)),
            _ => None,
        },
    };
    let tensor = tensor
        .ok_or_else(|| error!(InvalidOptions, "'{text}' is not a value of type {element}"))?;
    graph.constant(Tensor { shape: vec![1; shape.len()], ..tensor })
}

pub fn no_such_value<'a>(name: &str, outputs: impl Iterator<Item = &'a str>) -> Error {
    error!(InvalidOptions, "there is no value '{name}'; the outputs are {}", list(outputs))
}

/// Sets the outputs and the states, from the values of the source model by name.
pub fn set_results<'a>(
    graph: &mut Graph,
    outputs: impl Iterator<Item = &'a str>,
    options: &'a Options,
    values: &HashMap<&str, Id>,
) -> Result<()> {
    let value = |name: &str| {
        values
            .get(name)
            .copied()
            .ok_or_else(|| error!(InvalidOptions, "there is no value '{name}'"))
    };
    for name in options.kept_outputs(outputs) {
        graph.outputs.push((name.into(), value(name)?));
    }
    for (output, input) in &options.states {
        let (current, next) = (value(input)?, value(output)?);
        let describe = |id: Id| format!("{}{:?}", graph[id].element, graph[id].shape);
        ensure!(
            graph[current].op == Op::Input,
            InvalidOptions,
            "'{input}' cannot be both a state and a constant"
        );
        ensure!(
            graph.states.iter().all(|state| state.current != current),
            InvalidOptions,
            "'{input}' is given as a state twice"
        );
        ensure!(
            graph[current].fixed_shape().is_some(),
            InvalidOptions,
            "the state '{input}' needs a fixed shape, not {}",
            describe(current)
        );
        ensure!(
            graph[current].element == graph[next].element
                && graph[current].shape == graph[next].shape,
            InvalidOptions,
            "output '{output}' is {}, so it cannot feed input '{input}', which is {}",
            describe(next),
            describe(current)
        );
        graph.states.push(State { current, next, initial: Default::default() });
    }
    Ok(())
}
