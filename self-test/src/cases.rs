//! The cases, as bytes that can lie in flash.
//!
//! A word gives the largest arena. Then each case has two [blocks](qmote_board_protocol): its
//! checksum, whether it is timed, and its name; and its packed model.

use qmote_board_protocol::{push_block, take_block};

const CACHE_LINE: usize = 64;

#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

const BYTES: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/cases")));

/// The cases that this build was given.
pub const INCLUDED: Cases = Cases(&BYTES.0);
/// The arena that they need.
pub const INCLUDED_ARENA_BYTES: usize = INCLUDED.arena_bytes();

/// A packed model, and what it must compute.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// What the report calls it.
    pub name: &'a str,
    /// The packed file.
    pub model: &'a [u8],
    /// The [`checksum`](crate::checksum) of its outputs.
    pub checksum: u32,
    /// Whether the report gives its time.
    pub is_timed: bool,
}

impl Case<'_> {
    /// Adds it to the bytes of [`Cases`], so that its model starts at a cache line.
    pub fn push_to(&self, bytes: &mut (impl Extend<u8> + AsRef<[u8]>)) {
        let mut head = [0; 2 * CACHE_LINE];
        let name = &self.name[..self.name.floor_char_boundary(CACHE_LINE - 8)];
        let fields = self.checksum.to_le_bytes().into_iter().chain([self.is_timed.into()]);
        head.iter_mut().zip(fields.chain(name.bytes())).for_each(|(place, byte)| *place = byte);
        // The lengths of both blocks come before the model too.
        let start = bytes.as_ref().len() + 8;
        push_block(bytes, &head[..(start + 5 + name.len()).next_multiple_of(CACHE_LINE) - start]);
        push_block(bytes, self.model);
    }
}

/// The bytes of all cases.
#[derive(Clone, Copy)]
pub struct Cases<'a>(pub &'a [u8]);

impl<'a> Cases<'a> {
    /// The largest arena that a case needs.
    pub const fn arena_bytes(self) -> usize {
        match self.0.first_chunk() {
            Some(&word) => u32::from_le_bytes(word) as usize,
            None => 0,
        }
    }

    /// Each case.
    pub fn iter(self) -> impl Iterator<Item = Case<'a>> {
        let mut rest = self.0.get(4..).unwrap_or_default();
        core::iter::from_fn(move || {
            let (&[a, b, c, d, timed], name) = take_block(&mut rest)?.split_first_chunk()?;
            Some(Case {
                name: str::from_utf8(name).ok()?.trim_end_matches('\0'),
                model: take_block(&mut rest)?,
                checksum: u32::from_le_bytes([a, b, c, d]),
                is_timed: timed != 0,
            })
        })
    }
}
