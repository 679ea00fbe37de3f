//! Reads WAV files.

use std::io::{Cursor, ErrorKind};

use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as Failure;
use symphonia::core::formats::FormatReader;
use symphonia::core::io::MediaSourceStream;
use symphonia::default::codecs::PcmDecoder;
use symphonia::default::formats::WavReader;

use crate::error::{Error, Result, Within, bail, ensure, error};

/// The files that a model with a front end takes.
pub const SOUNDS: &str = "a WAV file, or a .npy file of int16 samples";

/// The samples of a file that must have one channel at `needed` Hz.
pub fn read_wav(bytes: Vec<u8>, needed: u32) -> Result<Vec<i16>> {
    let unreadable = format!("the model takes {SOUNDS}, and this cannot be read as one");
    let stream = MediaSourceStream::new(Box::new(Cursor::new(bytes)), Default::default());
    let reader = WavReader::try_new(stream, Default::default());
    let mut reader = reader.map_err(Error::new).within(&unreadable)?;
    let format = reader.tracks().first().and_then(|it| it.codec_params.as_ref()?.audio());
    let format = format.ok_or_else(|| Error::new(&unreadable))?;
    let (channels, rate) =
        (format.channels.as_ref().map_or(0, |it| it.count()), format.sample_rate.unwrap_or(0));
    ensure!(
        (channels, rate) == (1, needed),
        "it has {channels} channel{} at {rate} Hz, but the model takes 1 channel (mono) at {needed} Hz; convert it",
        if channels == 1 { "" } else { "s" }
    );
    let mut decoder = PcmDecoder::try_new(format, &Default::default())
        .map_err(|cause| error!("its samples are compressed; save it as PCM: {cause}"))?;
    let (mut samples, mut fractions) = (Vec::new(), Vec::<f64>::new());
    loop {
        match reader.next_packet() {
            Ok(Some(packet)) => {
                decoder.decode(&packet).map_err(Error::new)?.copy_to_vec_interleaved(&mut fractions)
            }
            Ok(None) => break,
            // A recorder that writes to a pipe states more samples than it will have.
            Err(Failure::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
            Err(error) => return Err(Error::new(error)),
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
