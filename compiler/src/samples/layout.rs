//! Which axes of an array count its samples.

use qmote::{Dimension, ElementType, TensorInfo};

use super::Npy;
use crate::error::{Result, ensure, error};

/// How an array holds the samples of an input.
pub struct Layout {
    pub count: usize,
    /// Of one sequence.
    pub steps: usize,
    pub shape: Vec<usize>,
}

impl Layout {
    /// With `streams`, one leading axis is that of the steps of one sequence.
    pub fn new(array: &Npy, input: TensorInfo, has_state: bool, streams: bool) -> Result<Self> {
        let is_float = |element| matches!(element, ElementType::F32 | ElementType::F16);
        let (given, needed, name) = (array.element, input.element_type(), input.name());
        ensure!(
            given == needed
                || is_float(given) && (is_float(needed) || input.quantization().is_some()),
            "it holds {given}, but input '{name}' needs {needed}; give the values that the model takes, scaled as in training"
        );
        let admits = |(dimension, &size): (Dimension, &usize)| match dimension {
            Dimension::Fixed(fixed) => size == fixed,
            varying => (1..=varying.bound()).contains(&size),
        };
        let fitting = |&leading: &usize| {
            let (counts, own) = array.shape.split_at_checked(leading)?;
            let shape = match input.dimensions().len().checked_sub(own.len())? {
                0 => own.to_vec(),
                1 if leading > 0 => [&[1], own].concat(),
                _ => return None,
            };
            let (count, steps) = (
                counts.iter().product(),
                counts.last().filter(|_| streams || leading > 1).map_or(1, |&it| it),
            );
            let fits = input.dimensions().zip(&shape).all(admits) && !shape.contains(&0);
            fits.then_some(Self { count, steps, shape })
        };
        let found = if has_state { &[1, 2, 0][..] } else { &[1, 0] }.iter().find_map(fitting);
        found.ok_or_else(|| {
            let size = |it| {
                if let Dimension::Fixed(size) = it {
                    format!(", {size}")
                } else {
                    format!(", ..{}", it.bound())
                }
            };
            let sizes = String::from_iter(input.dimensions().map(size));
            let counts = if has_state { "sequences, steps" } else { "samples" };
            let short = sizes.strip_prefix(", 1,").map(|rest| format!(" or [{counts},{rest}]"));
            error!(
                "it has the shape {:?}, but input '{name}' needs [{counts}{sizes}]{}; a size that the \
                 model leaves open is that of the first file, unless --dim or --shape bounds it",
                array.shape,
                short.unwrap_or_default()
            )
        })
    }
}
