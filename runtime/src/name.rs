//! Text that an error can own without a heap.

use core::fmt::{self, Write};

/// A name inside an [`Error`](crate::Error), which borrows nothing. A long one loses its beginning.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name {
    /// Checked only when they are shown, so firmware that shows none needs no UTF-8 decoder.
    bytes: [u8; Name::CAPACITY],
    length: u8,
    shortened: bool,
}

impl Name {
    const CAPACITY: usize = 54;

    #[inline(never)]
    pub(crate) fn new(text: &[u8]) -> Self {
        let start = text.len().saturating_sub(Self::CAPACITY);
        let mut name = Self { bytes: [0; _], length: 0, shortened: start > 0 };
        for (place, &byte) in name.bytes.iter_mut().zip(text.get(start..).unwrap_or_default()) {
            *place = byte;
            name.length += 1;
        }
        name
    }

    /// The name, or its end.
    pub fn as_str(&self) -> &str {
        let bytes = self.bytes.get(..self.length.into()).unwrap_or_default();
        // Shortening may have cut a character in two.
        let cut = bytes.iter().take_while(|&&byte| byte & 0xc0 == 0x80).count();
        bytes.get(cut..).and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Name {
    fn format(&self, formatter: defmt::Formatter) {
        defmt::write!(formatter, "{=str:?}", self.as_str())
    }
}

/// In quotes, with control characters escaped.
impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.shortened { "'..." } else { "'" })?;
        for character in self.as_str().chars() {
            match character.is_control() {
                true => write!(formatter, "{}", character.escape_default())?,
                false => formatter.write_char(character)?,
            }
        }
        formatter.write_char('\'')
    }
}
