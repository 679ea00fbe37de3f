//! The ONNX importer.

mod control;
mod external;
mod node;
mod operators;
mod order;
mod proto;
mod roles;
mod tensor;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;

use self::external::DataFiles;
use self::node::Node;
use self::operators::Import;
use crate::Options;
use crate::error::{Error, Result, Within, ensure, error, list};
use crate::graph::{DataBounds, Graph, Id};
use crate::import::context::Decoder;
use crate::import::declared::{self, Imported};
use crate::import::interface::{self, Declared, DeclaredDim};
use crate::import::{InputInfo, operator, shortened, symbolic};

/// Every operator that is imported and its limits, by name, for the manual.
pub fn operator_table() -> operator::Table {
    operator::table(operators::all())
}

/// A parsed ONNX file.
pub struct Model {
    graph: proto::Graph,
    /// The version of the default operator set.
    opset: i64,
    /// The size of the file.
    bytes: usize,
    files: DataFiles,
    /// The constants that hold 4-bit integers, which are read as 8-bit ones.
    nibbles: HashSet<String>,
}

impl Model {
    pub fn parse(bytes: Bytes, path: Option<&Path>) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            error!(
                "this is not a whole ONNX model ({cause}); if it was cut short, download it again"
            )
        };
        let model = proto::Model::decode(bytes.clone()).map_err(|cause| unreadable(&cause))?;
        let graph = model.graph.ok_or_else(|| unreadable(&"it has no graph"))?;
        // The operator sets come last in the file, so their absence is what truncation looks like.
        if model.opsets.is_empty() {
            return Err(unreadable(&"it names no operator set"));
        }
        let standard = model.opsets.iter().filter(|opset| operators::is_standard(&opset.domain));
        let opset = standard.map(|opset| opset.version).max().unwrap_or(i64::MAX);
        let nibbles = graph
            .initializers
            .iter()
            .filter(|it| tensor::has_nibbles(it))
            .map(|it| it.name.clone());
        let nibbles = nibbles.collect();
        Ok(Self { graph, opset, bytes: bytes.len(), files: DataFiles::beside(path), nibbles })
    }

    pub fn data_files(&self) -> Vec<PathBuf> {
        self.files.paths(&self.graph)
    }

    fn outputs(&self) -> impl Iterator<Item = &str> {
        self.graph.outputs.iter().map(|output| output.name.as_str())
    }

    /// Old exporters list the weights among the inputs too.
    fn inputs(&self) -> impl Iterator<Item = &proto::ValueInfo> {
        let weights: HashSet<_> =
            self.graph.initializers.iter().map(|tensor| &tensor.name).collect();
        self.graph.inputs.iter().filter(move |input| !weights.contains(&input.name))
    }

    /// Unsigned 16-bit values are held as `i32` between a quantizer and a dequantizer.
    fn refuse_unsigned(&self, wanted: &[&str]) -> Result<()> {
        let kept =
            self.graph.outputs.iter().filter(|output| wanted.contains(&output.name.as_str()));
        let mut types =
            kept.filter_map(|output| Some(output.kind.as_ref()?.tensor.as_ref()?.data_type));
        ensure!(
            !types.any(|it| it == tensor::UINT16),
            Unsupported,
            "outputs of uint16 are not supported; export with int16 or float ones"
        );
        Ok(())
    }

    pub fn input_infos(&self, options: &Options) -> Result<Vec<InputInfo>> {
        let needed = order::needed(&self.graph, &options.wanted(self.outputs()))?;
        let decoder = self.decoder(options)?;
        let is_kept = |name: &str| {
            options.uses_input(name, needed.names.contains(name))
                && options.keeps_input(name)
                && !decoder.as_ref().is_some_and(|it| it.makes(name))
        };
        let info = |input: &proto::ValueInfo| InputInfo {
            name: input.name.clone(),
            alias: None,
            rank: declare(input).ok().and_then(|declared| Some(declared.shape?.len())),
        };
        Ok(self.inputs().filter(|input| is_kept(&input.name)).map(info).collect())
    }

    /// What `--context` makes of the inputs that no other option settles.
    fn decoder(&self, options: &Options) -> Result<Option<Decoder<'_>>> {
        let Some(capacity) = options.context else { return Ok(None) };
        let inputs = self.inputs().filter(|input| options.keeps_input(&input.name));
        let inputs = inputs.map(declare).collect::<Result<Vec<_>>>()?;
        Decoder::new(roles::find(&self.graph, &inputs), capacity).map(Some)
    }

    pub fn import(&self, options: &Options, bounds: &DataBounds) -> Result<Imported> {
        match self.decoder(options)? {
            Some(decoder) => decoder.fit(|decoder| self.translate(options, bounds, Some(decoder))),
            None => self.translate(options, bounds, None),
        }
    }

    fn translate<'a>(
        &'a self,
        options: &Options,
        bounds: &DataBounds,
        decoder: Option<&Decoder<'a>>,
    ) -> Result<Imported> {
        let mut wanted = options.wanted(self.outputs());
        wanted.extend(decoder.into_iter().flat_map(Decoder::presents).map(|name| -> &str { name }));
        let needed = order::needed(&self.graph, &wanted)?;
        refuse_unsupported(&needed.nodes)?;
        self.refuse_unsigned(&wanted)?;
        let mut inputs = self.inputs().map(declare).collect::<Result<Vec<_>>>()?;
        let inner = declared_names(&self.graph).into_values().flatten().collect();
        bounds.start(interface::check_names(&inputs, &inner, options)?);
        inputs.retain(|input| options.uses_input(input.name, needed.names.contains(input.name)));

        let mut importer = Importer {
            model: self,
            graph: Graph::default(),
            values: HashMap::new(),
            outer: Vec::new(),
            disagreement: None,
            trusts_shapes: true,
        };
        importer.graph.data_bounds = bounds.clone();
        importer.graph.allowance.earn(self.bytes + self.files.bytes(&self.graph));
        let narrowed = decoder.map(|it| it.narrow(&mut inputs, options)).transpose()?;
        let ids = interface::add_inputs(
            &mut importer.graph,
            &inputs,
            narrowed.as_ref().unwrap_or(options),
        )?;
        importer.values.extend(inputs.iter().map(|input| input.name).zip(ids));
        decoder.map(|it| it.begin(&mut importer.graph, &mut importer.values)).transpose()?;
        importer.body(&self.graph, &needed)?;
        if let Some(missing) = wanted.iter().find(|name| !importer.values.contains_key(*name)) {
            return Err(interface::no_such_value(missing, self.outputs()));
        }
        interface::set_results(&mut importer.graph, self.outputs(), options, &importer.values)?;
        decoder.map(|it| it.finish(&mut importer.graph, &importer.values)).transpose()?;
        Ok(Imported { graph: importer.graph, disagreement: importer.disagreement })
    }
}

fn declare(input: &proto::ValueInfo) -> Result<Declared<'_>> {
    let name = input.name.as_str();
    let tensor = input.kind.as_ref().and_then(|kind| kind.tensor.as_ref());
    let tensor = tensor.ok_or_else(|| error!("input '{name}' is not a tensor"))?;
    let element = tensor::element_type(tensor.data_type.into());
    let element = element.within(format_args!("input '{name}'"))?;
    // Exporters write an unknown size as nothing, as -1, or with the name "?".
    let shape = tensor.shape.as_ref().map(|shape| {
        let dims = shape.dims.iter().map(|dim| match dim.value.map(usize::try_from) {
            Some(Ok(size)) => DeclaredDim::Fixed(size),
            _ if matches!(dim.name.as_str(), "" | "?") => DeclaredDim::Unnamed,
            _ => DeclaredDim::Named(&dim.name),
        });
        dims.collect()
    });
    Ok(Declared { name, element, shape })
}

/// The shapes that a graph declares for its outputs and inner values. Exporters write an unknown
/// size as 0 or -1 too, and an unknown rank as no axes.
fn declared_shapes(graph: &proto::Graph) -> HashMap<&str, Vec<Option<usize>>> {
    let shapes = graph.values.iter().chain(&graph.outputs).filter_map(|value| {
        let dims = &value.kind.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims;
        let sizes = dims.iter().map(|dim| dim.value.filter(|&it| it > 0).map(|it| it as usize));
        (!dims.is_empty()).then(|| (value.name.as_str(), sizes.collect()))
    });
    shapes.collect()
}

/// The same for the names of their dimensions, which may be empty.
fn declared_names(graph: &proto::Graph) -> HashMap<&str, Vec<&str>> {
    let names = graph.values.iter().chain(&graph.outputs).filter_map(|value| {
        let dims = &value.kind.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims;
        Some((value.name.as_str(), dims.iter().map(|dim| dim.name.as_str()).collect()))
    });
    names.collect()
}

fn rounds_up(node: &proto::Node) -> bool {
    node.attributes.iter().any(|attribute| attribute.name == "ceil_mode" && attribute.int != 0)
}

/// Names every operator that is missing, with the first node that uses it.
fn refuse_unsupported(nodes: &[&proto::Node]) -> Result<()> {
    let (mut missing, mut pending) = (BTreeMap::new(), Vec::from_iter(nodes.iter().copied().rev()));
    while let Some(node) = pending.pop() {
        match operators::find(node) {
            // A branch may turn out to be one that is never taken.
            Some(Import::Plain(_) | Import::If) => {}
            Some(Import::Loop | Import::Scan) => {
                pending.extend(
                    node.attributes
                        .iter()
                        .flat_map(|it| &it.graph)
                        .flat_map(|it| it.nodes.iter().rev()),
                );
            }
            None => drop(
                missing
                    .entry(operators::full_name(node))
                    .or_insert_with(|| shortened(node::label(node))),
            ),
        }
    }
    ensure!(
        missing.is_empty(),
        Unsupported,
        "these operators are not supported: {}; export without them, or use --output to keep only what comes before them",
        list(missing.iter().map(|(operator, node)| format!("{operator} (node '{node}')")))
    );
    Ok(())
}

struct Importer<'a> {
    model: &'a Model,
    graph: Graph,
    values: HashMap<&'a str, Id>,
    /// The values of the graphs around this one, the innermost last.
    outer: Vec<HashMap<&'a str, Id>>,
    disagreement: Option<Error>,
    /// ONNX's shape inference counts a window of `ceil_mode` that starts in the padding, though
    /// the operator drops it. What it declares from such a node on proves nothing.
    trusts_shapes: bool,
}

impl<'a> Importer<'a> {
    /// Imports the needed constants and nodes of a graph.
    fn body(&mut self, graph: &'a proto::Graph, needed: &order::Needed<'a>) -> Result<()> {
        ensure!(
            graph.sparse_initializers.is_empty(),
            "sparse weights are not supported; export them dense"
        );
        let is_needed = |name: &String| needed.names.contains(name.as_str());
        for tensor in graph.initializers.iter().filter(|tensor| is_needed(&tensor.name)) {
            self.graph.label = tensor.name.as_str().into();
            let read = if self.model.nibbles.contains(&tensor.name) {
                tensor::read_nibbles
            } else {
                tensor::read
            };
            let id = self.graph.constant(read(tensor, &self.model.files)?)?;
            self.values.insert(&tensor.name, id);
        }
        let (shapes, names) = (declared_shapes(graph), declared_names(graph));
        for &node in &needed.nodes {
            let place = format_args!("node '{}' ({})", node::label(node), node.op_type);
            let since = self.graph.next_id();
            let outputs = self.node(node).within(place)?;
            if let Some(name) = node.outputs.iter().skip(outputs.len()).find(|it| is_needed(it)) {
                return Err(error!("its output '{name}' is not supported").within(place));
            }
            let named = node.outputs.iter().zip(outputs).filter(|(name, _)| !name.is_empty());
            for (name, id) in named {
                let id = symbolic::simplify(&mut self.graph, id).within(place)?;
                if let (None, Some(declared)) = (&self.disagreement, shapes.get(name.as_str()))
                    && self.trusts_shapes
                {
                    let found = declared::disagreement(name, &self.graph[id].shape, declared);
                    self.disagreement = found.map(|error| error.within(place));
                    if self.disagreement.is_some() && rounds_up(node) {
                        (self.disagreement, self.trusts_shapes) = (None, false);
                    }
                }
                let dims =
                    names.get(name.as_str()).into_iter().flatten().zip(&self.graph[id].shape);
                dims.filter(|(name, _)| !name.is_empty())
                    .for_each(|(name, dim)| self.graph.data_bounds.declare(name, dim));
                self.graph.name_value(id, name.as_str().into(), since);
                self.values.insert(name, id);
            }
        }
        Ok(())
    }

    fn node(&mut self, proto: &'a proto::Node) -> Result<Vec<Id>> {
        let input = |name: &String| match self.value(name) {
            _ if name.is_empty() => Ok(None),
            Some(id) => Ok(Some(id)),
            None => Err(error!("nothing makes its input '{name}'")),
        };
        let node =
            Node::new(self.model, proto, proto.inputs.iter().map(input).collect::<Result<_>>()?);
        self.graph.label = node::label(proto).into();
        let import =
            operators::find(proto).ok_or_else(|| error!("the operator is not supported"))?;
        if let Some(name) = proto.inputs.iter().find(|name| self.model.nibbles.contains(*name)) {
            ensure!(
                matches!(&*proto.op_type, "DequantizeLinear" | "GatherBlockQuantized" | "Cast"),
                Unsupported,
                "its input '{name}' holds 4-bit integers, which are supported only as weights"
            );
        }
        let outputs = match import {
            Import::Plain(import) => import(&mut self.graph, &node)?,
            Import::If => self.branch(&node)?,
            Import::Loop => self.repeat(&node)?,
            Import::Scan => self.scan(&node)?,
        };
        node.refuse_unread()?;
        Ok(outputs)
    }

    fn value(&self, name: &str) -> Option<Id> {
        self.outer.iter().chain([&self.values]).rev().find_map(|values| values.get(name).copied())
    }
}
