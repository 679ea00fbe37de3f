//! The tables of a flatbuffer, by the numbers of their fields. Every read is checked.

use std::cell::Cell;

use planus::errors::ErrorKind;
use planus::{SliceWithStartOffset, TableRead, Vector, VectorRead, table_reader};

use crate::error::{Error, Result, error};

#[derive(Clone, Copy)]
pub struct Table<'a>(table_reader::Table<'a>);

/// A vector of tables.
struct Tables<'a>(Vec<Table<'a>>);

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    error!("this is not a whole TFLite model ({cause}); if it was cut short, download it again")
}

impl<'a> TableRead<'a> for Table<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        table_reader::Table::from_buffer(buffer, offset).map(Self)
    }
}

impl<'a> TableRead<'a> for Tables<'a> {
    fn from_buffer(buffer: SliceWithStartOffset<'a>, offset: usize) -> Result<Self, ErrorKind> {
        let count = <Vector<u32> as TableRead>::from_buffer(buffer, offset)?.len();
        // The vector was just seen to be there: its length, then an offset for each table.
        let first = offset + <u32 as TableRead>::from_buffer(buffer, offset)? as usize + 4;
        let tables = (0..count).map(|index| Table::from_buffer(buffer, first + 4 * index));
        tables.collect::<Result<_, _>>().map(Self)
    }
}

impl<'a> Table<'a> {
    pub fn root(buffer: &'a [u8]) -> Result<Self> {
        Self::from_buffer(SliceWithStartOffset { buffer, offset_from_start: 0 }, 0).map_err(damaged)
    }

    pub fn optional<T: TableRead<'a>>(self, field: usize) -> Result<Option<T>> {
        self.0.access(field, "", "").map_err(|error| damaged(error.error_kind))
    }

    /// A field that is 0 or empty if it is absent.
    pub fn get<T: TableRead<'a> + Default>(self, field: usize) -> Result<T> {
        Ok(self.optional(field)?.unwrap_or_default())
    }

    pub fn numbers<T: VectorRead<'a> + 'a>(self, field: usize) -> Result<Vec<T>> {
        Ok(self.optional::<Vector<T>>(field)?.into_iter().flatten().collect())
    }
}

/// Reads vectors, and no more of them than a file of its size can hold. Tables may share their
/// vectors, so a small file could otherwise stand for a huge one.
pub struct Reader(Cell<usize>);

impl Reader {
    pub fn new(file_bytes: usize) -> Self {
        Self(Cell::new(file_bytes.saturating_mul(16)))
    }

    /// Notes that this many bytes were read.
    pub fn count(&self, bytes: usize) -> Result<()> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.ok_or_else(|| damaged("its tables share 16 times its size, the limit"))?);
        Ok(())
    }

    pub fn text<'a>(&self, table: Table<'a>, field: usize) -> Result<&'a str> {
        let text: &str = table.get(field)?;
        self.count(text.len()).map(|()| text)
    }

    pub fn numbers<'a, T: VectorRead<'a> + 'a>(
        &self,
        table: Table<'a>,
        field: usize,
    ) -> Result<Vec<T>> {
        let numbers = table.numbers::<T>(field)?;
        self.count(size_of_val(&numbers[..])).map(|()| numbers)
    }

    /// What `read` makes of each table of a vector.
    pub fn each<'a, T>(
        &self,
        table: Table<'a>,
        field: usize,
        read: impl FnMut(Table<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let tables = table.optional(field)?.map_or(Vec::new(), |Tables(all)| all);
        // A table takes its offset, that of its list of fields, and a field or two.
        self.count(16 * tables.len())?;
        tables.into_iter().map(read).collect()
    }
}
