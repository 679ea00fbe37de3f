//! The values of a model's formulas in one run.

use qmote_format::Damaged;
use qmote_format::instructions::{self, AxisSplit};
use qmote_format::{File, Formula, Size, Term};
use qmote_kernels::{Window, WindowAxis};

use crate::{Error, Name};

/// The value of each formula.
#[derive(Clone, Copy)]
pub struct Sizes<'a>(pub &'a [i32]);

impl Sizes<'_> {
    /// A size that may be negative, such as a stride.
    pub fn signed(self, size: Size) -> Result<i32, Damaged> {
        match size.term() {
            Term::Literal(value) => Ok(value),
            Term::Formula(index) => self.0.get(index).copied().ok_or(Damaged),
        }
    }

    pub fn get(self, size: Size) -> Result<usize, Damaged> {
        self.signed(size)?.try_into().map_err(|_| Damaged)
    }

    pub fn split(self, shape: &AxisSplit) -> Result<[usize; 3], Damaged> {
        Ok([self.get(shape.outer)?, self.get(shape.length)?, self.get(shape.inner)?])
    }

    fn axis(self, record: &instructions::WindowAxis) -> Result<WindowAxis, Damaged> {
        let axis = WindowAxis {
            input: self.get(record.input)?,
            output: self.get(record.output)?,
            taps: record.taps as usize,
            stride: record.stride as usize,
            dilation: record.dilation as usize,
            padding: [self.get(record.padding[0])?, self.get(record.padding[1])?],
        };
        axis.is_sound().then_some(axis).ok_or(Damaged)
    }

    pub fn window(self, record: &instructions::Window) -> Result<Window, Damaged> {
        let (down, across) = (self.axis(&record.axes[0])?, self.axis(&record.axes[1])?);
        Ok(Window {
            batch: self.get(record.batch)?,
            down,
            across,
            channels: self.get(record.channels)?,
        })
    }
}

/// The number of elements in a tensor of this shape.
#[inline(always)]
pub fn volume(shape: &[usize]) -> Result<usize, Damaged> {
    // The usual ranks are spelled out, since a build for size would keep the loop.
    match *shape {
        [length] => Some(length),
        [rows, columns] => rows.checked_mul(columns),
        _ => shape.iter().try_fold(1_usize, |count, &length| count.checked_mul(length)),
    }
    .ok_or(Damaged)
}

/// Computes the formulas from `first` on, up to one that is measured. `values` holds the variables.
pub fn evaluate(file: File, values: &mut [i32], first: usize) -> Result<(), Error> {
    for (index, formula) in
        file.table::<Formula>(file.header.formulas).iter().enumerate().skip(first)
    {
        let sizes = Sizes(values);
        let (left, right) = (sizes.signed(formula.left)?, sizes.signed(formula.right)?);
        let value = match formula.kind {
            Formula::VARIABLE => continue,
            Formula::MEASURED => break,
            Formula::ADD => left.wrapping_add(right),
            Formula::MULTIPLY => left.wrapping_mul(right),
            Formula::DIVIDE if right > 0 => left.div_euclid(right),
            Formula::DIVIDE => 0,
            Formula::MINIMUM => left.min(right),
            Formula::REQUIRE_AT_MOST if left <= right => continue,
            Formula::REQUIRE_AT_MOST => {
                let requirement = Name::new(file.table(formula.name));
                return Err(Error::SizesDoNotFit { requirement });
            }
            _ => return Err(Error::Damaged),
        };
        *values.get_mut(index).ok_or(Damaged)? = value;
    }
    Ok(())
}
