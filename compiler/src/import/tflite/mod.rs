//! Imports a TFLite file as a graph.

mod carried;
mod control;
mod flexible;
mod hybrid;
mod importer;
mod int4;
mod lists;
mod names;
mod node;
mod operators;
mod options;
mod schema;
mod sparse;
mod state;
mod table;
mod tensor;

use std::collections::HashMap;

use bytes::Bytes;

use self::importer::{Importer, Needed};
use self::schema::{File, Subgraph, Tensor};
use crate::Options;
use crate::error::{Result, error};
use crate::graph::{Annotation, DataBounds, Graph};
use crate::import::declared::Imported;
use crate::import::interface::{self, Declared, DeclaredDim};
use crate::import::{InputInfo, operator};

/// Every operator that is imported and its limits, by name, for the manual.
pub fn operator_table() -> operator::Table {
    operator::table(operators::all())
}

pub fn is_model(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(b"TFL3")
}

/// A TFLite file whose tables can be read. Reading them again costs little, and borrows the bytes.
pub struct Model(Bytes);

impl Model {
    pub fn parse(bytes: Bytes) -> Result<Self> {
        File::read(&bytes)?;
        Ok(Self(bytes))
    }

    /// The file, with the signature that `options` choose as its model.
    fn file(&self, options: &Options) -> Result<File<'_>> {
        let chosen = File::read(&self.0)?.with_signature(options.signature.as_deref());
        chosen.map_err(|error| error.or_kind(crate::ErrorKind::InvalidOptions))
    }

    pub fn input_infos(&self, options: &Options) -> Result<Vec<InputInfo>> {
        let file = self.file(options)?;
        let main = &file.subgraphs[file.main];
        let (options, _, inputs) = main.choose(options)?;
        let kept = inputs.into_iter().filter(|&at| options.keeps_input(&main.tensors[at].name));
        let info = |at: usize| InputInfo {
            name: main.tensors[at].name.clone(),
            alias: main.alias(Side::Input, at).map(String::from),
            rank: Some(main.tensors[at].shape.len()),
        };
        Ok(kept.map(info).collect())
    }

    pub fn import(&self, options: &Options, bounds: &DataBounds) -> Result<Imported> {
        let file = self.file(options)?;
        let main = &file.subgraphs[file.main];
        let (options, needed, inputs) = main.choose(options)?;
        let needed = needed.refuse_unsupported(&file, file.main)?;
        let declare = |inputs: &[usize]| -> Result<Vec<_>> {
            inputs.iter().map(|&at| declare(&main.tensors[at], &options)).collect()
        };
        bounds.start(interface::check_names(
            &declare(&main.inputs)?,
            &Default::default(),
            &options,
        )?);

        let mut importer = Importer::new(&file);
        importer.graph.data_bounds = bounds.clone();
        importer.graph.allowance.earn(self.0.len());
        let ids = interface::add_inputs(&mut importer.graph, &declare(&inputs)?, &options)?;
        let values = importer.subgraph(file.main, inputs.into_iter().zip(ids), &needed)?;
        let disagreement = importer.disagreement.take();
        let mut graph = importer.finish()?;
        let named = main.tensors.iter().zip(values);
        let named: HashMap<_, _> = named.filter_map(|(it, id)| Some((&*it.name, id?))).collect();
        let first = graph.states.len();
        interface::set_results(&mut graph, main.output_names(), &options, &named)?;
        for (at, (output, input)) in (first..).zip(&options.states) {
            let ends = [output, input].map(|name| main.tensors.iter().find(|it| it.name == **name));
            if let [Some(output), Some(input)] = ends {
                state::carry_quantized(&mut graph, at, output, input)?;
            }
        }

        main.annotate(&mut graph)?;
        Ok(Imported { graph, disagreement })
    }
}

/// The two ends of a subgraph, in the order of a signature's fields.
#[derive(Clone, Copy)]
enum Side {
    Input,
    Output,
}

impl Subgraph<'_> {
    fn output_names(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().map(|&at| self.tensors[at].name.as_str())
    }

    /// The name of an input or an output in the signature.
    fn alias(&self, side: Side, tensor: usize) -> Option<&str> {
        let entry = self.aliases[side as usize].iter().find(|&&(_, at)| at == tensor);
        entry.map(|&(alias, _)| alias).filter(|alias| !alias.is_empty())
    }

    /// The name of the tensor that a user means by its name, its alias or its position.
    fn resolve(&self, side: Side, name: &str) -> String {
        let (ends, aliases) =
            ([&self.inputs, &self.outputs][side as usize], &self.aliases[side as usize]);
        let by_name = self.tensors.iter().position(|tensor| tensor.name == name);
        let by_alias = aliases.iter().find(|&&(alias, _)| alias == name).map(|&(_, at)| at);
        let by_position = name.parse().ok().and_then(|at: usize| ends.get(at).copied());
        let found = by_name.filter(|at| ends.contains(at)).or(by_alias).or(by_name).or(by_position);
        found.and_then(|at| self.tensors.get(at)).map_or(name, |tensor| &tensor.name).into()
    }

    /// Notes the alias and the quantization of each input and output of `graph`.
    fn annotate(&self, graph: &mut Graph) -> Result<()> {
        for (at, tensor) in self.tensors.iter().enumerate() {
            let side = if graph.outputs.iter().any(|(name, _)| **name == tensor.name) {
                Side::Output
            } else if self.inputs.contains(&at) {
                Side::Input
            } else {
                continue;
            };
            // Callers see the quantized values of the file, which may be unsigned.
            let quantization =
                tensor.is_quantized().then(|| tensor.scale_and_zero()).transpose()?;
            let annotation =
                Annotation { alias: self.alias(side, at).unwrap_or_default().into(), quantization };
            graph.annotations.insert(tensor.name.as_str().into(), annotation);
        }
        Ok(())
    }

    /// The options with the tensors' own names, what they need of this graph, and its inputs.
    fn choose(&self, options: &Options) -> Result<(Options, Needed, Vec<usize>)> {
        let options = options.renamed(
            |name| self.resolve(Side::Input, name),
            |name| self.resolve(Side::Output, name),
        );
        let find = |name: &str| {
            let found = self.tensors.iter().position(|tensor| tensor.name == name);
            found.ok_or_else(|| interface::no_such_value(name, self.output_names()))
        };
        let wanted = options.wanted(self.output_names()).into_iter().map(find);
        let needed = Needed::new(self, &wanted.collect::<Result<Vec<_>>>()?);
        let is_used = |&at: &usize| options.uses_input(&self.tensors[at].name, needed.tensors[at]);
        let inputs = self.inputs.iter().copied().filter(is_used).collect();
        Ok((options, needed, inputs))
    }
}

/// A size that may change is open, except that a batch is 1 unless the options shape the input.
fn declare<'a>(tensor: &'a Tensor, options: &Options) -> Result<Declared<'a>> {
    let name = tensor.name.as_str();
    let element = tensor.element().ok_or_else(|| {
        error!("input '{name}' holds {}, which is not supported", names::element(tensor.kind))
    })?;
    let dim = |(axis, &size): (usize, &usize)| match tensor.signature.get(axis) {
        Some(-1) if axis > 0 || options.shapes_input(name) => DeclaredDim::Unnamed,
        _ => DeclaredDim::Fixed(size),
    };
    Ok(Declared { name, element, shape: Some(tensor.shape.iter().enumerate().map(dim).collect()) })
}
