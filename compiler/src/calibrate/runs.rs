//! Runs graphs on the samples.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use qmote::{Instance, Model};

use crate::error::Result;
use crate::graph::{Graph, Id};
use crate::samples::{Distance, Sample, Samples};
use crate::summary::calibration::Progress;
use crate::{AlignedBytes, Options, pack_graph};

/// One in this many samples or sequences is set aside.
const EVERY: usize = 8;
/// With fewer samples, none is set aside unless that is needed.
const FEWEST: usize = 4 * EVERY;

/// Some of the samples.
#[derive(Clone, Copy)]
pub enum Part {
    /// Those that the ranges and the weights are fitted to.
    Fitted,
    /// About this many of those, from all over.
    Spread(usize),
    /// Those that are set aside, and at most this many. If there are none, the others.
    Aside(usize),
}

pub struct Runs<'a> {
    samples: Samples<'a>,
    /// The samples, or else the sequences, from one that is set aside to the next.
    period: Option<usize>,
    by_sequence: bool,
    progress: Progress<'a>,
}

/// The elements of a tensor in one run.
pub struct Seen<'a> {
    pub values: &'a [f32],
    pub shape: &'a [usize],
}

pub fn pack(graph: &Graph) -> Result<AlignedBytes> {
    pack_graph(graph, &Options::default().whole_layers())
}

/// A model that gives these tensors of `graph` in place of its outputs.
pub struct Watcher {
    packed: AlignedBytes,
    outputs: BTreeMap<Id, usize>,
}

impl Watcher {
    pub fn new(graph: &Graph, ids: impl IntoIterator<Item = Id>) -> Result<Self> {
        let mut outputs = BTreeMap::from_iter(ids.into_iter().map(|id| (id, 0)));
        outputs.values_mut().enumerate().for_each(|(index, it)| *it = index);
        let mut copy = graph.clone();
        copy.outputs =
            outputs.iter().map(|(&id, index)| (format!("tensor {index}").into(), id)).collect();
        Ok(Self { packed: pack(&copy)?, outputs })
    }
}

impl<'a> Runs<'a> {
    pub fn new(samples: Samples<'a>, needs_aside: bool, progress: Progress<'a>) -> Self {
        let by_sequence = samples.sequences >= EVERY;
        let period = (samples.count >= FEWEST || needs_aside).then_some(EVERY.min(samples.count));
        Self { samples, period, by_sequence, progress }
    }

    pub fn sets_aside(&self) -> bool {
        self.period.is_some()
    }

    /// The number of all samples.
    pub fn count(&self) -> usize {
        self.samples.count
    }

    /// Runs each model on this part, and then shows them to `visit`. State needs the other samples too.
    fn each<const N: usize>(
        &self,
        (stage, part): (&str, Part),
        packed: [&[u8]; N],
        mut visit: impl FnMut(&[Instance]) -> Result<()>,
    ) -> Result<()> {
        let models =
            packed.map(Model::new_without_checksum).into_iter().collect::<Result<Vec<_>, _>>()?;
        let arenas = models.iter().map(|model| AlignedBytes::try_zeroed(model.arena_bytes()));
        let mut arenas = arenas.collect::<Result<Vec<_>>>()?;
        let instances = models.iter().zip(&mut arenas).map(|(model, arena)| model.instance(arena));
        let mut instances = instances.collect::<Result<Vec<_>, _>>()?;
        let (has_state, mut done) = (models[0].state_bytes() > 0, 0);
        self.samples.each(&mut |sample| {
            (self.progress)(stage, sample.index, self.count());
            let is_wanted = self.holds(part, sample);
            for instance in instances.iter_mut().filter(|_| is_wanted || has_state) {
                sample.set(instance)?;
                instance.run()?;
            }
            if is_wanted {
                visit(&instances)?;
                done += 1;
            }
            Ok(if matches!(part, Part::Aside(most) if most == done) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })
    }

    fn holds(&self, part: Part, sample: &Sample) -> bool {
        let place = if self.by_sequence { sample.sequence } else { sample.index };
        let is_aside = self.period.is_some_and(|period| place % period == period - 1);
        match part {
            Part::Fitted => !is_aside,
            Part::Spread(count) => {
                !is_aside && sample.index.is_multiple_of((self.count() / count) | 1)
            }
            Part::Aside(_) => is_aside || !self.sets_aside(),
        }
    }

    /// Shows `visit` each watched tensor of each sample that is not set aside.
    pub fn watch(
        &self,
        stage: &str,
        watcher: &Watcher,
        mut visit: impl FnMut(Id, Seen),
    ) -> Result<()> {
        self.each((stage, Part::Fitted), [&watcher.packed], |instances| {
            for (&id, &index) in &watcher.outputs {
                let (values, shape) =
                    (instances[0].output(index)?, instances[0].output_shape(index)?);
                visit(id, Seen { values, shape: &shape });
            }
            Ok(())
        })
    }

    /// How far the second model is from the first.
    pub fn distance(&self, stage: &str, part: Part, packed: [&[u8]; 2]) -> Result<Distance> {
        let mut distance = Distance::default();
        self.each((stage, part), packed, |instances| distance.add(&instances[0], &instances[1]))?;
        Ok(distance)
    }
}
