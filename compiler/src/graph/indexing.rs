//! Builders that pick elements by an index for each of several axes.

use qmote_format::DType::{self, I64};

use super::{Binary, Dim, Graph, Id, Op, dense_strides, volume};
use crate::error::{Result, error};

impl Graph {
    /// 0, 1, 2 and so on.
    pub fn count_up(&mut self, length: Dim, element: DType) -> Result<Id> {
        let indices = self.add(Op::Iota, &[], I64, vec![length])?;
        self.cast(indices, element)
    }

    /// The index along `axis` of each element of a tensor of `shape`, to be broadcast to it.
    pub fn positions(&mut self, shape: &[Dim], axis: usize) -> Result<Id> {
        let mut column = vec![Dim::from(1); shape.len() - axis];
        column[0] = shape[axis].clone();
        let indices = self.count_up(shape[axis].clone(), I64)?;
        self.reshape(indices, column)
    }

    /// An index for each axis of `outer` as one, which counts through them all. Those broadcast to
    /// `shape`.
    pub fn flat_index(&mut self, outer: &[Dim], indices: &[Id], shape: &[Dim]) -> Result<Id> {
        let mut sum = None;
        for ((&indices, length), stride) in indices.iter().zip(outer).zip(dense_strides(outer)) {
            // A lookup checks each index against its own axis, and counts a negative one from the
            // end.
            let starts = self.positions(std::slice::from_ref(length), 0)?;
            let stride = self.sizes(vec![stride], Vec::new())?;
            let starts = self.binary(Binary::Mul, starts, stride)?;
            let start = self.gather(starts, indices, 0)?;
            sum = Some(sum.map_or(Ok(start), |sum| self.binary(Binary::Add, sum, start))?);
        }
        self.expand(sum.ok_or_else(|| error!("it has no indices"))?, shape)
    }

    /// The entries of `table` at an index for each of its first axes. Those broadcast to `shape`.
    pub fn entries(&mut self, table: Id, indices: &[Id], shape: &[Dim]) -> Result<Id> {
        let whole = self[table].shape.clone();
        let (outer, entry) = whole.split_at(indices.len());
        let (rows, at) = (
            self.reshape(table, [&[volume(outer)], entry].concat())?,
            self.flat_index(outer, indices, shape)?,
        );
        self.gather(rows, at, 0)
    }

    /// The entries of `table` that the rows of `tuples` name. Both start with `batch` shared axes.
    pub fn gather_tuples(&mut self, table: Id, tuples: Id, batch: i64) -> Result<Id> {
        let (indices, shape) = self.split_tuples(table, tuples, batch)?;
        self.entries(table, &indices, &shape)
    }

    /// The indices along each of the first axes of `table`, and their shape.
    pub fn split_tuples(
        &mut self,
        table: Id,
        tuples: Id,
        batch: i64,
    ) -> Result<(Vec<Id>, Vec<Dim>)> {
        let mut shape = self[tuples].shape.clone();
        let length = shape.pop().and_then(|length| length.fixed());
        let batch = usize::try_from(batch).ok();
        let fits = |&(batch, length): &(usize, usize)| {
            batch <= shape.len() && batch + length <= self.rank(table)
        };
        let (batch, length) = batch.zip(length).filter(fits).ok_or_else(|| {
            error!("indices of {:?} do not fit {:?}", self[tuples].shape, self[table].shape)
        })?;
        let mut indices =
            (0..batch).map(|axis| self.positions(&shape, axis)).collect::<Result<Vec<_>>>()?;
        for index in 0..length {
            let column = self.slice(tuples, shape.len(), index, 1)?;
            indices.push(self.reshape(column, shape.clone())?);
        }
        Ok((indices, shape))
    }
}
