//! What each run of a benchmark is given.

use anyhow::{Context, Result, ensure};
use qmote::format::DType;
use qmote::{Dimension, Instance, Model, TensorInfo, f16};

use crate::array::Array;
use crate::inputs::{self, Input};

/// A decoder's context grows by at most this many tokens before it is filled anew.
const GROWTH: usize = 64;

pub struct Work<'a> {
    pub inputs: &'a [Input],
    /// For a decoder: the runs that fill its context, and those that can follow them.
    rounds: Option<[usize; 2]>,
    done: usize,
}

impl<'a> Work<'a> {
    /// A decoder gets its inputs over and over until it holds `past` tokens.
    pub fn new(model: &Model, inputs: &'a [Input], past: Option<usize>) -> Result<Self> {
        let Some(capacity) = model.context() else {
            ensure!(past.is_none(), "--past is for a decoder that is packed with --context");
            return Ok(Self { inputs, rounds: None, done: 0 });
        };
        let ids = inputs.iter().find(|it| is_ids(it.array.element.dtype(), it.array.shape.len()));
        let tokens = ids.map_or(1, |it| it.array.shape[1].max(1));
        let (first, all) = (past.unwrap_or(0).div_ceil(tokens), capacity / tokens);
        ensure!(first < all, "--past and the input together pass the context of {capacity} tokens");
        Ok(Self { inputs, rounds: Some([first, (GROWTH / tokens).clamp(1, all - first)]), done: 0 })
    }

    /// The runs that need no long preparation.
    pub fn cheap_runs(&self) -> usize {
        self.rounds.filter(|&[first, _]| first > 0).map_or(usize::MAX, |[_, timed]| timed)
    }

    /// What must come before a run, and is no part of it.
    pub fn prepare(&mut self, instance: &mut Instance) -> Result<()> {
        if let Some([first, _]) = self.rounds.filter(|&[_, timed]| self.done.is_multiple_of(timed))
        {
            instance.reset();
            (0..first).try_for_each(|_| self.run(instance))?;
        }
        self.done += 1;
        Ok(())
    }

    pub fn run(&self, instance: &mut Instance) -> Result<()> {
        inputs::set_all(instance, self.inputs, None)?;
        Ok(instance.run()?)
    }
}

fn is_ids(element: DType, rank: usize) -> bool {
    matches!(element, DType::I32 | DType::I64) && rank == 2
}

/// An input of the largest size, or a decoder's one token. Floats are standard normal and quantized values are uniform. Wider
/// integers are 0 or 1, which is valid as an index and as a mask.
pub fn seeded(model: &Model, input: TensorInfo) -> Result<Input> {
    let is_token =
        model.context().is_some() && is_ids(input.element_type().dtype(), input.dimensions().len());
    let size =
        |it: Dimension| if is_token && !matches!(it, Dimension::Fixed(_)) { 1 } else { it.bound() };
    let shape: Vec<usize> = input.dimensions().map(size).collect();
    let mut rng = fastrand::Rng::with_seed(0);
    let mut normal =
        || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    fn fill<T: qmote::Element>(shape: Vec<usize>, value: impl FnMut() -> T) -> Result<Array> {
        Array::collect(shape, std::iter::repeat_with(value))
    }
    let array = match input.element_type().dtype() {
        DType::F32 => fill(shape, normal),
        DType::F16 => fill(shape, || f16::from_f32(normal())),
        DType::I8 => fill(shape, || rng.i8(..)),
        DType::U8 => fill(shape, || rng.u8(..)),
        DType::I16 => fill(shape, || rng.i16(..)),
        DType::I32 => fill(shape, || rng.i32(0..2)),
        DType::I64 => fill(shape, || rng.i64(0..2)),
        DType::Bool => fill(shape, || rng.bool()),
    };
    let array = array.with_context(|| format!("seeded input '{}'", input.name()))?;
    Ok(Input { path: "seeded input".into(), array })
}
