//! The integer features of TFLite Micro. `micro-wake-word` has those of its C front end, and
//! `micro-speech` those of its Signal operators. They differ in how their tables are rounded, and in
//! what a sample of -32768 does.

use qmote_format::DType::F32;

use super::AudioPreset::MicroWakeWord;
use super::input::Input;
use super::settings::Settings;
use crate::error::{Result, ensure};
use crate::graph::{Fft, Graph, Id, Smoothing, Tensor};

/// The fractional bits of the window and of the filters' weights.
const WEIGHT_BITS: u32 = 12;
/// Those of the estimate of the noise, of the shares that update it, and of the gain.
const NOISE_BITS: u32 = 10;
const SHARE_BITS: u32 = 14;
const GAIN_BITS: u32 = 21;
/// Those of a signal over its noise.
const RATIO_BITS: u32 = 12;
/// A feature is this times a natural logarithm.
const LOG_SCALE: u32 = 64;
/// Models are trained on the features over this. Their bytes usually span 0 to 26 of that.
const DIVISOR: f32 = 25.6;
const BYTE_RANGE: u32 = (26.0 * DIVISOR + 0.5) as u32;

/// The features of one frame, in the type of the input.
pub fn row(graph: &mut Graph, samples: Id, settings: &Settings, input: &Input) -> Result<Id> {
    let (length, slopes) = (settings.fft_length, slopes(settings)?);
    // What the transform has divided by, beyond what the root of the weights has multiplied by.
    let lost_bits = length.ilog2() - WEIGHT_BITS / 2;
    ensure!(
        lost_bits <= GAIN_BITS - RATIO_BITS,
        InvalidOptions,
        "--fft-length {length} is too long for {}",
        settings.preset
    );

    let window = graph.constant(Tensor::vector(&hann(settings)))?;
    let frame = graph.integer_window(samples, window, WEIGHT_BITS)?;
    let [frame, shift] = graph.auto_scale(frame, settings.preset == MicroWakeWord)?;
    let bins = graph.fft(frame, Fft { length, is_real: true, is_inverse: false })?;
    let end = slopes.last().map_or(0, |(first, weights)| first + weights.len());
    let energy = graph.energy(bins, slopes[0].0..end)?;
    let bands = graph.filter_bank(energy, &slopes).and_then(|it| graph.integer_root(it, shift))?;

    let share = |share: f32| (share * (1 << SHARE_BITS) as f32) as u32;
    let smoothing = Smoothing {
        shares: [0.025, 0.06].map(|it| [share(it), share(1.0) - share(it)]),
        least: share(0.05),
        share_bits: SHARE_BITS,
        noise_bits: NOISE_BITS,
        clamps: false,
    };
    let [signal, noise] = graph.subtract_noise(bands, smoothing)?;
    let gains = graph.constant(Tensor::vector(&gains(NOISE_BITS - lost_bits)))?;
    let ratios = graph.pcan([signal, noise, gains], GAIN_BITS - lost_bits - RATIO_BITS)?;
    if input.has_usual_bytes() {
        return graph.integer_log(ratios, lost_bits, LOG_SCALE, Some((input.element, BYTE_RANGE)));
    }
    let features = graph.integer_log(ratios, lost_bits, LOG_SCALE, None)?;
    let real = graph.cast(features, F32).and_then(|it| graph.scaled(it, 1.0 / DIVISOR))?;
    input.convert(graph, real)
}

fn fixed(value: f32, rounding: f32) -> i16 {
    (value * (1 << WEIGHT_BITS) as f32 + rounding) as i16
}

/// Sampled at the middle of each step.
fn hann(&Settings { preset, window: length, .. }: &Settings) -> Vec<i16> {
    let weight = |at: usize| match preset {
        MicroWakeWord => {
            let angle = std::f32::consts::TAU / length as f32 * (at as f32 + 0.5);
            fixed(0.5 - 0.5 * libm::cos(angle.into()) as f32, 0.5)
        }
        _ => {
            let angle = std::f64::consts::TAU / length as f64 * (at as f64 + 0.5);
            ((0.5 - 0.5 * libm::cos(angle)) * f64::from(1 << WEIGHT_BITS) + 0.5) as i16
        }
    };
    (0..length).map(weight).collect()
}

/// Between each two peaks of the bands: the first bin, and each bin's weights in both bands.
fn slopes(settings: &Settings) -> Result<Vec<(usize, Vec<[i16; 2]>)>> {
    let mel = |hertz: f32| 1127.0 * libm::log1p((hertz / 700.0).into()) as f32;
    let (low, last) = (mel(settings.frequencies.start), settings.fft_length / 2);
    let spacing = (mel(settings.frequencies.end) - low) / (settings.bands + 1) as f32;
    let width = 0.5 * settings.sample_rate as f32 / last as f32;
    let mut bins = ((1.5 + settings.frequencies.start / width) as usize..).peekable();
    let (mut slopes, rounding) =
        (Vec::new(), if settings.preset == MicroWakeWord { 0.5 } else { 0.0 });
    for slope in 0..=settings.bands {
        let [start, end] = [slope, slope + 1].map(|peak| low + spacing * peak as f32);
        let (first, mut weights) = (bins.peek().copied().unwrap_or(0), Vec::new());
        while let Some(bin) = bins.next_if(|&bin| mel(bin as f32 * width) <= end) {
            let falling = (end - mel(bin as f32 * width)) / (end - start);
            weights.push([falling, 1.0 - falling].map(|it| fixed(it, rounding)));
        }
        ensure!(
            first + weights.len() <= last + 1,
            InvalidOptions,
            "--frequencies lie past the last bin of the transform"
        );
        slopes.push((first, weights));
    }
    Ok(slopes)
}

/// The table of `Pcan`, for a noise with this many fractional bits: `(noise + 80) ^ -0.95`.
fn gains(noise_bits: u32) -> Vec<i16> {
    let gain = |noise: u32| {
        let base = noise as f32 / (1 << noise_bits) as f32 + 80.0;
        let gain = (1 << GAIN_BITS) as f32 * libm::pow(base.into(), (-0.95_f32).into()) as f32;
        i32::from((gain + 0.5) as i16)
    };
    let parabola = |start: u32| {
        let [first, middle, last] = [0, start / 2, start].map(|it| gain(start.saturating_add(it)));
        let slope = 4 * (middle - first) - (last - first);
        [first, slope, last - first - slope, 0]
    };
    let parabolas = (1..32).flat_map(|bits| parabola(1 << bits));
    [gain(0), gain(1)].into_iter().chain(parabolas).take(125).map(|it| it as i16).collect()
}
