//! Scales up the channels that use little of their tensor's range.
//!
//! ```text
//! layer ── ReLU ── pooling, sums, moves ── layer   =>   its columns × s ── the same ── its rows / s
//! ```
//!
//! The layer that makes a channel has a scale for it, and so loses nothing. Nor does a depthwise
//! layer that reads it. Any other reader has one scale for all its rows, so there a channel is scaled
//! by only the root of what it lacks.
//!
//! A function such as a hard swish passes no factor on. It gets [tables] that apply them.
//! So does the gate of a product, whose result can then have other gains than the gated tensor.

mod classes;
mod extremes;
mod gains;
mod groups;
mod rewrite;
mod tables;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::rewrite::Changes;
pub use self::tables::Tables;
use super::roles::Roles;
use super::runs::Runs;
use crate::error::Result;
use crate::graph::{Graph, Id};

/// For tensors by their names in the model, the factor of each channel.
pub type Gains = BTreeMap<Arc<str>, Arc<[f32]>>;

#[derive(Default)]
pub struct Equalized {
    /// It still computes the same floats.
    pub graph: Graph,
    pub gains: Gains,
    /// By the node whose place they can take.
    pub tables: BTreeMap<Id, Tables>,
}

pub fn run(roles: &Roles, runs: &Runs) -> Result<Equalized> {
    let groups = groups::find(roles);
    let extremes = extremes::measure(roles, runs, &groups)?;
    let mut changes = Changes::default();
    for group in &groups {
        let mut gains = gains::wanted(roles, group, &extremes);
        if let Some(gated) = group.gated {
            let before = changes.columns.get(&gated.x).cloned();
            let before = before.unwrap_or_else(|| vec![1.0; group.channels].into());
            gains.iter_mut().zip(&*before).for_each(|(gain, before)| *gain /= before);
            changes.add(tables::share(roles, &[gated.gate], &extremes, &mut gains)?);
            changes.columns.insert(gated.gate.function, gains[..].into());
            gains.iter_mut().zip(&*before).for_each(|(gain, before)| *gain *= before);
        } else if !group.curves.is_empty() {
            changes.add(tables::share(roles, &group.curves, &extremes, &mut gains)?);
        }
        let gains = Arc::<[f32]>::from(gains);
        changes.columns.extend(group.tensors.iter().map(|&id| (id, gains.clone())));
        changes.rows.extend(group.readers.iter().map(|&id| (id, gains.clone())));
    }
    changes.apply(roles)
}
