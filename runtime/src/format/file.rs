//! Checked access to the bytes of a packed file.

use bytemuck::Pod;

use super::{Header, MAGIC, Span, VERSION};
use crate::Error;
use crate::error::Damaged;

/// A file that has a header of a known version, and is as long as that says.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub bytes: &'a [u8],
    pub header: &'a Header,
}

impl<'a> File<'a> {
    // Firmware that skips the checksum has one call, and is smaller with this in it.
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.first_chunk() != Some(&MAGIC) {
            return Err(Error::NotAModel);
        }
        let prefix = |needed: usize| {
            bytes.get(..needed).ok_or(Error::Truncated { given: bytes.len(), needed })
        };
        let header: &Header = bytemuck::try_from_bytes(prefix(size_of::<Header>())?)
            .map_err(|_| Error::ModelMisaligned)?;
        match header.version {
            0 => Err(Error::Damaged),
            VERSION => Ok(Self { bytes: prefix(header.length as usize)?, header }),
            version => Err(Error::NewerFormat { version }),
        }
    }

    /// This reads the whole file.
    pub fn has_right_checksum(self) -> bool {
        super::checksum(self.bytes) == self.header.checksum
    }

    fn span(self, span: Span) -> Result<&'a [u8], Damaged> {
        let rest = self.bytes.get(span.offset as usize..).ok_or(Damaged)?;
        rest.get(..span.bytes as usize).ok_or(Damaged)
    }

    /// The records at `span`.
    pub fn records<T: Pod>(self, span: Span) -> Result<&'a [T], Damaged> {
        bytemuck::try_cast_slice(self.span(span)?).map_err(|_| Damaged)
    }

    /// The records at a span that loading has checked.
    pub fn table<T: Pod>(self, span: Span) -> &'a [T] {
        self.records(span).unwrap_or_default()
    }

    /// The text at `span`, or none if it is damaged: names never affect a result.
    pub fn text(self, span: Span) -> &'a str {
        str::from_utf8(self.table(span)).unwrap_or_default()
    }
}
