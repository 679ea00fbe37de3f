//! Transposition: in square blocks of 16-byte vectors, or for two to four rows or columns in loops
//! that compilers turn into interleaving loads and stores.

use bytemuck::Pod;

use super::each_start;
use crate::{Matrix, MatrixMut, portable};

/// An instruction set that can interleave two vectors of 16 bytes.
pub trait Zip: Copy {
    /// Their elements of `size` bytes, 1 or 4, in turn.
    fn zip(self, a: [u8; 16], b: [u8; 16], size: usize) -> [[u8; 16]; 2];
}

/// See [`Kernels::transpose`](crate::Kernels::transpose).
#[inline(always)]
pub fn transpose<Z: Zip, T: Pod>(isa: Z, from: Matrix<T>, mut to: MatrixMut<T>) {
    let (rows, columns) = (from.rows().min(to.columns()), from.columns().min(to.rows()));
    // SAFETY: each block lies in both matrices.
    let is_done = unsafe {
        match size_of::<T>() {
            1 => {
                in_blocks(
                    16,
                    from,
                    &mut to,
                    #[inline(always)]
                    |from, to| block::<Z, 16>(isa, 1, from, to),
                ) || in_blocks(
                    8,
                    from,
                    &mut to,
                    #[inline(always)]
                    |from, to| block::<Z, 8>(isa, 1, from, to),
                )
            }
            4 => in_blocks(
                4,
                from,
                &mut to,
                #[inline(always)]
                |from, to| block::<Z, 4>(isa, 4, from, to),
            ),
            _ => false,
        }
    };
    match (from.stride(), Some(rows).filter(|&rows| rows == to.stride())) {
        _ if is_done || rows == 0 => {}
        (2, _) => spread::<T, 2>(from.slice(0..rows), to),
        (3, _) => spread::<T, 3>(from.slice(0..rows), to),
        (4, _) => spread::<T, 4>(from.slice(0..rows), to),
        (_, Some(2)) => interleave::<T, 2>(from, to.slice(0..columns)),
        (_, Some(3)) => interleave::<T, 3>(from, to.slice(0..columns)),
        (_, Some(4)) => interleave::<T, 4>(from, to.slice(0..columns)),
        _ => portable::transpose(from, to),
    }
}

/// Covers the matrix with squares of this `side`, unless it is smaller than one. `transpose` gets
/// the start of each on both sides, and the bytes between their rows.
#[inline(always)]
pub fn in_blocks<T>(
    side: usize,
    from: Matrix<T>,
    to: &mut MatrixMut<T>,
    transpose: impl Fn((*const u8, usize), (*mut u8, usize)),
) -> bool {
    let (rows, columns) = (from.rows().min(to.columns()), from.columns().min(to.rows()));
    if rows < side || columns < side {
        return false;
    }
    let (source, target) = (from.as_ptr(), to.as_mut_ptr());
    let (strides, size) = ([from.stride(), to.stride()], size_of::<T>());
    // The rows of a band fill a cache line of each row of the output.
    let band = (64 / size).max(side);
    for top in (0..rows).step_by(band).map(|top| top.min(rows - side)) {
        each_start(
            columns,
            side,
            #[inline(always)]
            |column| {
                each_start(
                    band.min(rows - top),
                    side,
                    #[inline(always)]
                    |row| {
                        let from = source.wrapping_add((top + row) * strides[0] + column);
                        let to = target.wrapping_add(column * strides[1] + top + row);
                        transpose((from.cast(), strides[0] * size), (to.cast(), strides[1] * size));
                    },
                )
            },
        );
    }
    true
}

/// Each round interleaves the upper rows with the lower ones.
///
/// # Safety
///
/// Both sides have `N` rows of `N` elements of this `size`, which are 8 or 16 bytes.
#[inline(always)]
unsafe fn block<Z: Zip, const N: usize>(
    isa: Z,
    size: usize,
    from: (*const u8, usize),
    to: (*mut u8, usize),
) {
    let (mut rows, bytes) = ([[0; 16]; N], N * size);
    for (index, row) in rows.iter_mut().enumerate() {
        // SAFETY: the source has this row.
        unsafe { row.as_mut_ptr().copy_from_nonoverlapping(from.0.add(index * from.1), bytes) };
    }
    let mut round = super::inlined(
        #[inline(always)]
        |count: usize, keeps_upper: bool| {
            let old = rows;
            for index in 0..count / 2 {
                match isa.zip(old[index], old[index + count / 2], size) {
                    [lower, upper] if keeps_upper => {
                        (rows[2 * index], rows[2 * index + 1]) = (lower, upper)
                    }
                    [lower, _] => rows[index] = lower,
                }
            }
        },
    );
    // Rows of half a vector become half as many whole ones.
    let count = if bytes == 16 { N } else { N / 2 };
    round(N, bytes == 16);
    round(count, true);
    if N >= 8 {
        round(count, true);
    }
    if N == 16 {
        round(count, true);
    }
    for (index, row) in rows.as_flattened().chunks_exact(bytes).take(N).enumerate() {
        // SAFETY: the target has this row.
        unsafe { to.0.add(index * to.1).copy_from_nonoverlapping(row.as_ptr(), bytes) };
    }
}

/// For rows that start `STRIDE` elements apart, and are no more than `to` has columns.
#[inline(always)]
fn spread<T: Copy, const STRIDE: usize>(from: Matrix<T>, mut to: MatrixMut<T>) {
    for column in 0..from.columns().min(to.rows()) {
        for (row, element) in to.row(column).iter_mut().take(from.rows()).enumerate() {
            // SAFETY: the matrix has this row and this column.
            *element = unsafe { *from.as_ptr().add(row * STRIDE + column) };
        }
    }
}

/// For a dense output of `ROWS` columns, which has no more rows than `from` has columns.
#[inline(always)]
fn interleave<T: Copy, const ROWS: usize>(from: Matrix<T>, to: MatrixMut<T>) {
    let (mut to, stride) = (to.joined(), from.stride());
    for (column, elements) in to.row(0).as_chunks_mut::<ROWS>().0.iter_mut().enumerate() {
        for (row, element) in elements.iter_mut().enumerate() {
            // SAFETY: the matrix has `ROWS` rows, and this column.
            *element = unsafe { *from.as_ptr().add(row * stride + column) };
        }
    }
}
