//! Reads the sound that a model with a front end takes.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use qmote::{AudioInfo, ElementType};
use qmote_compiler::samples::{SOUNDS, read_wav};

use crate::array::Array;
use crate::files;
use crate::inputs::Input;

/// The samples of the one argument, with the zeros that the front end wants after a clip.
pub fn read(arguments: &[OsString], audio: AudioInfo) -> Result<Input> {
    let [path] = arguments else {
        bail!("the model takes one sound, not {}; give {SOUNDS}", arguments.len())
    };
    let path = Path::new(path);
    let samples = || {
        let bytes = files::read(path)?;
        if bytes.starts_with(b"\x93NUMPY") {
            of_array(&bytes)
        } else {
            Ok(read_wav(bytes, audio.sample_rate())?)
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
