//! What each channel of a group should be multiplied by.

use super::extremes::{Channel, Extremes};
use super::groups::Group;
use crate::calibrate::roles::{Role, Roles};
use crate::graph::{Form, Id};

/// A channel may be this much larger than seems likely.
const HEADROOM: f32 = 1.25;
pub const LARGEST_GAIN: f32 = 256.0;

pub fn wanted(roles: &Roles, group: &Group, extremes: &Extremes) -> Vec<f32> {
    let graph = roles.graph;
    let is_clamp = |id: Id| matches!(roles.of(id), Some(Role::Clip(_)));
    let is_depthwise = |id: Id| matches!(roles.of(id), Some(Role::Layer(Form::Depthwise(_))));
    // The means from which a gate is computed are few, and have steps to spare.
    let is_squeezed = |id: Id| {
        group.before_gate.is_some_and(|it| graph[id].bytes() < graph[it].bytes()) && !is_clamp(id)
    };
    let least = |tensors: &mut dyn Iterator<Item = Id>| {
        let mut least = vec![f32::INFINITY; group.channels];
        for id in tensors {
            let lacks = lacks(&extremes[&roles.site(id).id]);
            least.iter_mut().zip(lacks).for_each(|(least, lack)| *least = least.min(lack));
        }
        // Nothing is known of a channel that was always 0.
        let gain = |lack: f32| if lack.is_finite() { lack.clamp(1.0, LARGEST_GAIN) } else { 1.0 };
        Vec::from_iter(least.into_iter().map(gain))
    };
    let all = least(&mut group.tensors.iter().copied().filter(|&it| !is_squeezed(it)));
    if group.readers.iter().all(|&it| is_depthwise(it) || is_squeezed(graph[it].inputs[0])) {
        return all;
    }
    let roots = all.into_iter().map(f32::sqrt);
    // A depthwise layer may find small differences in a channel that is large after a residual sum.
    // The gain is then halfway to what its input lacks, unless that could meet a ceiling.
    let filtered = group.readers.iter().filter(|&&it| is_depthwise(it));
    if filtered.clone().count() == 0 || group.tensors.iter().any(|&it| is_clamp(it)) {
        return roots.collect();
    }
    let own = least(&mut filtered.map(|&it| graph[it].inputs[0]));
    roots.zip(own).map(|(root, own)| (root * own).sqrt()).collect()
}

/// The factor by which each channel would fill the range.
fn lacks(channels: &[Channel]) -> impl Iterator<Item = f32> {
    let top = |[low, high]: [f32; 2]| high.max(-low).abs();
    let largest = channels.iter().map(|it| top(it.seen)).fold(0.0, f32::max);
    channels.iter().map(move |it| largest / (HEADROOM * top(it.likely)))
}
