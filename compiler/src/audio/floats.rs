//! The features that are computed in float: `mfcc` and `log-mel`.

use std::f64::consts::{PI, TAU};

use qmote_format::DType::F32;
use qmote_kernels::functions::FunctionId;

use super::input::Input;
use super::settings::Settings;
use super::{LogScale, mel};
use crate::error::Result;
use crate::graph::{Binary, Fft, Graph, Id, Tensor};

/// What is added before a natural logarithm.
const OFFSET: f32 = 1e-6;

/// The squared magnitude of the bins that the bands have. `gain` scales the samples.
fn power(graph: &mut Graph, samples: Id, settings: &Settings, gain: f64) -> Result<Id> {
    let (length, start) = (settings.window, (settings.frame() - settings.window) / 2);
    let hann = |at: usize| gain * (0.5 - 0.5 * libm::cos(TAU * at as f64 / length as f64));
    let window =
        graph.constant(Tensor::vector(&Vec::from_iter((0..length).map(|at| hann(at) as f32))))?;
    // Where a window lies in its transform changes no magnitude.
    let frame = graph
        .slice(samples, 0, start, length)
        .and_then(|it| graph.binary(Binary::Mul, it, window))?;
    let fft = Fft { length: settings.fft_length, is_real: true, is_inverse: false };
    let bins = graph.unsqueeze(frame, 1).and_then(|it| graph.dft(it, fft))?;
    let bins = graph.slice(bins, 0, 0, mel::bins(settings))?;
    let squares = graph.binary(Binary::Mul, bins, bins)?;
    let (re, im) = (graph.slice(squares, 1, 0, 1)?, graph.slice(squares, 1, 1, 1)?);
    graph.binary(Binary::Add, re, im).and_then(|it| graph.squeeze(it, &[1]))
}

fn logarithm(graph: &mut Graph, x: Id) -> Result<Id> {
    graph.with_float(Binary::Add, x, OFFSET).and_then(|it| graph.unary(FunctionId::Log, it))
}

/// The bands of one frame. They have the type of the input, unless they wait for the largest.
pub fn log_mel_row(
    graph: &mut Graph,
    samples: Id,
    settings: &Settings,
    input: &Input,
) -> Result<Id> {
    let power =
        graph.cast(samples, F32).and_then(|it| power(graph, it, settings, 1.0 / 32768.0))?;
    let bands = mel::filter(graph, power, settings)?;
    let row = match settings.log_scale {
        LogScale::Natural => logarithm(graph, bands)?,
        LogScale::Decibels => {
            let raised = graph.bounded(bands, [1e-10, f32::INFINITY])?;
            let natural = graph.unary(FunctionId::Log, raised)?;
            graph.scaled(natural, 10.0 / std::f32::consts::LN_10)?
        }
    };
    if settings.top_db.is_some() { Ok(row) } else { input.convert(graph, row) }
}

pub fn log_mel_window(
    graph: &mut Graph,
    rows: Id,
    settings: &Settings,
    input: &Input,
) -> Result<Id> {
    let Some(depth) = settings.top_db else { return Ok(rows) };
    let lowest = graph
        .reduce(Binary::Max, rows, &[0, 1])
        .and_then(|it| graph.with_float(Binary::Sub, it, depth))?;
    graph.binary(Binary::Max, rows, lowest).and_then(|it| input.convert(graph, it))
}

/// The magnitude in each band of one frame, and then its largest sample.
pub fn mfcc_row(graph: &mut Graph, samples: Id, settings: &Settings) -> Result<Id> {
    let samples = graph.cast(samples, F32)?;
    let magnitudes =
        power(graph, samples, settings, 1.0).and_then(|it| graph.unary(FunctionId::Sqrt, it))?;
    let parts =
        [mel::filter(graph, magnitudes, settings)?, graph.reduce(Binary::Max, samples, &[0])?];
    graph.concat(&parts, 0)
}

/// MLPerf Tiny divides a clip by its largest sample. Magnitudes follow that, so it can wait until here.
pub fn mfcc_window(graph: &mut Graph, rows: Id, settings: &Settings, input: &Input) -> Result<Id> {
    let (bands, kept) = (settings.bands, settings.features);
    let peak = graph.slice(rows, 1, bands, 1).and_then(|it| graph.reduce(Binary::Max, it, &[0]))?;
    let peak = graph.with_float(Binary::Max, peak, 1.0)?;
    let scaled =
        graph.slice(rows, 1, 0, bands).and_then(|it| graph.binary(Binary::Div, it, peak))?;
    let cosine = |at: usize| {
        let angle = PI * (at % kept) as f64 * ((at / kept) as f64 + 0.5) / bands as f64;
        ((2.0 / bands as f64).sqrt() * libm::cos(angle)) as f32
    };
    let cosines = graph
        .constant(Tensor::new([bands, kept], &Vec::from_iter((0..bands * kept).map(cosine))))?;
    let coefficients = logarithm(graph, scaled).and_then(|it| graph.matmul(it, cosines))?;
    input.convert(graph, coefficients)
}
