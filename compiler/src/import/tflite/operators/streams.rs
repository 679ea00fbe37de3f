//! TFLite Micro's Signal operators that remember samples. Each is a state and a few copies.

use qmote_format::DType::{Bool, F32, I16, I32};

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::graph::{Binary, Dim, Graph, Id, Op, State, to_bytes};

const WHILE_INVALID: &str = "While its result is not valid, that holds the latest samples";

pub const OPERATORS: &[Operator] = &[
    operator("SignalDelay", delay),
    operator("SignalFramer", framer).limits(WHILE_INVALID),
    operator("SignalStacker", stacker).limits(WHILE_INVALID),
    operator("SignalOverlapAdd", overlap_add),
];

/// The last axis of `x`, and its length.
fn samples(graph: &Graph, x: Id) -> Result<(usize, usize)> {
    graph.refuse_in_loop()?;
    let found = graph[x].fixed_shape().and_then(|it| Some((it.len().checked_sub(1)?, *it.last()?)));
    found.ok_or_else(|| error!("its input needs axes of fixed sizes, not {:?}", graph[x].shape))
}

/// A state that is shaped as `x`, but for the length of its last axis.
fn memory(graph: &mut Graph, x: Id, length: usize) -> Result<Id> {
    let mut shape = graph[x].shape.clone();
    shape.pop();
    shape.push(length.into());
    graph.add(Op::Input, &[], graph[x].element, shape)
}

/// Makes the last samples of `x` the next value of `current`, which starts as zeros.
fn remember(graph: &mut Graph, current: Id, x: Id) -> Result<()> {
    let ((axis, kept), (_, length)) = (samples(graph, current)?, samples(graph, x)?);
    let next = graph.slice(x, axis, length - kept, kept)?;
    graph.states.push(State { current, next, initial: Default::default() });
    Ok(())
}

/// `x` after the `length` samples that came before it.
fn with_history(graph: &mut Graph, x: Id, length: usize) -> Result<Id> {
    let (axis, _) = samples(graph, x)?;
    if length == 0 {
        return Ok(x);
    }
    let history = memory(graph, x, length)?;
    let joined = graph.concat(&[history, x], axis)?;
    remember(graph, history, joined).map(|()| joined)
}

/// Whether a state that starts at `first` is 0. Each run takes `step` off it, and `again` follows 0.
fn countdown(graph: &mut Graph, first: usize, step: usize, again: usize) -> Result<Id> {
    let current = graph.add(Op::Input, &[], I32, Vec::new())?;
    let is_due = graph.with_number(Binary::Equal, current, 0)?;
    let lower = graph.with_number(Binary::Sub, current, step as i64)?;
    let (lower, again) = (graph.with_number(Binary::Max, lower, 0)?, graph.scalar(again as i32)?);
    let next = graph.select(is_due, again, lower)?;
    graph.states.push(State { current, next, initial: to_bytes(&[first as i32]) });
    Ok(is_due)
}

fn delay(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, (axis, length)) = (node.input(0)?, samples(graph, node.input(0)?)?);
    let joined = with_history(graph, x, node.custom_options().size("delay_length")?)?;
    one(graph.slice(joined, axis, 0, length))
}

fn framer(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, options) = (node.input(0)?, node.custom_options());
    let (axis, length) = samples(graph, x)?;
    let (size, step) = (options.size("frame_size")?, options.size("frame_step")?);
    ensure!(
        (1..=size.min(length)).contains(&step) && length % step == 0,
        "{length} samples are no whole steps of {step} for frames of {size}"
    );
    // Without zeros in front, the first frame starts with the first sample.
    let (history, is_valid) = match options.flag("prefill")? {
        true => (size - step, graph.number(1, Bool)?),
        false => {
            let early = size.div_ceil(step) - 1;
            (early * step, countdown(graph, early, length / step, 0)?)
        }
    };
    let joined = with_history(graph, x, history)?;
    Ok(vec![graph.frames(joined, axis, [size, step])?, is_valid])
}

fn stacker(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, options) = (node.input(0)?, node.custom_options());
    graph.refuse_in_loop()?;
    let (length, channels) = (graph.fixed_length(x)?, options.size("num_channels")?);
    ensure!(length == channels, "it has {channels} channels, but its input has {length}");
    let later = options.size("stacker_right_context")?;
    let others = options.size("stacker_left_context")? + later;
    let step = options.size("stacker_step")?;
    ensure!((1..=others + 1).contains(&step), "its step must be from 1 to {}", others + 1);
    let is_valid = countdown(graph, later, 1, step - 1)?;
    if others == 0 {
        return Ok(vec![x, is_valid]);
    }
    // Copies of the first frame stand for those before it.
    let (copies, has_started) = (graph.tile(x, 0, &Dim::from(others))?, countdown(graph, 1, 1, 0)?);
    let history = memory(graph, x, others * channels)?;
    let earlier = graph.select(has_started, history, copies)?;
    let joined = graph.concat(&[earlier, x], 0)?;
    remember(graph, history, joined).map(|()| vec![joined, is_valid])
}

fn overlap_add(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, step) = (node.input(0)?, node.custom_options().size("frame_step")?);
    let ((last, size), element) = (samples(graph, x)?, graph.expect(x, &[F32, I16])?);
    ensure!(last > 0 && (1..=size).contains(&step), "it needs frames of {step} samples or more");
    let (axis, mut parts) = (last - 1, Vec::new());
    let frame = |graph: &mut Graph, index: usize| {
        graph.slice(x, axis, index, 1).and_then(|it| graph.squeeze(it, &[axis]))
    };
    let count = graph[x].shape[axis].largest();
    ensure!(count > 0, "it needs a frame");
    let mut sum = frame(graph, 0)?;
    let current = memory(graph, sum, size - step)?;
    let mut rest = current;
    for index in 0..count {
        let (earlier, own) = (graph.fit(rest, axis, size)?, frame(graph, index)?);
        sum = match element {
            F32 => graph.binary(Binary::Add, earlier, own)?,
            _ => {
                let (earlier, own) = (graph.cast(earlier, I32)?, graph.cast(own, I32)?);
                let wide = graph.binary(Binary::Add, earlier, own)?;
                graph
                    .bounded(wide, [i16::MIN.into(), i16::MAX.into()])
                    .and_then(|it| graph.cast(it, I16))?
            }
        };
        parts.push(graph.slice(sum, axis, 0, step)?);
        rest = graph.slice(sum, axis, step, size - step)?;
    }
    remember(graph, current, sum)?;
    one(graph.concat(&parts, axis))
}
