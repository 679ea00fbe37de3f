//! Reads the sound that a model with a front end takes.

use std::ffi::OsString;
use std::io::{Cursor, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use qmote::{AudioInfo, ElementType};
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::codecs::PcmDecoder;
use symphonia::default::formats::WavReader;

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
            of_wav(bytes, audio.sample_rate())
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

fn of_wav(bytes: Vec<u8>, needed: u32) -> Result<Vec<i16>> {
    let unreadable = || format!("the model takes {NEEDED}, and this cannot be read as one");
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let mut reader = WavReader::try_new(stream, Default::default()).with_context(unreadable)?;
    let format = reader.tracks().first().and_then(|it| it.codec_params.as_ref()?.audio());
    let format = format.with_context(unreadable)?;
    let (channels, rate) =
        (format.channels.as_ref().map_or(0, |it| it.count()), format.sample_rate.unwrap_or(0));
    ensure!(
        (channels, rate) == (1, needed),
        "it has {channels} channel{} at {rate} Hz, but the model takes 1 channel (mono) at {needed} Hz; convert it",
        if channels == 1 { "" } else { "s" }
    );
    let decoder = PcmDecoder::try_new(format, &Default::default());
    let mut decoder = decoder.context("its samples are compressed; save it as PCM")?;
    let (mut samples, mut fractions) = (Vec::new(), Vec::<f64>::new());
    loop {
        match reader.next_packet() {
            Ok(Some(packet)) => decoder.decode(&packet)?.copy_to_vec_interleaved(&mut fractions),
            Ok(None) => break,
            // A recorder that writes to a pipe states more samples than it will have.
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(error.into()),
        }
        // Floats may pass full scale a little, and are then clipped.
        if let Some(wrong) = fractions.iter().find(|it| !(-16.0..=16.0).contains(*it)) {
            bail!("it has a sample of {wrong}, but floats must lie between -1 and 1; scale them");
        }
        samples.extend(fractions.iter().map(|it| (it * 32768.0).round_ties_even() as i16));
    }
    ensure!(!samples.is_empty(), "its header says that it has no samples; save it again");
    Ok(samples)
}
