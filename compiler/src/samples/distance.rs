//! How far the outputs of two forms of a model are apart, over many runs.

use qmote::{Instance, TensorInfo, f16};
use qmote_format::DType;

use super::Gap;
use crate::error::Result;

#[derive(Default)]
pub struct Distance {
    pub runs: usize,
    /// For each output that counts.
    gaps: Vec<Gap>,
    /// The runs in which both pick the same class, if the model looks like a classifier.
    agreeing: Option<usize>,
}

impl Distance {
    /// Adds the last run of each. Labels and indices count only if there is nothing else.
    pub fn add(&mut self, reference: &Instance, other: &Instance) -> Result<()> {
        let model = reference.model();
        let is_real = |it: &TensorInfo| {
            matches!(it.element_type().dtype(), DType::F32 | DType::F16)
                || it.quantization().is_some()
        };
        let has_reals = model.outputs().any(|it| is_real(&it));
        let counted = Vec::from_iter(model.outputs().filter(|it| is_real(it) || !has_reals));
        self.gaps.resize(counted.len(), Gap::default());
        for (output, gap) in counted.iter().zip(&mut self.gaps) {
            let (mut a, mut b) = (reals(reference, output.index())?, reals(other, output.index())?);
            let length = a.len().max(b.len());
            [&mut a, &mut b].into_iter().for_each(|values| values.resize(length, 0.0));
            *gap = gap.and(Gap::new(a.iter().copied().zip(b.iter().copied())));
            let volume = |it: TensorInfo| it.dimensions().map(|it| it.bound()).product::<usize>();
            let is_one_row =
                reference.output_shape(output.index())?.contains(&length) && length > 1;
            if has_reals
                && counted.len() == 1
                && is_one_row
                && model.inputs().all(|it| volume(it) != length)
            {
                *self.agreeing.get_or_insert(0) += usize::from(largest(&a) == largest(&b));
            }
        }
        self.runs += 1;
        Ok(())
    }

    /// The length of the difference over that of the reference, for the output where that is largest.
    pub fn relative(&self) -> f64 {
        self.gaps.iter().map(|gap| gap.distance).fold(0.0, f64::max)
    }

    pub fn agreeing(&self) -> Option<usize> {
        self.agreeing
    }
}

fn largest(values: &[f64]) -> Option<usize> {
    (0..values.len()).min_by(|&a, &b| values[b].total_cmp(&values[a]))
}

/// What the elements of an output stand for.
fn reals(instance: &Instance, index: usize) -> Result<Vec<f64>> {
    fn all<T: qmote::Element>(
        instance: &Instance,
        index: usize,
        real: impl Fn(T) -> f64,
    ) -> Result<Vec<f64>> {
        Ok(instance.output::<T>(index)?.iter().map(|&it| real(it)).collect())
    }
    let info = instance.model().outputs().nth(index).expect("both forms have the same outputs");
    let real = |code: i32| info.quantization().map_or(code.into(), |it| it.dequantize(code).into());
    match info.element_type().dtype() {
        DType::F32 => all::<f32>(instance, index, f64::from),
        DType::F16 => all::<f16>(instance, index, f64::from),
        DType::I8 => all::<i8>(instance, index, |it| real(it.into())),
        DType::U8 => all::<u8>(instance, index, |it| real(it.into())),
        DType::I16 => all::<i16>(instance, index, |it| real(it.into())),
        DType::I32 => all::<i32>(instance, index, f64::from),
        DType::I64 => all::<i64>(instance, index, |it| it as f64),
        DType::Bool => all::<bool>(instance, index, f64::from),
    }
}
