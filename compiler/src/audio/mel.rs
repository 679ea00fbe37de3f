//! Triangular filters on the mel scale, in float.

use std::ops::Range;

use super::AudioPreset::Mfcc;
use super::MelScale;
use super::settings::Settings;
use crate::error::Result;
use crate::graph::{Graph, Id, Tensor};

/// Each GEMM has this many bands and only their bins, which leaves out most zeros.
const GROUP: usize = 16;

/// Slaney's scale is linear below this frequency, at which it has reached the second number.
const KNEE: [f64; 2] = [1000.0, 15.0];

impl MelScale {
    fn of(self, hertz: f64) -> f64 {
        match self {
            Self::Htk => 1127.0 * libm::log1p(hertz / 700.0),
            Self::Slaney if hertz < KNEE[0] => hertz * KNEE[1] / KNEE[0],
            Self::Slaney => KNEE[1] + 27.0 * libm::log(hertz / KNEE[0]) / libm::log(6.4),
        }
    }

    fn hertz(self, mel: f64) -> f64 {
        match self {
            Self::Htk => 700.0 * libm::expm1(mel / 1127.0),
            Self::Slaney if mel < KNEE[1] => mel * KNEE[0] / KNEE[1],
            Self::Slaney => KNEE[0] * libm::pow(6.4, (mel - KNEE[1]) / 27.0),
        }
    }
}

/// The weight of each bin in a band. TensorFlow's triangles are straight in mels, and the others in
/// hertz.
fn triangle(settings: &Settings, band: usize) -> impl Fn(usize) -> f32 {
    let (scale, is_in_mels) = (settings.mel_scale, settings.preset == Mfcc);
    let [low, high] =
        [settings.frequencies.start, settings.frequencies.end].map(|it| scale.of(it.into()));
    let [start, peak, end] = [band, band + 1, band + 2].map(|corner| {
        let mel = low + (high - low) * corner as f64 / (settings.bands + 1) as f64;
        if is_in_mels { mel } else { scale.hertz(mel) }
    });
    let height = if scale == MelScale::Slaney { 2.0 / (end - start) } else { 1.0 };
    let width = f64::from(settings.sample_rate) / settings.fft_length as f64;
    move |bin| {
        let at = if is_in_mels { scale.of(bin as f64 * width) } else { bin as f64 * width };
        let share = ((at - start) / (peak - start)).min((end - at) / (end - peak));
        (height * share.max(0.0)) as f32
    }
}

/// The bins below the end of the highest band.
pub fn bins(settings: &Settings) -> usize {
    let share = f64::from(settings.frequencies.end) / f64::from(settings.sample_rate);
    (share * settings.fft_length as f64) as usize + 1
}

/// The bands of a vector of [`bins`].
pub fn filter(graph: &mut Graph, spectrum: Id, settings: &Settings) -> Result<Id> {
    let mut group = |bands: Range<usize>| {
        let triangles = Vec::from_iter(bands.map(|band| triangle(settings, band)));
        let is_used = |&bin: &usize| triangles.iter().any(|weight| weight(bin) > 0.0);
        let first = (0..bins(settings)).find(is_used).unwrap_or(0);
        let used = first..(first..bins(settings)).rfind(is_used).unwrap_or(first) + 1;
        let weights = used.clone().flat_map(|bin| triangles.iter().map(move |weight| weight(bin)));
        let weights =
            graph.constant(Tensor::new([used.len(), triangles.len()], &Vec::from_iter(weights)))?;
        graph.slice(spectrum, 0, first, used.len()).and_then(|it| graph.matmul(it, weights))
    };
    let starts = (0..settings.bands).step_by(GROUP);
    let groups = starts.map(|start| group(start..settings.bands.min(start + GROUP)));
    let groups = groups.collect::<Result<Vec<_>>>()?;
    graph.concat(&groups, 0)
}
