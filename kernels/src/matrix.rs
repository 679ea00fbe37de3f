//! Row-major views whose bounds are checked once.

use core::marker::PhantomData;
use core::ops::Range;

use bytemuck::{Pod, cast_slice};

/// The number of elements from the first of a matrix to its last.
fn extent(rows: usize, columns: usize, stride: usize) -> Option<usize> {
    match rows.checked_sub(1) {
        Some(last) if stride >= columns => last.checked_mul(stride)?.checked_add(columns),
        Some(_) => None,
        None => Some(0),
    }
}

/// `rows` rows of `columns` values that start `stride >= columns` values apart.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    values: &'a [T],
    rows: usize,
    columns: usize,
    stride: usize,
}

/// A [`Matrix`] to write to. What lies between its rows must be left as it is.
#[derive(Debug)]
pub struct MatrixMut<'a, T> {
    /// Every row is borrowed for `'a`. It is no slice, since another view may own the gaps.
    start: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it is an exclusive borrow of its rows, like `&mut [T]`.
unsafe impl<T: Send> Send for MatrixMut<'_, T> {}

macro_rules! geometry {
    () => {
        /// The number of rows.
        #[inline]
        pub fn rows(&self) -> usize {
            self.rows
        }

        /// The length of a row.
        #[inline]
        pub fn columns(&self) -> usize {
            self.columns
        }

        /// The distance between the starts of two rows, in values.
        #[inline]
        pub fn stride(&self) -> usize {
            self.stride
        }

        /// Where row `index` lies, from the first value; nowhere if there is no such row.
        #[inline]
        fn span(&self, index: usize) -> Range<usize> {
            if index >= self.rows {
                return 0..0;
            }
            index * self.stride..index * self.stride + self.columns
        }

        /// The first value and the count of those of `rows` that exist.
        #[inline]
        fn clip(&self, rows: Range<usize>) -> (usize, usize) {
            (self.span(rows.start).start, rows.end.min(self.rows).saturating_sub(rows.start))
        }
    };
}

impl<'a, T> Matrix<'a, T> {
    geometry!();

    /// A view of `values`, or `None` if they are too few or the rows would overlap.
    #[inline]
    pub fn new(values: &'a [T], rows: usize, columns: usize, stride: usize) -> Option<Self> {
        Some(Self { values: values.get(..extent(rows, columns, stride)?)?, rows, columns, stride })
    }

    /// Row `index`, or nothing if there is no such row.
    #[inline]
    pub fn row(&self, index: usize) -> &'a [T] {
        self.values.get(self.span(index)).unwrap_or_default()
    }

    /// Column `index`, which exists.
    #[inline]
    pub fn column(&self, index: usize) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let values = self.values.get(index..).unwrap_or_default();
        values.chunks(self.stride.max(1)).take(self.rows).map(|row| &row[0])
    }

    /// Those of `rows` that exist.
    #[inline]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let (start, rows) = self.clip(rows);
        Self { values: self.values.get(start..).unwrap_or_default(), rows, ..*self }
    }

    /// The first value, valid for reading every row.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.values.as_ptr()
    }
}

impl<'a, T> MatrixMut<'a, T> {
    geometry!();

    /// A view of `values`, or `None` if they are too few or the rows would overlap.
    #[inline]
    pub fn new(values: &'a mut [T], rows: usize, columns: usize, stride: usize) -> Option<Self> {
        let start = values.get_mut(..extent(rows, columns, stride)?)?.as_mut_ptr();
        Some(Self { start, rows, columns, stride, borrow: PhantomData })
    }

    /// Row `index`, or nothing if there is no such row.
    #[inline]
    pub fn row(&mut self, index: usize) -> &mut [T] {
        let span = self.span(index);
        // SAFETY: the span is a row, which `self` borrows, or else is empty at an aligned start.
        unsafe { core::slice::from_raw_parts_mut(self.start.wrapping_add(span.start), span.len()) }
    }

    /// Those of `rows` that exist.
    #[inline]
    pub fn slice(&mut self, rows: Range<usize>) -> MatrixMut<'_, T> {
        let (first, rows) = self.clip(rows);
        MatrixMut { start: self.start.wrapping_add(first), rows, ..*self }
    }

    /// Takes at most `count` rows off the top.
    #[inline]
    pub fn take_rows(&mut self, count: usize) -> Self {
        let taken = Self { rows: count.min(self.rows), ..*self };
        let (first, rows) = self.clip(count..self.rows);
        (self.start, self.rows) = (self.start.wrapping_add(first), rows);
        taken
    }

    /// Takes at most `count` columns off the left.
    #[inline]
    pub fn take_columns(&mut self, count: usize) -> Self {
        let taken = Self { columns: count.min(self.columns), ..*self };
        self.start = self.start.wrapping_add(taken.columns);
        self.columns -= taken.columns;
        taken
    }

    /// The same values as one row, if there are no gaps between the rows.
    #[inline]
    pub fn joined(self) -> Self {
        match self.stride == self.columns {
            true => {
                let columns = self.rows * self.columns;
                Self { rows: 1, columns, stride: columns, ..self }
            }
            false => self,
        }
    }

    /// The first value, valid for writing every row.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.start
    }
}

/// Whether each `T` is a `U` too, wherever it lies.
const fn is_alike<T: Pod, U: Pod>() -> bool {
    size_of::<U>() == size_of::<T>() && align_of::<U>() <= align_of::<T>()
}

impl<'a, T: Pod> Matrix<'a, T> {
    /// The same values as another type of their size.
    #[inline(always)]
    pub fn cast<U: Pod>(self) -> Option<Matrix<'a, U>> {
        let Self { values, rows, columns, stride } = self;
        is_alike::<T, U>().then(|| Matrix { values: cast_slice(values), rows, columns, stride })
    }
}

impl<T: Pod> MatrixMut<'_, T> {
    /// The same values as another type of their size.
    #[inline(always)]
    pub fn cast<U: Pod>(&mut self) -> Option<MatrixMut<'_, U>> {
        let Self { start, rows, columns, stride, .. } = *self;
        let borrow = PhantomData;
        is_alike::<T, U>().then_some(MatrixMut {
            start: start.cast(),
            rows,
            columns,
            stride,
            borrow,
        })
    }
}

impl<'a> MatrixMut<'a, f32> {
    /// The same values as their bits.
    #[inline]
    pub fn bits<U: Pod>(self) -> MatrixMut<'a, U> {
        const { assert!(is_alike::<f32, U>()) };
        let Self { start, rows, columns, stride, .. } = self;
        MatrixMut { start: start.cast(), rows, columns, stride, borrow: PhantomData }
    }
}
