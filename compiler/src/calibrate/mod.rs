//! `--quantize static`: turns a float graph into a quantized one, by running it on samples.
//!
//! ```text
//! float graph ─ equalize ─ fit ranges and weights ─ choose precisions ─ typed graph ─ the usual passes
//! ```
//!
//! All of it is deterministic: runs have the same bits on every CPU, and the rest is plain arithmetic
//! in a fixed order.

mod equalize;
mod fit;
mod moments;
mod ranges;
mod records;
mod roles;
mod rounding;
mod runs;
mod search;
mod typed;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use qmote::Model;
use qmote_format::DType::{self, F32, I8, I16};

use self::equalize::{Equalized, Gains, Tables};
use self::fit::Fit;
use self::ranges::PENALTIES;
use self::roles::Roles;
use self::runs::{Part, Runs};
use crate::error::{Result, ensure, list};
use crate::graph::{CodeScales, Graph, Id, Node, Op};
use crate::passes::{self, Observer};
use crate::samples::{Distance, Samples};
use crate::summary::calibration::{Calibration, Precision, Progress};
use crate::{AlignedBytes, Io, Options, Quantize, pack_graph};

/// The samples on which the penalties are tried.
const SOME: usize = 128;

type Names = Vec<Arc<str>>;

/// What is left to choose once the samples are measured.
#[derive(Clone)]
struct Choice {
    /// That of all layers but these, which are by their names.
    usual: Precision,
    others: BTreeMap<Arc<str>, Precision>,
    /// An index of [`PENALTIES`].
    penalty: usize,
    /// The type of the inputs and outputs, if not floats.
    io: Option<DType>,
}

impl Choice {
    fn of(&self, layer: &str) -> Precision {
        self.others.get(layer).copied().unwrap_or(self.usual)
    }

    fn raises_any(&self) -> bool {
        self.others.values().chain([&self.usual]).any(|&it| it > Precision::Int8)
    }

    fn with<'a>(
        &self,
        layers: impl IntoIterator<Item = &'a Arc<str>>,
        precision: Precision,
    ) -> Self {
        let mut choice = self.clone();
        choice.others.extend(layers.into_iter().map(|layer| (layer.clone(), precision)));
        choice
    }
}

/// Builds and judges choices.
struct Trials<'a> {
    roles: &'a Roles<'a>,
    fit: Fit,
    gains: &'a Gains,
    tables: &'a BTreeMap<Id, Tables>,
    runs: &'a Runs<'a>,
    float: &'a AlignedBytes,
    options: &'a Options,
}

impl Trials<'_> {
    fn build(&self, choice: &Choice, observer: Observer) -> Result<Graph> {
        earn(self.roles.graph);
        let mut typed = typed::build(self.roles, &self.fit, self.tables, choice)?;
        // Floats with gains count as integers too, so that `qmote compare` passes them over.
        for (name, gains) in self.gains {
            let plain = CodeScales { zero: 0, scales: vec![1.0] };
            let codes = typed.code_names.entry(name.clone()).or_insert(plain);
            codes.scales = gains.iter().map(|gain| codes.scales[0] / gain).collect();
        }
        let in_float =
            choice.others.iter().filter(|(_, it)| **it == Precision::Float).map(|(name, _)| name);
        let options = Options {
            float_layers: in_float.clone().map(ToString::to_string).collect(),
            ..self.options.clone()
        };
        let reasons = typed.float_reasons.clone();
        let mut graph = passes::finish_calibrated(typed, &options, observer)?;
        graph.float_reasons.extend(reasons);
        graph.float_reasons.extend(in_float.map(|name| {
            let is_kept = self.options.float_layers.iter().any(|it| **it == **name);
            (
                name.clone(),
                if is_kept { "--keep-float names it" } else { "--max-error needs it" }.into(),
            )
        }));
        Ok(graph)
    }

    fn distance(&self, stage: &str, choice: &Choice, part: Part) -> Result<Distance> {
        let packed = runs::pack(&self.build(choice, &mut |_, _| {})?)?;
        self.runs.distance(stage, part, [self.float, &packed])
    }
}

/// Each form of the graph may compute as many constants as the first.
fn earn(graph: &Graph) {
    let constants =
        graph.nodes().filter(|(_, node)| node.is_constant).map(|(_, node)| node.bytes());
    graph.allowance.earn(constants.fold(1 << 20, usize::saturating_add));
}

/// From a graph that [`passes::prepare`] has made, to one that is ready to be packed.
pub fn run(
    mut graph: Graph,
    (path, options): (&Path, &Options),
    observer: Observer,
    progress: Progress,
) -> Result<(Graph, Calibration)> {
    let usual = if options.quantize == Some(Quantize::Static16) {
        Precision::Int16
    } else {
        Precision::Int8
    };
    let io = options.io.and_then(|io| match io {
        Io::Float => None,
        Io::Int8 => Some(I8),
        Io::Int16 => Some(I16),
    });
    earn(&graph);
    graph.float_reasons.clear();
    let roles = Roles::new(&graph, io.is_none());
    let (layers, kept) = layers(&roles, options)?;
    let float = runs::pack(&graph)?;
    let samples = Samples::open(path, Model::new_without_checksum(&float)?, options)?;
    ensure!(
        options.max_error.is_none() || samples.count > 1,
        InvalidOptions,
        "{}: --max-error sets samples aside, so it needs two at least",
        path.display()
    );
    let runs = Runs::new(samples, options.max_error.is_some(), progress);

    // With 16 bits, every channel has steps enough.
    let Equalized { graph: equalized, gains, tables } = match usual {
        Precision::Int8 => equalize::run(&roles, &runs)?,
        _ => Equalized { graph: graph.clone(), ..Equalized::default() },
    };
    observer("equalize", &equalized);
    let roles = Roles::new(&equalized, io.is_none());
    let mut fit = Fit::new(&roles, &runs)?;
    fit.ranges.extend(tables.values().map(|it| (it.layer, it.ranges())));
    let trials = Trials {
        roles: &roles,
        fit,
        gains: &gains,
        tables: &tables,
        runs: &runs,
        float: &float,
        options,
    };

    let mut choice =
        Choice { usual, others: BTreeMap::new(), penalty: 0, io }.with(&kept, Precision::Float);
    choice.penalty = best_penalty(&trials, &choice)?;
    let mut before = None;
    if let Some(most) = options.max_error {
        let unraised = Options { ram: None, ..options.clone() };
        before = Some(pack_graph(&trials.build(&choice, &mut |_, _| {})?, &unraised)?);
        choice = search::raise(&trials, choice, &layers, most.into())?;
    }
    let graph = trials.build(&choice, observer)?;
    let distance = runs.distance(
        "Comparing with the float model",
        Part::Aside(usize::MAX),
        [&float, &runs::pack(&graph)?],
    )?;
    let raised =
        layers.into_iter().map(|layer| (choice.of(&layer), layer)).filter(|it| it.0 > usual);
    let before = before.map(|packed| {
        Model::new_without_checksum(&packed).map(|it| [packed.len(), it.arena_bytes()])
    });
    let floats =
        graph.nodes().filter(|(_, node)| io.is_some() && node.is_float() && !node.is_constant);
    let calibration = Calibration {
        with_floats: floats.map(|(_, node)| node.name.clone()).collect(),
        samples: runs.count(),
        judged: distance.runs,
        are_set_aside: runs.sets_aside(),
        distance: distance.relative(),
        agreeing: distance.agreeing(),
        raised: raised.map(|(precision, layer)| (layer, precision)).collect(),
        sizes_before: before.transpose()?,
    };
    Ok((graph, calibration))
}

/// The names of the layers with float weights: those to quantize, and those that the options keep.
/// Recurrent cells, tables and layers in loops are quantized dynamically.
fn layers(roles: &Roles, options: &Options) -> Result<(Names, Names)> {
    ensure!(
        roles.layers().next().is_some(),
        InvalidOptions,
        "the model has no dense layer or convolution with float weights, so there is nothing to calibrate; \
         if it is quantized already, pack it as it is"
    );
    let graph = roles.graph;
    let has_weights = |node: &&Node| match (&node.op, &node.inputs[..]) {
        (Op::MatMul { .. } | Op::Depthwise { .. }, &[_, weights])
        | (Op::Gather { .. }, &[weights, _]) => graph[weights].is_constant && node.element == F32,
        (op, _) => matches!(op, Op::Recurrent(_)),
    };
    let mut seen = BTreeSet::new();
    let names =
        graph.nodes().map(|(_, node)| node).filter(has_weights).map(|node| node.name.clone());
    let names = Vec::from_iter(names.filter(|name| seen.insert(name.clone())));
    let unmet =
        Vec::from_iter(options.float_layers.iter().filter(|name| !seen.contains(name.as_str())));
    ensure!(
        unmet.is_empty(),
        InvalidOptions,
        "--keep-float names no layer with float weights: {}; `qmote inspect` lists the nodes",
        list(unmet)
    );
    Ok(names.into_iter().partition(|name| !options.float_layers.iter().any(|it| **it == **name)))
}

fn best_penalty(trials: &Trials, choice: &Choice) -> Result<usize> {
    let differs = |at: usize| {
        at == 0 || trials.fit.ranges.values().any(|it| it.least[at] != it.least[at - 1])
    };
    let penalties = Vec::from_iter((0..PENALTIES.len()).filter(|&at| differs(at)));
    let mut best = (f64::INFINITY, 0);
    for &penalty in
        penalties.iter().filter(|_| penalties.len() > 1 && choice.usual == Precision::Int8)
    {
        let distance = trials.distance(
            "Trying ranges",
            &Choice { penalty, ..choice.clone() },
            Part::Spread(SOME),
        )?;
        best = if distance.relative() < best.0 { (distance.relative(), penalty) } else { best };
    }
    Ok(best.1)
}
