//! Channels that are constant or unread: what is dropped, and that no bit changes.

use insta::assert_snapshot;
use qmote::{KernelSet, Model};
use qmote_format::DType::I8;
use qmote_kernels::Quantization;

use super::{change, graph};
use crate::error::Result;
use crate::graph::quantized::{Layer, Merge, OutputQuantization, QTensor, multiplier};
use crate::graph::{Dim, Graph, Id, KernelAxis, UNBOUNDED, Weights, Window};
use crate::passes::channels;
use crate::{AlignedBytes, Options, pack_graph};

const BY: Quantization = Quantization { scale: 1.0, zero: -20 };

/// Windows of 3 by 3, with this much padding on each side.
fn windows(graph: &mut Graph, x: Id, padding: usize) -> Result<Window> {
    let (shape, kernel) = (graph.image(x)?, KernelAxis { taps: 3, stride: 1, dilation: 1 });
    let padding = || [padding, padding].map(Dim::from);
    let [down, across] = [1, 2].map(|at| graph.padded_axis(&shape[at], kernel, padding(), false));
    Ok(Window([down?, across?]))
}

/// A layer with a ReLU, and with `weight` of each row and column.
fn layer(
    depth: usize,
    bias: &[i32],
    weight_zero: i8,
    mut weight: impl FnMut(usize, usize) -> i8,
) -> Result<(Layer, OutputQuantization)> {
    let columns = bias.len();
    let values = (0..depth * columns).map(|at| weight(at / columns, at % columns)).collect();
    let weights = Weights::new(depth, values, vec![weight_zero; columns])?;
    let layer = Layer { weights, bias: bias.to_vec(), factors: vec![0.003; columns], scales: None };
    Ok((layer, OutputQuantization::new(BY, [0.0, UNBOUNDED[1]])))
}

/// Eight channels: 0 and 1 vary, 2 and 3 have no weights and a bias, and the ReLU holds the others
/// at the zero point. With `margin` more bias it no longer quite does.
fn producer(graph: &mut Graph, margin: i32) -> Result<Id> {
    let x = graph.input(I8, &[1, 5, 5, 1])?;
    // 147 steps of the input and this bias are just below half a step of the output.
    let held = 166 - 147 * 100 + margin;
    let bias = [0, 500, 9000, 20_000, held, held, held, held];
    let (layer, output) = layer(1, &bias, 0, |_, at| if at / 2 == 1 { 0 } else { 100 })?;
    graph.qgemm(QTensor::new(x, BY), layer, None, output)
}

/// A convolution with this padding, which has weights for the first `read` channels.
fn consumer(graph: &mut Graph, x: Id, padding: usize, read: usize) -> Result<Id> {
    let (layer, output) = layer(72, &[0, 7], 0, |row, _| if row % 8 < read { 9 } else { 0 })?;
    let window = windows(graph, x, padding)?;
    graph.qgemm(QTensor::new(x, BY), layer, Some(window), output)
}

/// The channels that the first GEMM keeps.
fn kept(multiple: usize, build: impl Fn(&mut Graph) -> Result<Id>) -> usize {
    let folded = channels::fold(graph(&build), multiple).unwrap();
    assert_eq!(outputs(&folded), outputs(&graph(&build)));
    folded.nodes().nth(1).unwrap().1.shape[3].largest()
}

/// By the portable kernels, for the two extreme inputs and for some random ones.
fn outputs(graph: &Graph) -> Vec<Vec<i8>> {
    let packed = pack_graph(graph, &Options::default()).unwrap();
    let model = Model::new(&packed).unwrap().with_kernels(KernelSet::available().last().unwrap());
    let mut arena = AlignedBytes::try_zeroed(model.arena_bytes()).unwrap();
    let (mut instance, mut random) =
        (model.instance(&mut arena).unwrap(), fastrand::Rng::with_seed(1));
    let run = |values| {
        let values: &std::ops::RangeInclusive<i8> = values;
        instance.input::<i8>(0).unwrap().fill_with(|| random.i8(values.clone()));
        instance.run().unwrap();
        instance.output::<i8>("y").unwrap().to_vec()
    };
    [-128..=-128, 127..=127, -128..=127, -128..=127, -40..=0].iter().map(run).collect()
}

#[test]
fn constant_channels_pass_through_to_the_next_bias() {
    let chain = |graph: &mut Graph| {
        let x = producer(graph, 0)?;
        let (depthwise, output) = layer(9, &[300; 8], 0, |_, _| 30)?;
        let window = windows(graph, x, 0)?;
        let x = graph.qdepthwise(QTensor::new(x, BY), depthwise, window, output)?;
        let (x, window) = (graph.look_up(x, |value| value / 2)?, windows(graph, x, 1)?);
        let x = graph.qpool(x, Merge::Mean, window, Graph::FULL_RANGE)?;
        let x = graph.reshape(x, vec![1.into(), 72.into()])?;
        let (dense, output) = layer(72, &[0; 3], 0, |row, column| (row + column) as i8)?;
        graph.qgemm(QTensor::new(x, BY), dense, None, output)
    };
    assert_eq!(kept(1, chain), 2);
    assert_snapshot!(change(graph(chain), |graph| channels::fold(graph, 4)));
}

#[test]
fn a_channel_stays_if_any_input_moves_it() {
    let chain = |margin| {
        move |graph: &mut Graph| producer(graph, margin).and_then(|x| consumer(graph, x, 0, 8))
    };
    assert_eq!([kept(1, chain(-1)), kept(1, chain(1))], [2, 6]);
}

#[test]
fn beside_padding_only_the_zero_point_is_constant() {
    assert_eq!(kept(1, |graph| producer(graph, 0).and_then(|x| consumer(graph, x, 1, 8))), 4);
}

#[test]
fn unread_channels_go_unless_something_else_sees_them() {
    let chain = |is_shown| {
        move |graph: &mut Graph| {
            let x = producer(graph, 1)?;
            let x = if is_shown { graph.shown(x) } else { x };
            consumer(graph, x, 1, 1)
        }
    };
    assert_eq!([kept(1, chain(false)), kept(1, chain(true))], [1, 8]);
    assert_eq!([kept(4, chain(false)), kept(16, chain(false))], [4, 8]);
}

/// Layers of every kind, with many rows and columns that have no weights or are held by the ReLU.
fn random_chain(graph: &mut Graph, seed: u64) -> Result<Id> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut x = graph.input(I8, &[1, 15, 15, 3])?;
    for step in 0..7 {
        let kind = if step % 3 == 0 { random.u8(..2) } else { random.u8(..6) };
        let (channels, padding) = (graph[x].shape[3].largest(), random.usize(..4));
        let window = windows(graph, x, padding)?;
        let columns = if kind == 2 { channels } else { random.usize(2..14) };
        let [rows_live, columns_live] =
            [channels, columns].map(|count| Vec::from_iter((0..count).map(|_| random.u8(..4) > 0)));
        let bias = |_| if random.u8(..6) == 0 { -1 << 22 } else { random.i32(-5000..20_000) };
        let bias = Vec::from_iter((0..columns).map(bias));
        let zero = if random.bool() { 0 } else { 40 };
        let depth = [channels, 9 * channels, 9][usize::from(kind.min(2))];
        let (layer, output) = layer(depth, &bias, zero, |row, column| {
            let is_live = columns_live[column] && rows_live[row % channels];
            if is_live { random.i8(..) } else { zero }
        })?;
        let (input, stage) = (QTensor::new(x, BY), output.output_stage);
        x = match kind {
            0 | 1 => graph.qgemm(input, layer, (kind == 1).then_some(window), output)?,
            2 => graph.qdepthwise(input, layer, window, output)?,
            3 => graph.look_up(x, |value| value.wrapping_mul(3))?,
            _ => {
                let sum = Merge::Sum(180, multiplier(0.1)?);
                let scaled = Merge::ScaledMean(20, multiplier(0.005)?);
                let merge = [Merge::Maximum, Merge::Mean, sum, scaled][random.usize(..4)];
                graph.qpool(x, merge, window, stage)?
            }
        };
    }
    Ok(x)
}

#[test]
fn random_chains_keep_their_bits() {
    let mut changed = 0;
    for seed in 0..300 {
        let chain = || graph(|graph| random_chain(graph, seed));
        let folded = channels::fold(chain(), [1, 4][seed as usize % 2]).unwrap();
        assert!(outputs(&folded) == outputs(&chain()), "seed {seed}:\n{}=>\n{folded}", chain());
        changed += usize::from(folded.to_string() != chain().to_string());
    }
    assert!(changed > 200, "only {changed} chains lost a channel");
}
