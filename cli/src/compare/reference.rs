//! What A computed in the place of each layer of B.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use qmote_compiler::reserved;

use super::layers::Layer;

/// What separates the names of attention's projections where they are one GEMM.
const AND: &str = " + ";

/// The values of each result of a layer.
pub type Results = Vec<Vec<f32>>;

/// The values of A's layers, as B's layers have them.
pub struct Reference {
    /// For each layer of A.
    values: Vec<Results>,
    /// For each layer of B.
    sources: Vec<Option<Source>>,
}

enum Source {
    Layer(usize),
    /// Side by side. `--keep-float` of one projection leaves them joined in only one of the forms.
    Columns(Vec<Columns>),
}

/// Some of the `total` columns of a GEMM of A.
struct Columns {
    layer: usize,
    range: Range<usize>,
    total: usize,
}

fn width(parts: &[Columns]) -> usize {
    parts.iter().map(|part| part.range.len()).sum()
}

impl Reference {
    pub fn new(a: &[Layer], values: Vec<Results>, b: &[Layer]) -> Self {
        let mut sources = Vec::from_iter(b.iter().map(|_| None));
        let a_layers = by_key(a);
        for (key, b_layers) in by_key(b) {
            let alike = a_layers.get(&key).filter(|a_layers| a_layers.len() == b_layers.len());
            for (&layer, b_layer) in alike.into_iter().flatten().zip(b_layers) {
                sources[b_layer] = Some(Source::Layer(layer));
            }
        }
        for (layer, parts) in joined(a, b) {
            let (total, mut start) = (parts.iter().map(|&(_, columns)| columns).sum(), 0);
            for (part, columns) in parts {
                let range = start..start + columns;
                sources[part] = Some(Source::Columns(vec![Columns { layer, range, total }]));
                start += columns;
            }
        }
        for (b_layer, parts) in joined(b, a) {
            let whole = |(layer, total)| Columns { layer, range: 0..total, total };
            sources[b_layer] = Some(Source::Columns(parts.into_iter().map(whole).collect()));
        }
        Self { values, sources }
    }

    /// A's values for a result of a layer of B, if it has `length` of them.
    pub fn get(
        &self,
        layer: usize,
        result: usize,
        length: usize,
    ) -> Result<Option<Cow<'_, [f32]>>> {
        let of = |layer: usize| self.values[layer].get(result).map(Vec::as_slice);
        let parts = match &self.sources[layer] {
            None => return Ok(None),
            Some(Source::Layer(layer)) => {
                return Ok(of(*layer).filter(|values| values.len() == length).map(Cow::from));
            }
            Some(Source::Columns(parts)) => parts,
        };
        let rows = length / width(parts);
        let matrix = |part: &Columns| of(part.layer).filter(|it| it.len() == rows * part.total);
        let Some(matrices) = parts.iter().map(matrix).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut values = reserved(length)?;
        for row in 0..rows {
            for (part, matrix) in parts.iter().zip(&matrices) {
                values.extend_from_slice(&matrix[row * part.total..][part.range.clone()]);
            }
        }
        Ok(Some(values.into()))
    }

    /// The way back: adds `differences` of a layer of B to those `values` of `a_layer` that they
    /// concern, if any.
    pub fn add(&self, layer: usize, differences: &[f32], a_layer: usize, values: &mut [f32]) {
        let add = |values: &mut [f32], differences: &[f32]| {
            values.iter_mut().zip(differences).for_each(|(value, difference)| *value += difference);
        };
        match &self.sources[layer] {
            Some(Source::Layer(source)) if *source == a_layer => add(values, differences),
            Some(Source::Columns(parts)) => {
                let Some(at) = parts.iter().position(|part| part.layer == a_layer) else { return };
                let (part, start) = (&parts[at], width(&parts[..at]));
                let rows = values.chunks_exact_mut(part.total);
                for (row, differences) in rows.zip(differences.chunks_exact(width(parts))) {
                    add(&mut row[part.range.clone()], &differences[start..]);
                }
            }
            _ => {}
        }
    }
}

/// What layers that compute the same have in common, whether or not they are quantized.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    /// Attention holds its value in another order than the GEMMs that it stands for.
    Value { name: &'a str, is_attention: bool },
    /// The parts of a node come in the same order in both forms.
    Part { node: &'a str, fused: Option<&'a str> },
}

fn by_key<'a>(layers: &'a [Layer]) -> HashMap<Key<'a>, Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (index, Layer { value, node, operator, .. }) in layers.iter().enumerate() {
        let key = match value {
            Some(name) => Key::Value { name, is_attention: operator == "Attention" },
            None => Key::Part { node, fused: operator.split_once('+').map(|(_, fused)| fused) },
        };
        groups.entry(key).or_default().push(index);
    }
    groups
}

/// Each GEMM of `layers` that is several of `others` side by side, with their indices and
/// numbers of columns.
fn joined(layers: &[Layer], others: &[Layer]) -> Vec<(usize, Vec<(usize, usize)>)> {
    /// There are three parts at most, but their own names may hold the separator.
    const MOST_SEPARATORS: usize = 16;
    let mut gemms = HashMap::new();
    for (index, other) in others.iter().enumerate() {
        let gemm = other.columns.filter(|&columns| columns > 0).map(|columns| (index, columns));
        // A name that several layers bear tells nothing.
        gemms.entry(other.node.as_str()).and_modify(|it| *it = None).or_insert(gemm);
    }
    let split = |(index, Layer { node, columns, .. }): (usize, &Layer)| {
        let (mut parts, mut start) = (Vec::new(), 0);
        let ends = node.match_indices(AND).take(MOST_SEPARATORS).map(|(end, _)| end);
        for end in ends.chain([node.len()]) {
            if let Some(&Some(part)) = gemms.get(&node[start..end]) {
                parts.push(part);
                start = end + AND.len();
            }
        }
        let total = parts.iter().map(|&(_, columns)| columns).sum();
        (parts.len() > 1 && start > node.len() && *columns == Some(total)).then_some((index, parts))
    };
    layers.iter().enumerate().filter_map(split).collect()
}
