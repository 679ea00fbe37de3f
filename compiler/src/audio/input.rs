//! How features lie in a model's input.

use qmote_format::DType::{self, F16, F32, I8, I16, U8};
use qmote_kernels::Quantization;

use super::AudioPreset::{LogMel, Mfcc};
use super::settings::Settings;
use crate::error::{Result, bail, ensure, error, list};
use crate::graph::{Graph, Id};

pub struct Input {
    pub element: DType,
    quantization: Option<(f32, i32)>,
    pub frames: usize,
    /// Whether it has a row for each feature, not for each frame.
    pub is_transposed: bool,
}

impl Input {
    /// The one input of `network`, if the features fit it.
    pub fn of(network: &Graph, settings: &Settings) -> Result<Self> {
        let names = || list(network.inputs.iter().map(|&it| format!("'{}'", network[it].name)));
        let &[only] = &network.inputs[..] else {
            bail!(
                InvalidOptions,
                "--audio needs a model with one input, and this has {}: {}; --state and --const take inputs away",
                network.inputs.len(),
                names()
            );
        };
        let (node, name, Settings { preset, features, .. }) = (&network[only], names(), settings);
        let mismatch = |remedy: &str| {
            error!(
                InvalidOptions,
                "{preset} gives features of [frames, {features}], but input {name} has the shape {:?}; {remedy}",
                node.shape
            )
        };
        let mut shape =
            node.fixed_shape().ok_or_else(|| mismatch("fix its sizes with --dim or --shape"))?;
        shape.retain(|&size| size != 1);
        // PyTorch and librosa put time last. A flat input does not tell.
        let is_time_last = *preset == LogMel;
        let (frames, is_transposed) = match shape[..] {
            _ if shape.contains(&0) => return Err(mismatch("that is empty")),
            [] if *features == 1 => (1, false),
            [flat] if flat % features == 0 => (flat / features, is_time_last),
            [rows, frames] if rows == *features && (is_time_last || frames != rows) => {
                (frames, true)
            }
            [frames, columns] if columns == *features => (frames, false),
            _ if *preset == Mfcc => {
                return Err(mismatch("choose another preset, or set --coefficients"));
            }
            _ => return Err(mismatch("choose another preset, or set --bands")),
        };

        let (element, annotation) = (node.element, network.annotations.get(&node.name));
        let quantization = annotation.and_then(|it| it.quantization);
        let is_known = match element {
            F32 | F16 => true,
            I8 | U8 => quantization.is_some() || settings.is_in_integers(),
            _ => element == I16 && quantization.is_some(),
        };
        ensure!(
            is_known,
            InvalidOptions,
            "input {name} holds {element} without a scale, so features cannot be put in it"
        );
        Ok(Self { element, quantization, frames, is_transposed })
    }

    /// Whether it holds bytes that span about 0 to 26, or says nothing else.
    pub fn has_usual_bytes(&self) -> bool {
        let lowest = if self.element == I8 { -128 } else { 0 };
        let is_usual = |(scale, zero): (f32, i32)| {
            (24.0..28.0).contains(&(255.0 * scale)) && zero.abs_diff(lowest) <= 2
        };
        matches!(self.element, I8 | U8) && self.quantization.is_none_or(is_usual)
    }

    /// Floats in its type.
    pub fn convert(&self, graph: &mut Graph, x: Id) -> Result<Id> {
        match (self.element, self.quantization) {
            (I16, Some((scale, zero))) => graph.encode_16(x, scale, zero),
            (I8 | U8, Some((scale, zero))) => {
                let zero = (zero - if self.element == U8 { 128 } else { 0 }) as i8;
                let signed = graph.encode(x, Quantization { scale, zero })?;
                graph.with_sign(signed, self.element)
            }
            _ => graph.cast(x, self.element),
        }
    }
}
