//! Tensors on the host, and their `.npy` files.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::NoUninit;
use ndarray::{ArrayD, ShapeBuilder};
use npyz::{AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriterBuilder};
use qmote::{ElementType, Instance, f16};

use crate::files;

/// A dense, row-major tensor.
#[derive(Clone)]
pub struct Array {
    pub element: ElementType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// Evaluates `$body` with `$values` bound to the elements of an array, at their own type.
macro_rules! with_values {
    ($array:expr, $values:ident => $body:expr) => {
        with_values!(@ $array, $values, $body, F32 f32, F16 f16, I8 i8, U8 u8, I32 i32, I64 i64)
    };
    (@ $array:expr, $values:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $array.element {
            $(ElementType::$variant => {
                let $values: Vec<$type> = bytemuck::pod_collect_to_vec(&$array.bytes);
                $body
            })*
            _ => {
                let $values: Vec<bool> = $array.bytes.iter().map(|&byte| byte != 0).collect();
                $body
            }
        }
    };
}

impl Array {
    pub fn new<T: qmote::Element>(shape: Vec<usize>, values: &[T]) -> Self {
        Self { element: T::TYPE, shape, bytes: bytemuck::cast_slice(values).to_vec() }
    }

    /// A copy of each output of the last run.
    pub fn outputs(instance: &Instance) -> Result<Vec<Self>> {
        let output = |(index, info): (usize, qmote::TensorInfo)| {
            let (element, shape) = (info.element_type(), instance.output_shape(index)?.to_vec());
            Ok(Self { element, shape, bytes: instance.output_bytes(index, element)?.to_vec() })
        };
        instance.model().outputs().enumerate().map(output).collect()
    }

    /// Reads a `.npy` file in any order of axes and bytes. Float64 becomes f32.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).with_context(|| path.display().to_string())?;
        Self::parse(&bytes).with_context(|| path.display().to_string())
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let file =
            NpyFile::new(bytes).context("this is not a .npy file; save it with numpy.save")?;
        let DType::Plain(kind) = file.dtype() else { bail!("it holds records, not numbers") };
        match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 8) => Self::convert(file, |value: f64| value as f32),
            (TypeChar::Float, 4) => Self::convert(file, |value: f32| value),
            (TypeChar::Float, 2) => Self::convert(file, |value: f16| value),
            (TypeChar::Int, 1) => Self::convert(file, |value: i8| value),
            (TypeChar::Uint, 1) => Self::convert(file, |value: u8| value),
            (TypeChar::Int, 4) => Self::convert(file, |value: i32| value),
            (TypeChar::Int, 8) => Self::convert(file, |value: i64| value),
            (TypeChar::Bool, 1) => Self::convert(file, |value: bool| value),
            _ => bail!("no model takes its type, {kind}; convert it with astype"),
        }
    }

    fn convert<A: Deserialize + Copy, B: qmote::Element + NoUninit>(
        file: NpyFile<&[u8]>,
        convert: fn(A) -> B,
    ) -> Result<Self> {
        let shape = file
            .shape()
            .iter()
            .map(|&size| Ok(size.try_into()?))
            .collect::<Result<Vec<usize>>>()?;
        let layout = shape.clone().set_f(file.order() == Order::Fortran);
        let values = file
            .data::<A>()?
            .collect::<Result<_, _>>()
            .context("it is cut short; save it again")?;
        let array =
            ArrayD::from_shape_vec(layout, values).ok().context("its shape is not possible")?;
        Ok(Self::new(shape, &array.iter().copied().map(convert).collect::<Vec<_>>()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        fn encode<T: AutoSerialize>(shape: &[u64], values: &[T]) -> std::io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            let mut writer = npyz::WriteOptions::<T>::new()
                .default_dtype()
                .shape(shape)
                .writer(&mut bytes)
                .begin_nd()?;
            values.iter().try_for_each(|value| writer.push(value))?;
            writer.finish()?;
            Ok(bytes)
        }
        let shape: Vec<u64> = self.shape.iter().map(|&size| size as u64).collect();
        files::write_atomically(path, &with_values!(self, values => encode(&shape, &values))?)
    }

    /// The elements as f64, which holds all of them but the largest i64.
    pub fn numbers(&self) -> Vec<f64> {
        with_values!(self, values => values.into_iter().map(Number::get).collect())
    }

    /// The tensors along the first axis.
    pub fn unstack(&self) -> Result<impl ExactSizeIterator<Item = Self>> {
        ensure!(!self.shape.is_empty(), "with --steps, an input needs a leading time axis");
        let (steps, shape) = (self.shape[0], &self.shape[1..]);
        let size = self.bytes.len() / steps.max(1);
        let bytes = move |step: usize| self.bytes[step * size..][..size].to_vec();
        Ok((0..steps).map(move |step| Self {
            element: self.element,
            shape: shape.to_vec(),
            bytes: bytes(step),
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

numbers!(f32 f16 i8 u8 i32 bool);

impl Number for i64 {
    fn get(self) -> f64 {
        self as f64
    }
}

/// The type and shape, then the first values, and where the largest one is.
impl fmt::Display for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 10;
        let numbers = self.numbers();
        let text = |index: usize| match (self.element, numbers[index]) {
            (ElementType::F32 | ElementType::F16, number) => match number.abs() {
                0.0 | 1e-3..1e5 => format!("{number:.4}"),
                _ => format!("{number:.2e}"),
            },
            (ElementType::I64, _) => {
                bytemuck::pod_read_unaligned::<i64>(&self.bytes[8 * index..][..8]).to_string()
            }
            (ElementType::Bool, number) => (number != 0.0).to_string(),
            (_, number) => number.to_string(),
        };
        let shown: Vec<String> = (0..numbers.len().min(SHOWN)).map(text).collect();
        let more = if numbers.len() > SHOWN { ", ..." } else { "" };
        writeln!(formatter, "{}{:?}\n  [{}{more}]", self.element, self.shape, shown.join(", "))?;

        let indices = (0..numbers.len()).rev().filter(|&index| !numbers[index].is_nan());
        match indices.max_by(|&a, &b| numbers[a].total_cmp(&numbers[b])) {
            Some(top) if numbers.len() > 1 => {
                writeln!(formatter, "  largest: {} at index {top}", text(top))
            }
            _ => Ok(()),
        }
    }
}
