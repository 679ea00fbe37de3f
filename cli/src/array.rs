//! Tensors on the host, and their `.npy` files.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use npyz::{AutoSerialize, WriterBuilder};
use qmote::{ElementType, Instance, f16};
use qmote_compiler::samples::Npy;
use qmote_compiler::{copied, reserved};

use crate::files;

/// A dense, row-major tensor.
#[derive(Clone)]
pub struct Array {
    pub element: ElementType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// Evaluates `$body` with `$values` bound to an iterator over the elements, at their own type.
macro_rules! with_values {
    ($array:expr, $values:ident => $body:expr) => {
        with_values!(@ $array, $values, $body, F32 f32, F16 f16, I8 i8, U8 u8, I16 i16, I32 i32, I64 i64)
    };
    (@ $array:expr, $values:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $array.element.dtype() {
            $(qmote::format::DType::$variant => {
                let elements = $array.bytes.chunks_exact(size_of::<$type>());
                let $values = elements.map(bytemuck::pod_read_unaligned::<$type>);
                $body
            })*
            qmote::format::DType::Bool => {
                let $values = $array.bytes.iter().map(|&byte| byte != 0);
                $body
            }
        }
    };
}

impl Array {
    pub fn new<T: qmote::Element>(shape: Vec<usize>, values: &[T]) -> Self {
        Self { element: T::TYPE, shape, bytes: bytemuck::cast_slice(values).to_vec() }
    }

    /// The array that takes its elements from `values`, if there is memory for it.
    pub fn collect<T: qmote::Element>(
        shape: Vec<usize>,
        values: impl Iterator<Item = T>,
    ) -> Result<Self> {
        let count = shape.iter().copied().fold(1, usize::saturating_mul);
        let mut bytes = reserved(count.saturating_mul(size_of::<T>()))?;
        values.take(count).for_each(|value| bytes.extend_from_slice(bytemuck::bytes_of(&value)));
        Ok(Self { element: T::TYPE, shape, bytes })
    }

    /// A copy of each output of the last run.
    pub fn outputs(instance: &Instance) -> Result<Vec<Self>> {
        let output = |(index, info): (usize, qmote::TensorInfo)| {
            let (element, shape) = (info.element_type(), instance.output_shape(index)?.to_vec());
            let bytes = copied(instance.output_bytes(index, element)?);
            Ok(Self {
                element,
                shape,
                bytes: bytes.with_context(|| format!("output '{}'", info.name()))?,
            })
        };
        instance.model().outputs().enumerate().map(output).collect()
    }

    /// Reads a `.npy` file in any order of axes and bytes. Float64 becomes f32.
    pub fn read(path: &Path) -> Result<Self> {
        files::read(path)
            .and_then(|bytes| Self::parse(&bytes))
            .with_context(|| path.display().to_string())
    }

    /// The same for the contents of a file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        ensure!(
            !bytes.starts_with(b"RIFF"),
            "this is a sound, not an array; if the model takes features, use `qmote run` with --audio, \
             and if it takes samples, save those as a .npy file"
        );
        let mut file = Npy::new(bytes, bytes.len() as u64)?;
        let bytes = file.read(file.shape.iter().product())?;
        Ok(Self { element: file.element, shape: file.shape, bytes })
    }

    /// Writes the contents of a `.npy` file.
    pub fn encode(&self, to: &mut dyn Write) -> io::Result<()> {
        fn encode<T: AutoSerialize>(
            shape: &[u64],
            mut values: impl Iterator<Item = T>,
            to: &mut dyn Write,
        ) -> io::Result<()> {
            let options = npyz::WriteOptions::<T>::new().default_dtype().shape(shape);
            let mut writer = options.writer(to).begin_nd()?;
            values.try_for_each(|value| writer.push(&value))?;
            writer.finish()
        }
        let shape: Vec<u64> = self.shape.iter().map(|&size| size as u64).collect();
        with_values!(self, values => encode(&shape, values, to))
    }

    /// Replaces whatever is at `path`.
    pub fn write(&self, path: &Path) -> Result<()> {
        files::Staged::new(path, |to| self.encode(to))?.commit()
    }

    /// The elements as f64, which holds all of them but the largest i64.
    pub fn values(&self) -> Box<dyn Iterator<Item = f64> + '_> {
        with_values!(self, values => Box::new(values.map(Number::get)))
    }

    /// All the [`values`](Self::values) of a small array.
    pub fn numbers(&self) -> Vec<f64> {
        self.values().collect()
    }

    /// The length of the first axis, which is time.
    pub fn steps(&self) -> Result<usize> {
        self.shape.first().copied().context("with --steps, an input needs a leading time axis")
    }

    /// The shape and the bytes of one of the [`steps`](Self::steps).
    pub fn frame(&self, step: usize) -> (&[usize], &[u8]) {
        let size = self.bytes.len() / self.shape[0];
        (&self.shape[1..], &self.bytes[step * size..][..size])
    }

    /// The tensors along the first axis.
    pub fn unstack(&self) -> Result<impl ExactSizeIterator<Item = Self>> {
        Ok((0..self.steps()?).map(|step| {
            let (shape, bytes) = self.frame(step);
            Self { element: self.element, shape: shape.into(), bytes: bytes.into() }
        }))
    }
}

trait Number {
    fn get(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            fn get(self) -> f64 {
                self.into()
            }
        }
    )*};
}

numbers!(f32 f16 i8 u8 i16 i32 bool);

impl Number for i64 {
    fn get(self) -> f64 {
        self as f64
    }
}

impl Array {
    fn text(&self, (index, number): (usize, f64)) -> String {
        match self.element {
            ElementType::F32 | ElementType::F16 => match number.abs() {
                0.0 | 1e-3..1e5 => format!("{number:.4}"),
                _ => format!("{number:.2e}"),
            },
            ElementType::I64 => {
                bytemuck::pod_read_unaligned::<i64>(&self.bytes[8 * index..][..8]).to_string()
            }
            ElementType::Bool => (number != 0.0).to_string(),
            _ => number.to_string(),
        }
    }

    /// The first few, as text.
    pub fn first_values(&self) -> String {
        const SHOWN: usize = 10;
        let shown = Vec::from_iter(self.values().enumerate().take(SHOWN).map(|it| self.text(it)));
        let more = if self.values().nth(SHOWN).is_some() { ", ..." } else { "" };
        format!("[{}{more}]", shown.join(", "))
    }

    /// The first of the largest values and its index, as text, if there are several values.
    pub fn largest(&self) -> Option<String> {
        let numbers = self.values().enumerate().filter(|(_, number)| !number.is_nan());
        let top = numbers.min_by(|a, b| b.1.total_cmp(&a.1))?;
        self.values().nth(1).map(|_| format!("largest: {} at index {}", self.text(top), top.0))
    }
}

/// The type and shape, then the first values, and where the largest one is.
impl fmt::Display for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        writeln!(formatter, "{}{:?}\n  {}", self.element, self.shape, self.first_values())?;
        self.largest().map_or(Ok(()), |largest| writeln!(formatter, "  {largest}"))
    }
}
