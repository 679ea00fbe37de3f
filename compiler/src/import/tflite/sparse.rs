//! Sparse weights, which become dense as they are read.
//!
//! The file walks the axes in an order of its own, some of them in blocks, and lists for each level
//! of that walk either all indices or those that hold anything.

use bytes::Bytes;

use super::table::{Reader, Table, damaged};
use crate::error::Result;
use crate::limits::Allowance;

/// A walk has a level for each axis, and one for each axis that has blocks.
const MOST_LEVELS: usize = 2 * qmote::MAX_RANK;

pub struct Sparsity {
    /// The axis of each level. Those past the rank are within a block.
    order: Vec<usize>,
    /// The axes that have blocks.
    blocked: Vec<usize>,
    levels: Vec<Level>,
}

enum Level {
    Dense(usize),
    /// For each entry of the level above, its run of `indices`.
    Compressed {
        starts: Vec<usize>,
        indices: Vec<usize>,
    },
}

/// A union of vectors, whose kind is in `field` and whose table follows.
fn indices(reader: &Reader, table: Table, field: usize) -> Result<Vec<usize>> {
    let vector = table
        .optional::<Table>(field + 1)?
        .ok_or_else(|| damaged("sparse weights have no indices"))?;
    let bytes =
        |all: &[u8]| reader.count(all.len()).map(|()| all.iter().map(|&it| it.into()).collect());
    Ok(match table.get::<u8>(field)? {
        1 => reader.numbers::<u32>(vector, 0)?.into_iter().map(|it| it as usize).collect(),
        2 => reader.numbers::<u16>(vector, 0)?.into_iter().map(usize::from).collect(),
        _ => bytes(vector.get(0)?)?,
    })
}

impl Sparsity {
    pub fn read(reader: &Reader, table: Table) -> Result<Self> {
        let [order, blocked] = [0, 1].map(|field| {
            reader
                .numbers::<u32>(table, field)
                .map(|all| all.into_iter().map(|it| it as usize).collect())
        });
        let levels = reader.each(table, 2, |level| match level.get::<i8>(0)? {
            0 => Ok(Level::Dense(level.get::<u32>(1)? as usize)),
            _ => Ok(Level::Compressed {
                starts: indices(reader, level, 2)?,
                indices: indices(reader, level, 4)?,
            }),
        })?;
        Ok(Self { order: order?, blocked: blocked?, levels })
    }

    /// The bytes of a tensor of this shape, whose elements have this `size`.
    pub fn expand(
        &self,
        values: &[u8],
        (shape, size): (&[usize], usize),
        allowance: &Allowance,
    ) -> Result<Bytes> {
        let bytes = shape.iter().fold(size, |bytes, &length| bytes.saturating_mul(length));
        let (mut dense, mut values) = (allowance.repeat(&[0], bytes)?, values.chunks_exact(size));
        let mut put = |at: usize| {
            dense
                .get_mut(at * size..)?
                .get_mut(..size)
                .zip(values.next())
                .map(|(to, it)| to.copy_from_slice(it))
        };
        let steps = self.steps(shape).filter(|_| bytes > 0);
        let is_whole = steps.and_then(|steps| self.walk(&steps, [0; 3], &mut put)).is_some()
            && values.next().is_none();
        is_whole
            .then(|| dense.into())
            .ok_or_else(|| damaged("the indices of sparse weights do not fit them"))
    }

    /// For each level, its length and the distance between its indices, in elements.
    fn steps(&self, shape: &[usize]) -> Option<Vec<[usize; 2]>> {
        let (rank, count) = (shape.len(), self.levels.len());
        let is_order =
            self.order.len() == count && (0..count).all(|axis| self.order.contains(&axis));
        (count <= MOST_LEVELS && count == rank + self.blocked.len() && is_order).then_some(())?;
        let stride = |axis: usize| shape.iter().skip(axis + 1).product::<usize>();
        let mut steps =
            Vec::from_iter(shape.iter().enumerate().map(|(axis, &length)| [length, stride(axis)]));
        for (block, &axis) in (rank..).zip(&self.blocked) {
            let Level::Dense(size) = self.levels[self.order.iter().position(|&it| it == block)?]
            else {
                return None;
            };
            let [length, step] = *steps
                .get(axis)
                .filter(|it| axis < rank && size > 0 && it[0].is_multiple_of(size))?;
            steps[axis] = [length / size, step * size];
            steps.push([size, step]);
        }
        Some(self.order.iter().map(|&axis| steps[axis]).collect())
    }

    /// Calls `put` with the place of each value below an entry of the level above `level`.
    fn walk(
        &self,
        steps: &[[usize; 2]],
        [level, entry, at]: [usize; 3],
        put: &mut impl FnMut(usize) -> Option<()>,
    ) -> Option<()> {
        let Some(&[length, step]) = steps.get(level) else { return put(at) };
        let mut below = |entry: usize, index: usize| {
            self.walk(steps, [level + 1, entry, at + index * step], put)
        };
        match &self.levels[level] {
            Level::Dense(_) => {
                (0..length).try_for_each(|index| below(entry * length + index, index))
            }
            Level::Compressed { starts, indices } => {
                let &[start, end] = starts.get(entry..)?.first_chunk()?;
                let run = indices
                    .get(start..end)
                    .filter(|run| run.len() <= length && run.iter().all(|&it| it < length))?;
                (start..).zip(run).try_for_each(|(entry, &index)| below(entry, index))
            }
        }
    }
}
