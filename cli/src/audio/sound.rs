//! Reads the sound that a model with a front end takes.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hound::{SampleFormat, WavReader, WavSpec};
use qmote::{AudioInfo, ElementType};

use crate::array::Array;
use crate::files;
use crate::inputs::Input;

const NEEDED: &str = "a WAV file, or a .npy file of int16 samples";

/// The samples of the one argument, with the zeros that the front end wants after a clip.
pub fn read(arguments: &[OsString], audio: AudioInfo) -> Result<Input> {
    let [path] = arguments else {
        bail!("the model takes one sound, not {}; give {NEEDED}", arguments.len())
    };
    let path = Path::new(path);
    let samples = || {
        let bytes = files::read(path)?;
        if bytes.starts_with(b"\x93NUMPY") {
            of_array(&bytes)
        } else {
            of_wav(&bytes, audio.sample_rate())
        }
    };
    let mut samples = samples().with_context(|| path.display().to_string())?;
    samples.resize(samples.len() + audio.padding(), 0);
    Ok(Input { path: path.into(), array: Array::new(vec![samples.len()], &samples) })
}

fn of_array(bytes: &[u8]) -> Result<Vec<i16>> {
    let Array { element, shape, bytes } = Array::parse(bytes)?;
    ensure!(
        element == ElementType::I16 && shape.len() == 1,
        "it holds {element}{shape:?}, but the model takes i16 samples in one dimension"
    );
    Ok(bytemuck::pod_collect_to_vec(&bytes))
}

fn of_wav(bytes: &[u8], needed: u32) -> Result<Vec<i16>> {
    let reader = WavReader::new(bytes)
        .with_context(|| format!("the model takes {NEEDED}, and this cannot be read as one"))?;
    let WavSpec { channels, sample_rate, bits_per_sample, sample_format } = reader.spec();
    ensure!(
        (channels, sample_rate) == (1, needed),
        "it has {channels} channel{} at {sample_rate} Hz, but the model takes 1 channel (mono) at {needed} Hz; convert it",
        if channels == 1 { "" } else { "s" }
    );
    let (count, full_scale) = (reader.len(), 2_f64.powi(i32::from(bits_per_sample) - 1));
    let fractions: Box<dyn Iterator<Item = hound::Result<f64>>> = match sample_format {
        SampleFormat::Float => Box::new(reader.into_samples::<f32>().map(|it| it.map(f64::from))),
        SampleFormat::Int => {
            Box::new(reader.into_samples::<i32>().map(move |it| Ok(f64::from(it?) / full_scale)))
        }
    };
    let sample = |(index, fraction): (usize, hound::Result<f64>)| {
        let fraction = fraction.with_context(|| {
            format!("sample {index} of its {count} cannot be read; save it again as PCM")
        })?;
        ensure!(!fraction.is_nan(), "sample {index} is NaN");
        Ok((fraction * 32768.0).round_ties_even() as i16)
    };
    fractions.enumerate().map(sample).collect()
}
