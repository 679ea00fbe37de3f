//! How far each channel goes.

use std::collections::BTreeMap;

use super::groups::{Curve, Group};
use crate::calibrate::records::Records;
use crate::calibrate::roles::Roles;
use crate::calibrate::runs::{Runs, Watcher};
use crate::error::Result;
use crate::graph::{Bounds, Id};

/// The points of a channel's range at which its function is evaluated.
const POINTS: usize = 33;

/// By site.
pub type Extremes = BTreeMap<Id, Vec<Channel>>;

#[derive(Clone, Copy)]
pub struct Channel {
    /// On the samples.
    pub seen: Bounds,
    /// On other inputs.
    pub likely: Bounds,
}

/// What the runs have shown of a tensor.
struct Tally {
    /// For each channel, those of both sides.
    records: Vec<[Records; 2]>,
    runs: usize,
    rows: u64,
}

/// Those of the groups' tensors, and of both ends of their curves.
pub fn measure(roles: &Roles, runs: &Runs, groups: &[Group]) -> Result<Extremes> {
    let mut tallies = BTreeMap::new();
    for group in groups {
        let ends = group.all_curves().flat_map(|it| [it.layer, it.function]);
        for id in group.tensors.iter().copied().chain(ends) {
            let records = vec![Default::default(); group.channels];
            tallies.insert(roles.site(id).id, Tally { records, runs: 0, rows: 0 });
        }
    }
    if !tallies.is_empty() {
        let watcher = Watcher::new(roles.graph, tallies.keys().copied())?;
        runs.watch("Measuring channels", &watcher, |id, seen| {
            tallies.get_mut(&id).expect("it is watched").add(seen.values)
        })?;
    }
    let mut extremes = Extremes::from_iter(tallies.iter().map(|(&id, it)| (id, it.channels())));
    for curve in groups.iter().flat_map(Group::all_curves) {
        pass_through(roles, curve, &mut extremes)?;
    }
    Ok(extremes)
}

/// A channel that a function has always silenced may speak when its input goes a little further.
fn pass_through(roles: &Roles, curve: Curve, extremes: &mut Extremes) -> Result<()> {
    let points = extremes[&roles.site(curve.layer).id].iter().flat_map(|channel| {
        let [low, high] = channel.likely;
        (0..POINTS).map(move |at| low + (high - low) * at as f32 / (POINTS - 1) as f32)
    });
    let results = roles.evaluate(curve.function, &Vec::from_iter(points))?;
    let outputs = extremes.get_mut(&roles.site(curve.function).id).expect("it is watched");
    for (channel, results) in outputs.iter_mut().zip(results.chunks(POINTS)) {
        let finite = results.iter().filter(|it| it.is_finite());
        channel.likely = finite.fold(channel.seen, |[low, high], &it| [low.min(it), high.max(it)]);
    }
    Ok(())
}

impl Tally {
    fn add(&mut self, values: &[f32]) {
        let count = self.records.len();
        let (mut lows, mut highs) = (vec![f32::INFINITY; count], vec![f32::NEG_INFINITY; count]);
        for row in values.chunks(count) {
            for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(row) {
                *low = if value < *low { value } else { *low };
                *high = if value > *high { value } else { *high };
            }
        }
        for (([below, above], low), high) in self.records.iter_mut().zip(lows).zip(highs) {
            below.add(-low);
            above.add(high);
        }
        self.runs += 1;
        self.rows += (values.len() / count) as u64;
    }

    fn channels(&self) -> Vec<Channel> {
        let channel = |records: &[Records; 2]| {
            let [below, high] = records.each_ref().map(|it| it.first().unwrap_or(0.0));
            let room = records.each_ref().map(|it| it.headroom(self.runs, self.rows, high + below));
            Channel { seen: [-below, high], likely: [-below - room[0], high + room[1]] }
        };
        self.records.iter().map(channel).collect()
    }
}
