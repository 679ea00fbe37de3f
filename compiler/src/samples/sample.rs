//! The inputs of one run.

use qmote::{ElementType, Instance, f16};

use super::Npy;
use crate::error::Result;

/// The value of one input.
#[derive(Clone)]
pub struct Value {
    /// `f32` for any float input, and perhaps for a quantized one.
    pub element: ElementType,
    /// One that the input takes.
    pub shape: Vec<usize>,
    /// Its elements.
    pub bytes: Vec<u8>,
}

/// The inputs of one run.
#[derive(Clone)]
pub struct Sample {
    /// In the model's order.
    pub inputs: Vec<Value>,
    /// Its place among all samples.
    pub index: usize,
    /// That of its sequence. Without state, each sample is one.
    pub sequence: usize,
    /// Whether it is the first of that.
    pub is_first: bool,
}

impl Value {
    pub(super) fn read(array: &mut Npy, shape: &[usize]) -> Result<Self> {
        let (mut element, mut bytes) = (array.element, array.read(shape.iter().product())?);
        if element == ElementType::F16 {
            let halves = bytes.as_chunks().0.iter().map(|&it| f16::from_ne_bytes(it));
            (element, bytes) =
                (ElementType::F32, halves.flat_map(|it| it.to_f32().to_ne_bytes()).collect());
        }
        Ok(Self { element, shape: shape.into(), bytes })
    }

    /// Its elements, or none if they are not floats.
    pub(super) fn floats(&self) -> impl Iterator<Item = f32> {
        let bytes = if self.element == ElementType::F32 { &self.bytes[..] } else { &[] };
        bytes.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it))
    }
}

impl Sample {
    /// Sets the inputs of any form of the model, and resets its state where a sequence starts. Floats
    /// are rounded or quantized if that form takes other elements.
    pub fn set(&self, instance: &mut Instance) -> Result<()> {
        if self.is_first {
            instance.reset();
        }
        for (value, input) in self.inputs.iter().zip(instance.model().inputs()) {
            let converts = value.element == ElementType::F32
                && (input.quantization().is_some() || input.element_type() == ElementType::F16);
            let element = if converts { input.element_type() } else { value.element };
            let bytes = instance.input_bytes(input.index(), element, Some(&value.shape))?;
            if !converts {
                bytes.copy_from_slice(&value.bytes);
                continue;
            }
            for (to, real) in bytes.chunks_mut(element.dtype().bytes()).zip(value.floats()) {
                let bits = input
                    .quantization()
                    .map_or(f16::from_f32(real).to_bits().into(), |it| it.quantize(real));
                to.copy_from_slice(&bits.to_le_bytes()[..to.len()]);
            }
        }
        Ok(())
    }
}
