//! Checks the start of a packed file.

use qmote_format::{File, Header, MAGIC, VERSION};

use crate::Error;

/// The file, if it has a header of a known version and is as long as that says.
// Firmware that skips the checksum has one call, and is smaller with this in it.
#[inline(always)]
pub fn open(bytes: &[u8]) -> Result<File<'_>, Error> {
    if bytes.first_chunk() != Some(&MAGIC) {
        return Err(Error::NotAModel);
    }
    let prefix =
        |needed: usize| bytes.get(..needed).ok_or(Error::Truncated { given: bytes.len(), needed });
    let header: &Header = bytemuck::try_from_bytes(prefix(size_of::<Header>())?)
        .map_err(|_| Error::ModelMisaligned)?;
    match header.version {
        0 => Err(Error::Damaged),
        VERSION => Ok(File { bytes: prefix(header.length as usize)?, header }),
        version => Err(Error::NewerFormat { version }),
    }
}
