//! Rewrites that serve every format. Each finds its pattern by structure, never by names.
//!
//! They run in three stages. *Canonicalize* brings what the formats spell differently to one form:
//! `Linear` and `Static` nodes, with quantization in their types. *Quantize* turns those into
//! arithmetic that the runtime has. *Fuse* merges chains of nodes.

mod activation;
mod attention;
mod bias;
mod blocks;
mod cache;
mod channels;
mod constants;
mod deep_gemm;
mod dilation;
mod gelu;
mod halves;
mod hard_swish;
mod hoist;
mod layer_norm;
mod lstm_cell;
mod matching;
mod one_row;
mod padding;
mod projections;
mod qdq;
mod quantize;
mod quantize_blocks;
mod quantize_weights;
mod quantizer_range;
mod recurrence;
mod residual;
mod resize;
mod rsqrt;
mod scale;
mod scaled_gemm;
mod scatter;
mod separable;
mod tables;
#[cfg(test)]
mod tests;
mod tied;
mod transposes;
mod upsample;
mod whole_numbers;

pub use self::quantize::run as quantize;
#[cfg(feature = "calibrate")]
pub use self::transposes::laid_out;
use crate::error::{Result, list};
use crate::graph::{Graph, Id, Node};
use crate::{Activations, Options};

/// Builds what takes the place of a node, if the node is the end of its pattern.
type Rule = fn(&mut Graph, &Node) -> Result<Option<Id>>;

/// Is shown the graph after each pass, with the name of that.
pub type Observer<'a> = &'a mut dyn FnMut(&str, &Graph);

struct Pipeline<'a> {
    graph: Graph,
    observer: Observer<'a>,
}

impl Pipeline<'_> {
    fn pass(self, name: &str, run: impl FnOnce(Graph) -> Result<Graph>) -> Result<Self> {
        let graph = run(self.graph)?;
        (self.observer)(name, &graph);
        Ok(Self { graph, ..self })
    }

    /// One pass that applies the first of `rules` that fits to each node. It has the names of those
    /// that did.
    fn rules(self, rules: &[(&str, Rule)]) -> Result<Self> {
        let mut has_fit = vec![false; rules.len()];
        let graph = self.graph.rewrite(|graph, node| {
            for ((_, rule), has_fit) in rules.iter().zip(&mut has_fit) {
                if let Some(replacement) = rule(graph, node)? {
                    *has_fit = true;
                    return Ok(Some(replacement));
                }
            }
            Ok(None)
        })?;
        let names =
            rules.iter().zip(has_fit).filter_map(|(rule, has_fit)| has_fit.then_some(rule.0));
        Self { graph, ..self }.pass(&list(names), Ok)
    }
}

pub fn optimize(graph: Graph, options: &Options, observer: Observer) -> Result<Graph> {
    let graph = prepare(graph, options, observer)?;
    Pipeline { graph, observer }.finish(options)
}

/// The passes up to those that quantize float weights. Those have taken in their batch norm by then.
pub fn prepare(graph: Graph, options: &Options, observer: Observer) -> Result<Graph> {
    let drops_halves = options.context.is_some() || options.samples.is_some();
    let halves: Rule = if drops_halves { halves::skip } else { |_, _| Ok(None) };
    let canonical = Pipeline { graph, observer }
        .pass("import", Ok)?
        .rules(&[("resize", resize::expand)])?
        .rules(&[
            ("upsample", upsample::find),
            ("recurrence", recurrence::find),
            ("scatter", scatter::in_runs),
            ("dilation", dilation::fuse),
            ("padding", padding::fuse),
        ])?
        .pass("qdq", qdq::run)?
        .rules(&[("padding", padding::fuse)])?;
    let quantized = canonical
        .pass("quantize", quantize)?
        .rules(&[("blocks", blocks::keep), ("halves", halves)])?
        .pass("constants", constants::fold)?;
    let fused = quantized
        .rules(&[
            ("scaled_gemm", scaled_gemm::fuse),
            ("rsqrt", rsqrt::fuse),
            ("whole_numbers", whole_numbers::keep),
        ])?
        .rules(&[
            ("gelu", gelu::fuse),
            ("hard_swish", hard_swish::fuse),
            ("layer_norm", layer_norm::fuse),
        ])?
        .rules(&[("attention", attention::fuse), ("transposes", transposes::merge)])?
        .pass("cache", cache::keep_in_place)?;
    Ok(fused.merge_into_layers(options)?.graph)
}

/// The rest of the passes, for a prepared graph that calibration has stated on quantized tensors.
#[cfg(feature = "calibrate")]
pub fn finish_calibrated(graph: Graph, options: &Options, observer: Observer) -> Result<Graph> {
    Pipeline { graph, observer }
        .pass("calibrate", Ok)?
        .pass("quantize", quantize)?
        .pass("constants", constants::fold)?
        .rules(&[("transposes", transposes::merge)])?
        .merge_into_layers(options)?
        .finish(options)
}

impl Pipeline<'_> {
    fn merge_into_layers(self, options: &Options) -> Result<Self> {
        let target = options.target.unwrap_or_default().spec();
        self.rules(&[("tables", tables::fuse), ("separable", separable::split)])?
            .pass("lstm_cell", lstm_cell::fuse)?
            .pass("channels", |graph| channels::fold(graph, target.channel_multiple))?
            .rules(&[("hoist", hoist::before_copies)])?
            .rules(&[("bias", bias::fuse), ("scale", scale::fuse)])
    }

    fn finish(self, options: &Options) -> Result<Graph> {
        // With one range for several tokens, the values would depend on how a prompt is cut.
        let activations = options.activations.or(options.context.map(|_| Activations::PerRow));
        let ranges = |graph: Graph| match activations {
            Some(range) => graph.rewrite(|graph, node| {
                quantizer_range::set(graph, node, range == Activations::PerRow)
            }),
            None => Ok(graph),
        };
        let fused = self
            .pass("quantize_weights", |graph| quantize_weights::run(graph, options))?
            .pass("quantizer_range", ranges)?
            .rules(&[("one_row", one_row::take_first)])?
            .rules(&[
                ("projections", projections::join),
                ("deep_gemm", deep_gemm::split),
                ("residual", residual::fuse),
                ("activation", activation::fuse),
            ])?;
        Ok(fused.pass("constants", constants::fold)?.pass("tied", tied::share)?.graph)
    }
}
