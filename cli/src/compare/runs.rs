//! The runs that measure B against A: as it is, with each error taken out, and with one put into A.

use std::collections::HashMap;
use std::mem;

use anyhow::{Context, Result};
use qmote::{Model, Progress, TensorInfo};
use qmote_compiler::samples::{Gap, Sample};
use qmote_compiler::{copied, reserved};

use super::layers::{self, Codes, Layer};
use super::reference::{Reference, Results};
use crate::array::Array;
use crate::inputs::{self, Input};
use crate::{run, terminal};

/// A model with what it is run on.
pub struct Form<'a> {
    pub model: Model<'a>,
    pub layers: Vec<Layer<'a>>,
    pub feed: Feed,
}

/// The inputs of a run.
pub enum Feed {
    Files(Vec<Input>),
    Sample(Sample),
}

/// Shows `visit` what `values` stand for, and quantizes those that it changes.
fn visit_codes<T: Copy + Into<f32>>(
    values: &mut [T],
    Codes { zero, scales, .. }: Codes,
    saturate: fn(f32) -> T,
    visit: impl FnOnce(&mut [f32]) -> Result<()>,
) -> Result<()> {
    let mut reals = reserved(values.len())?;
    reals.extend(
        values.iter().zip(scales.iter().cycle()).map(|(&it, scale)| (it.into() - zero) * scale),
    );
    visit(&mut reals)?;
    for ((value, real), scale) in values.iter_mut().zip(reals).zip(scales.iter().cycle()) {
        *value = saturate((real / scale).round() + zero);
    }
    Ok(())
}

impl<'a> Form<'a> {
    pub fn new(model: Model<'a>, inputs: Vec<Input>) -> Self {
        Self { model, layers: layers::of(&model), feed: Feed::Files(inputs) }
    }

    /// Runs the model from a fresh state. `visit` gets the index of each layer and of each of its
    /// results, and the values, which it may change.
    fn trace(
        &self,
        mut visit: impl FnMut(usize, usize, &mut [f32]) -> Result<()>,
    ) -> Result<Vec<Array>> {
        let mut arena = run::arena(&self.model)?;
        let mut instance = self.model.instance(&mut arena)?;
        match &self.feed {
            Feed::Files(inputs) => inputs::set_all(&mut instance, inputs, None)?,
            Feed::Sample(sample) => sample.set(&mut instance)?,
        }
        let mut layers = self.layers.iter().enumerate().peekable();
        loop {
            let (step, progress) = (instance.position(), instance.step()?);
            if let Some((index, layer)) = layers.next_if(|(_, layer)| layer.instruction == step) {
                for (result, (place, shape)) in layer.results.iter().enumerate() {
                    let mut visit = |values: &mut [f32]| visit(index, result, values);
                    let visited = match layer.codes {
                        None => visit(instance.step_result(*place, shape).unwrap_or_default()),
                        Some(codes) if codes.is_wide => {
                            let values = instance.step_result(*place, shape).unwrap_or_default();
                            visit_codes(values, codes, |it| it as i16, visit)
                        }
                        Some(codes) => {
                            let values = instance.step_result(*place, shape).unwrap_or_default();
                            visit_codes(values, codes, |it| it as i8, visit)
                        }
                    };
                    visited.with_context(|| format!("'{}'", layer.node))?;
                }
            }
            if progress == Progress::Done {
                break;
            }
        }
        Array::outputs(&instance)
    }

    /// Each result of each layer, and the outputs.
    pub fn record(&self) -> Result<(Vec<Results>, Vec<Array>)> {
        let mut results = vec![Vec::new(); self.layers.len()];
        let outputs = self.trace(|layer, _, values| {
            results[layer].push(copied(values)?);
            Ok(())
        })?;
        Ok((results, outputs))
    }

    /// The gap of each layer that `reference` has values for, and the outputs.
    pub fn distances(&self, reference: &Reference) -> Result<(Vec<Option<Gap>>, Vec<Array>)> {
        let mut gaps = vec![None; self.layers.len()];
        let outputs = self.trace(|layer, result, values| {
            if result == 0 {
                let right = reference.get(layer, result, values.len())?;
                gaps[layer] = right.map(|right| Gap::between(&right, values));
            }
            Ok(())
        })?;
        Ok((gaps, outputs))
    }

    /// What each layer gets wrong by itself. It then passes on the values of `reference` in place
    /// of its own, so that no error reaches the next.
    pub fn own_errors(&self, reference: &Reference) -> Result<Vec<OwnError>> {
        let mut errors = vec![OwnError::default(); self.layers.len()];
        self.trace(|layer, result, values| {
            let (own, mut differences) = (&mut errors[layer], Vec::new());
            if let Some(right) = reference.get(layer, result, values.len())? {
                own.gap.get_or_insert_with(|| Gap::between(&right, values));
                differences = reserved(values.len())?;
                for (value, &right) in values.iter_mut().zip(&*right) {
                    // A quantizer of B would refuse what is not finite.
                    let is_finite = right.is_finite();
                    differences.push(if is_finite {
                        mem::replace(value, right) - right
                    } else {
                        0.0
                    });
                }
            }
            own.differences.push(differences);
            Ok(())
        })?;
        Ok(errors)
    }

    /// How far the outputs move from `exact` when this form, A, makes the own errors of these
    /// layers of B and no others: the distance of the output that moves most.
    fn effect(
        &self,
        exact: &[Array],
        reference: &Reference,
        errors: &[(usize, &OwnError)],
    ) -> Result<f64> {
        let outputs = self.trace(|layer, result, values| {
            for (b_layer, error) in errors {
                if let Some(differences) = error.differences.get(result) {
                    reference.add(*b_layer, differences, layer, values);
                }
            }
            Ok(())
        });
        let outputs = match outputs {
            // The errors have led to values that the model refuses.
            Err(error) if error.is::<qmote::Error>() => return Ok(f64::INFINITY),
            outputs => outputs?,
        };
        let gaps = output_gaps([(self, exact), (self, &outputs)]);
        Ok(gaps.iter().map(|(_, gap)| gap.distance).fold(0.0, f64::max))
    }
}

/// How a layer of B differs from A's on the same input.
#[derive(Clone, Default)]
pub struct OwnError {
    /// `None` if A has no such layer.
    pub gap: Option<Gap>,
    /// For each result, B's values less A's.
    differences: Results,
}

/// The effect of each node of B that has an error of its own. It takes a run of A for each.
pub fn effects<'b>(
    (a, exact): (&Form, &[Array]),
    reference: &Reference,
    layers: &'b [Layer],
    errors: &[OwnError],
) -> Result<HashMap<&'b str, f64>> {
    let mut nodes = HashMap::<&str, Vec<_>>::new();
    for (index, (layer, error)) in layers.iter().zip(errors).enumerate() {
        if error.gap.is_some_and(|gap| gap.distance > 0.0) {
            nodes.entry(&layer.node).or_default().push((index, error));
        }
    }
    let bar = terminal::bar("Following each error", nodes.len() as u64);
    let effect = |(node, errors): (_, Vec<_>)| Ok((node, a.effect(exact, reference, &errors)?));
    bar.wrap_iter(nodes.into_iter()).map(effect).collect()
}

/// The name and the gap of each output.
pub fn output_gaps<'a>(runs: [(&Form<'a>, &[Array]); 2]) -> Vec<(&'a str, Gap)> {
    let [a, b] = runs.map(|(form, outputs)| form.model.outputs().zip(outputs));
    a.zip(b).map(|(a, b)| (a.0.name(), Gap::new(reals(a).zip(reals(b))))).collect()
}

/// What the elements of an output stand for. Two forms of a model may quantize them differently.
fn reals<'a>((info, output): (TensorInfo, &'a Array)) -> impl Iterator<Item = f64> + use<'a> {
    let quantization = info.quantization();
    let real = move |number| {
        quantization.map_or(number, |quantization| quantization.dequantize(number as i32).into())
    };
    output.values().map(real)
}
