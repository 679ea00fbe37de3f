//! Puts a front end before a network.
//!
//! ```text
//! samples ─▶ queue ─▶ frame graph ─▶ row ─▶ queue ─▶ window graph ─▶ the network's input
//! ```
//!
//! The three graphs are compiled apart. They never run at the same time, so they share the scratch.

mod floats;
mod input;
mod join;
mod mel;
mod micro;
mod options;
mod settings;

use qmote_format::DType::{self, I16};
use qmote_format::instructions::{Listen, QUEUE_START};

use self::input::Input;
pub use self::options::{AudioPreset, FrontEnd, LogScale, MelScale};
use self::settings::Settings;
use crate::error::{Result, bail, ensure};
use crate::graph::{Dim, Graph, Id, Op};
use crate::lower::{Call, Place, Program, lower_into};
use crate::schedule::{self, Scheduled};
use crate::target::TargetSpec;
use crate::{Options, passes};

/// [`schedule::schedule`] for the network and its front end.
pub fn schedule(
    front_end: &FrontEnd,
    (network, mut program): (&Graph, Program),
    target: TargetSpec,
    options: &Options,
) -> Result<Scheduled> {
    let settings = Settings::new(front_end)?;
    let input = Input::of(network, &settings)?;
    let usual_stride = if network.states.is_empty() { 1 } else { input.frames };
    let (stride, frames) = (front_end.given.stride.unwrap_or(usual_stride), input.frames);
    ensure!(
        (1..=frames).contains(&stride),
        InvalidOptions,
        "--stride must be from 1 to {frames}, the frames of the model's input, not {stride}"
    );
    let [of_frame, of_window] = graphs(&settings, &input)?;

    let padding = if settings.center { settings.frame() / 2 } else { 0 };
    let mut queue = |graph: &Graph, filled: usize| {
        let bytes = graph[graph.inputs[0]].bytes();
        let whole = program.state(QUEUE_START + bytes, &(filled as u32).to_le_bytes())?;
        let contents = whole.part(QUEUE_START, bytes).expect("it was made so long");
        Ok::<_, crate::Error>([whole, contents])
    };
    let ([samples, frame], [rows, window]) =
        (queue(&of_frame, padding * size_of::<i16>())?, queue(&of_window, 0)?);
    let mut stage = |graph: &Graph, input: Place| {
        let stage = lower_into(join::bookkeeping(&program), graph, target, &[input])?;
        program.state_end = stage.state_end;
        Ok::<_, crate::Error>(schedule::as_it_is(stage, target))
    };
    let stages = [stage(&of_frame, frame)?, stage(&of_window, window)?];

    let arenas = stages
        .iter()
        .map(|(_, plan)| program.state_bytes().next_multiple_of(target.alignment) + plan.bytes);
    let least = arenas.max().unwrap_or(0);
    // If the network needs still more, that is the error to give.
    if let Some(ram) = options.ram.filter(|&ram| ram < least)
        && schedule::schedule(program.clone(), target, &options.clone().ram(least)).is_ok()
    {
        bail!(
            TooLarge,
            "--ram {ram} is too little: the least possible is {least} bytes, set by the front end"
        );
    }
    let network = schedule::schedule(program, target, options)?;
    Ok(join::before(network, stages, |[frame_end, end], [row, features]| {
        let (sample_rate, hop) = (settings.sample_rate, settings.hop as u32);
        let (stride, padding) = (stride as u32, padding as u32);
        Call::Listen(Listen {
            sample_rate,
            hop,
            stride,
            padding,
            frame_end,
            end,
            samples,
            rows,
            row,
            features,
        })
    }))
}

/// The front end of `options` with no network: its results are the floats that `model` takes. Windows
/// that overlap much tell little more than one, so by default there are four to a window's length.
#[cfg(feature = "calibrate")]
pub fn alone(options: &Options, model: &qmote::Model) -> Result<crate::AlignedBytes> {
    let mut graph = Graph::default();
    for input in model.inputs() {
        graph.label = input.name().into();
        let shape = input.dimensions().map(|it| it.bound().into()).collect();
        let x = graph.add(Op::Input, &[], DType::F32, shape)?;
        graph.inputs.push(x);
        graph.outputs.push((graph.label.clone(), x));
    }
    let mut front_end = options.audio.clone().expect("only then are there sounds");
    let frames = Input::of(&graph, &Settings::new(&front_end)?)?.frames;
    front_end.given.stride.get_or_insert(if model.state_bytes() > 0 {
        frames
    } else {
        frames.div_ceil(4)
    });
    crate::pack_graph(&graph, &Options::default().audio(front_end))
}

/// From the samples of a frame to its row, and from the rows of a window to the network's input.
fn graphs(settings: &Settings, input: &Input) -> Result<[Graph; 2]> {
    let of_frame = graph("front end: frame", I16, &[settings.frame()], |graph, samples| {
        match settings.preset {
            AudioPreset::MicroWakeWord | AudioPreset::MicroSpeech => {
                micro::row(graph, samples, settings, input)
            }
            AudioPreset::Mfcc => floats::mfcc_row(graph, samples, settings),
            AudioPreset::LogMel => floats::log_mel_row(graph, samples, settings, input),
        }
    })?;
    let row = &of_frame[of_frame.outputs[0].1];
    let shape = [input.frames, row.shape[0].largest()];
    let of_window = graph("front end: window", row.element, &shape, |graph, rows| {
        let features = match settings.preset {
            AudioPreset::MicroWakeWord | AudioPreset::MicroSpeech => rows,
            AudioPreset::Mfcc => floats::mfcc_window(graph, rows, settings, input)?,
            AudioPreset::LogMel => floats::log_mel_window(graph, rows, settings, input)?,
        };
        if input.is_transposed { graph.swap_axes(features, 0, 1) } else { Ok(features) }
    })?;
    Ok([of_frame, of_window])
}

/// The optimized graph of one input, whose output `build` makes.
fn graph(
    name: &str,
    element: DType,
    shape: &[usize],
    build: impl FnOnce(&mut Graph, Id) -> Result<Id>,
) -> Result<Graph> {
    let mut graph = Graph::default();
    graph.label = name.into();
    let x = graph.add(Op::Input, &[], element, shape.iter().copied().map(Dim::from).collect())?;
    let y = build(&mut graph, x)?;
    (graph.inputs, graph.outputs) = (vec![x], vec![(name.into(), y)]);
    passes::optimize(graph, &Options::default(), &mut |_, _| {})
}
