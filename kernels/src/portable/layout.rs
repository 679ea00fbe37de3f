//! Transposition.

use crate::{Matrix, MatrixMut};

/// See [`Kernels::transpose`](crate::Kernels::transpose).
pub fn transpose<T: Copy>(from: Matrix<T>, mut to: MatrixMut<T>) {
    for column in 0..from.columns().min(to.rows()) {
        let values = from.column(column);
        to.row(column).iter_mut().zip(values).for_each(|(element, &value)| *element = value);
    }
}
