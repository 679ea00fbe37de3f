//! Models that take sound.

mod options;
pub mod sound;

use anyhow::{Context, Result};
use qmote::{AudioInfo, Instance};

pub use self::options::AudioOptions;
use crate::array::Array;
use crate::inputs::Input;
use crate::run::Stacks;

/// The outputs of each run of the network, stacked.
pub fn listen(instance: &mut Instance, audio: AudioInfo, sound: &Input) -> Result<Vec<Array>> {
    let samples: Vec<i16> = bytemuck::pod_collect_to_vec(&sound.array.bytes);
    let (mut rest, mut stacks) = (&samples[..], Stacks::new(&instance.model()));
    while instance
        .listen(&mut rest)
        .with_context(|| format!("at sample {}", samples.len() - rest.len()))?
    {
        stacks.push(instance, 1 + rest.len() / audio.interval().max(1))?;
    }
    Ok(stacks.0)
}

fn seconds(audio: AudioInfo, samples: usize) -> f64 {
    samples as f64 / f64::from(audio.sample_rate())
}

/// A line for each result, with the time of the last sample that it has heard.
pub fn timeline(audio: AudioInfo, results: &Array) -> Result<String> {
    let mut text = format!("{}{:?}\n", results.element, results.shape);
    for (index, row) in results.unstack()?.enumerate() {
        let time = seconds(
            audio,
            audio.first_result().saturating_add(index.saturating_mul(audio.interval())),
        );
        let largest = row.largest().map(|it| format!("  {it}")).unwrap_or_default();
        text += &format!("{time:9.3} s  {}{largest}\n", row.first_values());
    }
    if results.steps()? == 0 {
        let needed = audio.first_result().saturating_sub(audio.padding());
        text += &format!(
            "  The sound is too short: a result takes {needed} samples, or {:.3} s.\n",
            seconds(audio, needed)
        );
    }
    Ok(text)
}

/// What `inspect` says of a front end.
pub fn describe(audio: AudioInfo) -> String {
    let (rate, first, interval) = (audio.sample_rate(), audio.first_result(), audio.interval());
    format!(
        "Audio\n  i16 samples at {rate} Hz, which set the input; a result after {first}, and then after every {interval}\n"
    )
}
