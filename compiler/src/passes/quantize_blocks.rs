//! `--quantize int4`: the weights in blocks that come nearest to a matrix of floats.
//!
//! Two kinds of weights get 8 bits: matrices with outliers, and the columns that make the values of
//! attention. Those are few, and every later token reads their errors.

use std::collections::BTreeMap;

use qmote_format::DType::F32;
use qmote_kernels::blocks::MIDDLE;
use qmote_kernels::lanes::ROUNDER;
use qmote_kernels::{Matrix, MatrixMut, portable};

use crate::error::Result;
use crate::graph::{BlockWeights, Epilogue, Graph, Id, Node, Op, View};

/// A matrix whose error in 4 bits is above this share of its length gets 8. Weights with a normal
/// distribution come to 0.08 in blocks of 32.
const MOST_ERROR: f64 = 0.125;
/// No exporter puts more nodes between a GEMM and the attention that reads it.
const FARTHEST: usize = 8;

/// The GEMMs that make the values of attention, each with the column at which those start.
pub fn value_layers(graph: &Graph) -> BTreeMap<Id, usize> {
    let (mut found, mut pending) = (BTreeMap::new(), Vec::new());
    let start = |view: &View| view.offset.fixed().unwrap_or(0);
    for (_, node) in graph.nodes() {
        let views = match &node.op {
            Op::Attention(it) => &it.views,
            Op::Cached(it) => &it.views,
            _ => continue,
        };
        pending.push((node.inputs[2], start(&views[2]), FARTHEST));
    }
    while let Some((id, column, left)) = pending.pop() {
        let node = &graph[id];
        let columns = match &node.op {
            Op::MatMul { .. } => {
                found.insert(id, column);
                continue;
            }
            Op::Reshape | Op::Cast => vec![column],
            Op::View(view) => vec![start(view)],
            Op::Concat { parts, .. } if parts.len() == 2 => {
                parts.iter().map(|it| start(&it.view)).collect()
            }
            _ => continue,
        };
        let sources = node.inputs.iter().zip(columns).filter(|_| left > 0);
        pending.extend(sources.map(|(&input, column)| (input, column, left - 1)));
    }
    found
}

/// The float GEMM `node` with its `matrix` in blocks, and in 8 bits from column `wide` on.
pub fn gemm(
    graph: &mut Graph,
    node: &Node,
    epilogue: &Epilogue,
    matrix: &[f32],
    (block, wide): (usize, Option<usize>),
) -> Result<Id> {
    let (last, mut turned) = (node.shape.len() - 1, vec![0.0; matrix.len()]);
    let (columns, depth) = (node.shape[last].largest(), matrix.len() / node.shape[last].largest());
    let from = Matrix::new(matrix, depth, columns, columns);
    if let Some((from, to)) = from.zip(MatrixMut::new(&mut turned, columns, depth, depth)) {
        portable::transpose(from, to);
    }
    let (middle, mut parts) = (wide.map_or(columns, |first| first % columns), Vec::new());
    for (range, is_wide) in [(0..middle, false), (middle..columns, true)] {
        if !range.is_empty() {
            let floats = &turned[range.start * depth..range.end * depth];
            let weights = if is_wide {
                on_grid(floats, [depth, block], WIDE).0
            } else {
                quantize(floats, depth, block)
            };
            let shape = [&node.shape[..last], &[range.len().into()]].concat();
            let epilogue = Epilogue {
                bias: epilogue.bias.as_ref().map(|it| it[range].into()),
                ..epilogue.clone()
            };
            parts.push(graph.add(
                Op::BlockGemm { weights: weights.into(), epilogue },
                &node.inputs[..1],
                F32,
                shape,
            )?);
        }
    }
    graph.concat(&parts, last)
}

/// Values from `-zero` to `highest`, around a zero point that needs no storing.
#[derive(Clone, Copy)]
struct Grid {
    zero: u8,
    highest: f32,
}

const NARROW: Grid = Grid { zero: MIDDLE, highest: 7.0 };
const WIDE: Grid = Grid { zero: 16 * MIDDLE + MIDDLE, highest: 119.0 };

/// Of finite floats, as `[columns, depth]`.
pub fn quantize(floats: &[f32], depth: usize, block: usize) -> BlockWeights {
    let (narrow, error) = on_grid(floats, [depth, block], NARROW);
    if error <= MOST_ERROR { narrow } else { on_grid(floats, [depth, block], WIDE).0 }
}

/// With the length of the error over that of the weights.
fn on_grid(floats: &[f32], [depth, block]: [usize; 2], grid: Grid) -> (BlockWeights, f64) {
    let (mut values, mut scales) = (Vec::with_capacity(floats.len()), Vec::new());
    let (mut error, mut length) = (0.0, f64::MIN_POSITIVE);
    for weights in floats.chunks(depth).flat_map(|column| column.chunks(block)) {
        let scale = best_scale(weights, grid);
        let factor = if scale == 0.0 { 0.0 } else { 1.0 / scale };
        values.extend(
            weights.iter().map(|it| (grid.nearest(it * factor) + f32::from(grid.zero)) as u8),
        );
        let miss = |weight: f32| weight - grid.nearest(weight * factor) * scale;
        let [missed, whole] =
            sums(weights, |weight| [miss(weight) * miss(weight), weight * weight]);
        (error, length) = (error + f64::from(missed), length + f64::from(whole));
        scales.push(scale);
    }
    let (columns, zeros) = (floats.len() / depth, vec![grid.zero; scales.len()]);
    (BlockWeights { columns, depth, block, values, scales, zeros }, (error / length).sqrt())
}

impl Grid {
    fn nearest(self, steps: f32) -> f32 {
        let (lowest, highest) = (-f32::from(self.zero), self.highest);
        let raised = if steps > lowest { steps } else { lowest };
        ((if raised < highest { raised } else { highest }) + ROUNDER) - ROUNDER
    }
}

/// Tries putting the largest weight on and around each end of the grid. For the values that a trial
/// gives, least squares has the best scale, and says how much of the block that explains.
///
/// An error counts for more in a large weight, since those tend to meet the large activations. By the
/// plain error, a language model comes out worse than with no search at all.
fn best_scale(weights: &[f32], grid: Grid) -> f32 {
    let largest =
        weights.iter().fold(0.0, |top: f32, &it| if it.abs() > top.abs() { it } else { top });
    if largest.abs() < 1e-30 {
        return 0.0;
    }
    let mut shares = [0.0; 64];
    shares.iter_mut().zip(weights).for_each(|(share, weight)| *share = weight / largest);
    let shares = &shares[..weights.len().next_multiple_of(8)];
    let floor = sums(shares, |share| [share * share, 0.0])[0] / weights.len() as f32;

    let low = [0.0, 0.25, -0.25, 0.5, -0.5, 0.75, -0.75, 1.0, -1.0];
    let ends = low.map(|it| it - f32::from(grid.zero)).into_iter();
    let (mut best, mut explained) = (0.0, 0.0);
    for end in ends.chain([0.0, 0.4, -0.4].map(|it| it + grid.highest)) {
        let [products, squares] = sums(shares, |share| {
            let value = grid.nearest(share * end);
            [share, value].map(|it| (share * share + floor) * value * it)
        });
        if products * products / squares > explained {
            (best, explained) = (products / squares * largest, products * products / squares);
        }
    }
    // To the nearest float whose lower half is zero, which takes half the room.
    f32::from_bits((best.to_bits() + 0x8000) & !0xFFFF)
}

/// Two sums over the weights, in an order that vectorizes and is the same on every machine.
#[inline(always)]
fn sums(weights: &[f32], terms: impl Fn(f32) -> [f32; 2]) -> [f32; 2] {
    let (mut lanes, (whole, rest)) = ([[0.0; 8]; 2], weights.as_chunks::<8>());
    let last =
        (!rest.is_empty()).then(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0)));
    for eight in whole.iter().chain(&last) {
        for (lane, &weight) in eight.iter().enumerate() {
            let [a, b] = terms(weight);
            (lanes[0][lane], lanes[1][lane]) = (lanes[0][lane] + a, lanes[1][lane] + b);
        }
    }
    lanes.map(|[a, b, c, d, e, f, g, h]| ((a + e) + (c + g)) + ((b + f) + (d + h)))
}
