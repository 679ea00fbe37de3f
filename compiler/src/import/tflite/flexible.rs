//! The options of a custom operator: a FlexBuffer map, of which the numbers are read.

use crate::error::{Result, error};

pub struct Map<'a>(pub &'a [u8]);

impl Map<'_> {
    fn unsigned(&self, at: usize, width: usize) -> Option<u64> {
        let bytes = self.0.get(at..)?.get(..width).filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Where the offset at `at` points, which is always back.
    fn follow(&self, at: usize, width: usize) -> Option<usize> {
        at.checked_sub(self.unsigned(at, width)?.try_into().ok()?)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        // The last bytes are the root, its type with the width of its items, and its own width.
        let (rest, &[kind, root_width]) = self.0.split_last_chunk()?;
        let (root, width) = (rest.len().checked_sub(root_width.into())?, 1 << (kind & 3));
        let values = self.follow(root, root_width.into()).filter(|_| kind >> 2 == 9)?;
        // Before the values come their keys, the width of those, and their number.
        let header = values.checked_sub(3 * width)?;
        let (keys, key_width) =
            (self.follow(header, width)?, self.unsigned(header + width, width)?.min(16) as usize);
        let count = self.unsigned(header + 2 * width, width)?.min(self.0.len() as u64) as usize;
        let is_key = |at: usize| {
            self.0[at..].strip_prefix(key.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        };
        let index = (0..count)
            .find(|index| self.follow(keys + index * key_width, key_width).is_some_and(is_key))?;

        let (bits, unused) = (self.unsigned(values + index * width, width)?, 64 - 8 * width);
        match (self.0.get(values + count * width + index)? >> 2, width) {
            (1, _) => Some(((bits << unused) as i64 >> unused) as f64),
            (2 | 26, _) => Some(bits as f64),
            (3, 4) => Some(f32::from_bits(bits as u32).into()),
            (3, 8) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn required(&self, key: &str) -> Result<f64> {
        self.number(key).ok_or_else(|| error!("its option {key} is missing"))
    }

    /// A whole number from 0 to `most`.
    pub fn up_to(&self, key: &str, most: u32) -> Result<u32> {
        let number = self.required(key)?;
        let whole = Some(number as u32).filter(|&it| f64::from(it) == number && it <= most);
        whole.ok_or_else(|| error!("its option {key} must be from 0 to {most}, not {number}"))
    }

    pub fn size(&self, key: &str) -> Result<usize> {
        self.up_to(key, i32::MAX as u32).map(|it| it as usize)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.required(key).map(|it| it != 0.0)
    }
}
