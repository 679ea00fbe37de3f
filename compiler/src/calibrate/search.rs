//! `--max-error`: finds few layers to raise, so that the outputs are near enough.
//!
//! Rounding errors hide each other, so each layer is first judged alone, among layers in float. Then
//! the worst are raised until that is enough, and each is lowered again if the rest make up for it.

use std::sync::Arc;

use super::runs::Part;
use super::{Choice, Precision, Trials};
use crate::error::{Result, ensure};

/// The samples on which one layer alone is judged.
const FEW: usize = 16;

/// `choice`, with some of `layers` raised.
pub fn raise(trials: &Trials, choice: Choice, layers: &[Arc<str>], most: f64) -> Result<Choice> {
    let distance = |choice: &Choice| {
        Ok::<_, crate::Error>(
            trials.distance("Raising layers", choice, Part::Aside(usize::MAX))?.relative(),
        )
    };
    let mut best = distance(&choice)?;
    if best <= most {
        return Ok(choice);
    }
    // Floats are for what 16 bits cannot do.
    let wide = distance(&choice.with(layers, Precision::Int16))?;
    let (start, precision) = match wide <= most {
        true => (choice.clone(), Precision::Int16),
        false => (choice.with(layers, Precision::Int16), Precision::Float),
    };
    best = best.min(wide).min(distance(&start.with(layers, precision))?);
    let is_reachable = best <= most;
    ensure!(
        is_reachable,
        InvalidOptions,
        "--max-error {} cannot be reached; the best possible is {best:.3e}{}",
        most as f32,
        if choice.io.is_some() { ", since --io quantizes the inputs and outputs" } else { "" }
    );

    let (floats, mut errors) = (start.with(layers, Precision::Float), Vec::new());
    for layer in layers {
        let alone = floats.with([layer], start.of(layer));
        let stage = format!("Judging layer {} of {}", errors.len() + 1, layers.len());
        errors.push((trials.distance(&stage, &alone, Part::Aside(FEW))?.relative(), layer.clone()));
    }
    errors.sort_by(|a, b| b.0.total_cmp(&a.0));
    let worst_first = Vec::from_iter(errors.into_iter().map(|(_, layer)| layer));

    let (mut too_few, mut enough) = (0, layers.len());
    while enough - too_few > 1 {
        let count = too_few.midpoint(enough);
        match distance(&start.with(&worst_first[..count], precision))? <= most {
            true => enough = count,
            false => too_few = count,
        }
    }
    let mut raised = start.with(&worst_first[..enough], precision);
    for layer in worst_first.iter().rev() {
        for lower in [Precision::Int8, Precision::Int16] {
            let lowered = raised.with([layer], lower);
            if (choice.of(layer)..raised.of(layer)).contains(&lower) && distance(&lowered)? <= most
            {
                raised = lowered;
            }
        }
    }
    Ok(raised)
}
