//! Transposition.

use crate::{Matrix, MatrixMut};

/// See [`Kernels::transpose`](crate::Kernels::transpose). The longer side is the inner loop.
pub fn transpose<T: Copy>(from: Matrix<T>, mut to: MatrixMut<T>) {
    let (rows, columns) = (from.rows().min(to.columns()), from.columns().min(to.rows()));
    if rows < columns.min(8) && to.columns() == to.stride() {
        let (stride, mut to) = (to.stride(), to.joined());
        for row in 0..rows {
            let targets = to.row(0).chunks_exact_mut(stride);
            targets.zip(from.row(row)).for_each(|(target, &value)| target[row] = value);
        }
        return;
    }
    for column in 0..columns {
        let values = from.column(column);
        to.row(column).iter_mut().zip(values).for_each(|(element, &value)| *element = value);
    }
}
