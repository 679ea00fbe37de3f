//! Tensors whose values are known.

use bytemuck::Pod;
use bytes::Bytes;
use qmote::Element;
use qmote_format::DType;

use crate::error::{Result, ensure};

/// A constant. `bytes` holds exactly the elements of `shape`, at any alignment.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub element: DType,
    pub shape: Vec<usize>,
    pub bytes: Bytes,
}

impl Tensor {
    pub fn new<T: Element>(shape: impl Into<Vec<usize>>, values: &[T]) -> Self {
        Self { element: T::TYPE.dtype(), shape: shape.into(), bytes: to_bytes(values) }
    }

    /// One whose bytes come from a file, where any but 0 may stand for true.
    pub fn from_file(element: DType, shape: Vec<usize>, mut bytes: Bytes) -> Result<Self> {
        let needed = shape.iter().try_fold(element.bytes(), |size, &dim| size.checked_mul(dim));
        ensure!(
            needed == Some(bytes.len()),
            "it is {element}{shape:?}, but has {} bytes",
            bytes.len()
        );
        if element == DType::Bool {
            bytes = bytes.iter().map(|&byte| byte.min(1)).collect();
        }
        Ok(Self { element, shape, bytes })
    }

    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new([], &[value])
    }

    pub fn vector<T: Element>(values: &[T]) -> Self {
        Self::new([values.len()], values)
    }

    /// The elements, if they are of type `T`.
    pub fn values<T: Element + Pod>(&self) -> Option<Vec<T>> {
        (self.element == T::TYPE.dtype()).then(|| bytemuck::pod_collect_to_vec(&self.bytes))
    }

    /// The elements, if they are integers or booleans.
    pub fn integers(&self) -> Option<Vec<i64>> {
        let bytes = self.bytes.iter();
        match self.element {
            DType::I8 => Some(bytes.map(|&byte| (byte as i8).into()).collect()),
            DType::U8 | DType::Bool => Some(bytes.map(|&byte| byte.into()).collect()),
            DType::I16 => Some(self.values::<i16>()?.into_iter().map(i64::from).collect()),
            DType::I32 => Some(self.values::<i32>()?.into_iter().map(i64::from).collect()),
            DType::I64 => self.values(),
            DType::F32 | DType::F16 => None,
        }
    }
}

pub fn to_bytes<T: bytemuck::NoUninit>(values: &[T]) -> Bytes {
    Bytes::copy_from_slice(bytemuck::cast_slice(values))
}
