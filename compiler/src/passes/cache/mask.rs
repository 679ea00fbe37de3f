//! Finds the masks that hide only the future, which attention over a cache does by itself.
//!
//! Such a mask adds nothing when tokens come one at a time. So it is computed for those runs, at every
//! length of a short context, and at lengths all over a long one.

use std::collections::BTreeMap;

use qmote::{ElementType, Model};
use qmote_format::DType::U8;

use crate::graph::{Context, Dim, Graph, Id, Op};
use crate::{AlignedBytes, Options, pack_graph};

/// It tries this many of the shortest lengths, and as many of the rest.
const TRIALS: usize = 128;

/// The answers so far. Most layers share their mask.
#[derive(Default)]
pub struct Masks(BTreeMap<Id, bool>);

impl Masks {
    pub fn is_only_causal(&mut self, graph: &Graph, mask: Id, context: &Context) -> bool {
        *self.0.entry(mask).or_insert_with(|| adds_nothing(graph, mask, context).is_some())
    }
}

fn adds_nothing(graph: &Graph, mask: Id, context: &Context) -> Option<()> {
    let sizes = [&context.past, &context.tokens];
    let known = Vec::from_iter(sizes.into_iter().flat_map(Dim::variables));
    let needs_only_sizes = |id: Id| {
        !matches!(graph[id].op, Op::Input | Op::Measure(_) | Op::Iteration | Op::Random { .. })
            && graph[id].shape.iter().flat_map(Dim::variables).all(|it| known.contains(&it))
    };
    let comes_singly = context.tokens.fixed().is_none_or(|count| count == 1);
    (comes_singly && graph.ancestry([mask]).into_iter().all(needs_only_sizes)).then_some(())?;

    // Two inputs that nothing reads set the sizes.
    let mut part = graph.extract(mask).ok()?;
    for size in sizes {
        let input = part.add(Op::Input, &[], U8, vec![size.clone()]).ok()?;
        part.inputs.push(input);
    }
    let packed = pack_graph(&part, &Options::default().whole_layers()).ok()?;
    let model = Model::new_without_checksum(&packed).ok()?;
    let mut arena = AlignedBytes::try_zeroed(model.arena_bytes()).ok()?;
    let mut instance = model.instance(&mut arena).ok()?;

    let capacity = context.past.largest();
    let spread = (0..capacity).rev().step_by(capacity.div_ceil(TRIALS));
    for past in (0..capacity.min(TRIALS)).chain(spread) {
        for (input, size) in [past, 1].into_iter().enumerate() {
            instance.input_bytes(input, ElementType::U8, Some(&[size])).ok()?;
        }
        instance.run().ok()?;
        instance.output::<f32>(0).ok()?.iter().all(|&term| term == 0.0).then_some(())?;
    }
    Some(())
}
