//! Reads `.npy` files, a part at a time.

use std::io::BufRead;

use ndarray::{ArrayD, ShapeBuilder};
use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};
use qmote::{Element, ElementType, f16};

use crate::error::{Error, Result, bail, ensure, error};
use crate::limits::reserved;

const CUT_SHORT: &str = "it is cut short; save it again";

/// Appends the bytes of so many more elements.
type Fill<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) -> Result<()> + 'a>;

/// An array in any order of axes and bytes, which is read in row-major order. Float64 becomes `f32`.
pub struct Npy<'a> {
    /// The type of what it gives.
    pub element: ElementType,
    /// That of the whole array.
    pub shape: Vec<usize>,
    fill: Fill<'a>,
}

impl<'a> Npy<'a> {
    /// Reads the header of a file of `length` bytes.
    pub fn new(mut from: impl BufRead + 'a, length: u64) -> Result<Self> {
        // The reader would allocate whatever a later version of the format says its header takes.
        let start = from.fill_buf().map_err(Error::io)?.strip_prefix(b"\x93NUMPY");
        if let Some(&[2 | 3, _, a, b, c, d, ..]) = start {
            ensure!(u64::from(u32::from_le_bytes([a, b, c, d])) < length, "{CUT_SHORT}");
        }
        let file = NpyFile::new(from)
            .map_err(|cause| error!("this is not a .npy file; save it with numpy.save: {cause}"))?;
        let DType::Plain(kind) = file.dtype() else { bail!("it holds records, not numbers") };
        match (kind.type_char(), kind.size_field()) {
            (TypeChar::Float, 8) => Self::of(file, length, |value: f64| value as f32),
            (TypeChar::Float, 4) => Self::of(file, length, |value: f32| value),
            (TypeChar::Float, 2) => Self::of(file, length, |value: f16| value),
            (TypeChar::Int, 1) => Self::of(file, length, |value: i8| value),
            (TypeChar::Uint, 1) => Self::of(file, length, |value: u8| value),
            (TypeChar::Int, 2) => Self::of(file, length, |value: i16| value),
            (TypeChar::Int, 4) => Self::of(file, length, |value: i32| value),
            (TypeChar::Int, 8) => Self::of(file, length, |value: i64| value),
            (TypeChar::Bool, 1) => Self::of(file, length, |value: bool| value),
            _ => bail!("no model takes its type, {kind}; convert it with astype"),
        }
    }

    fn of<A: Deserialize + Copy + 'a, B: Element>(
        file: NpyFile<impl BufRead + 'a>,
        length: u64,
        convert: impl Fn(A) -> B + 'a,
    ) -> Result<Self> {
        let sizes = file.shape().iter().map(|&size| usize::try_from(size).ok());
        let shape = sizes.collect::<Option<Vec<_>>>().unwrap_or(vec![usize::MAX; 2]);
        let span = shape
            .iter()
            .try_fold(1_isize, |all, &size| all.checked_mul(size.max(1).try_into().ok()?));
        ensure!(span.is_some(), "its shape is not possible");
        let count = shape.iter().product::<usize>();
        ensure!(count as u64 <= length / size_of::<A>() as u64, "{CUT_SHORT}");

        let (order, values) = (file.order(), file.data::<A>().map_err(Error::new)?);
        let mut values: Box<dyn Iterator<Item = Option<A>>> = Box::new(values.map(Result::ok));
        // No row of such an array is whole before its end.
        if order == Order::Fortran {
            let mut all = reserved(count)?;
            all.extend(values.map_while(|value| value));
            let array = ArrayD::from_shape_vec(shape.clone().f(), all);
            values = Box::new(array.map_err(|_| error!("{CUT_SHORT}"))?.into_iter().map(Some));
        }
        let fill = move |count: usize, bytes: &mut Vec<u8>| {
            for _ in 0..count {
                let value = values.next().flatten().ok_or_else(|| error!("{CUT_SHORT}"))?;
                bytes.extend_from_slice(bytemuck::bytes_of(&convert(value)));
            }
            Ok(())
        };
        Ok(Self { element: B::TYPE, shape, fill: Box::new(fill) })
    }

    /// The bytes of the next `count` elements.
    pub fn read(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = reserved(count.saturating_mul(self.element.dtype().bytes()))?;
        (self.fill)(count, &mut bytes).map(|()| bytes)
    }
}
