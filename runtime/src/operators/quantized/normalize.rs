//! Scales each row to a length of 1.

use qmote_kernels::quantized::{Multiplier, inverse_sqrt};

use crate::format::quantized::QL2Norm;
use crate::operators::{Context, Outcome, Output, slices};
use crate::sizes::volume;

pub fn l2_norm(context: &Context, output: Output, _: Output) -> Outcome {
    let &QL2Norm { shape, zero } = context.parameters()?;
    let columns = context.sizes.get(shape.columns)?;
    let length = volume(&[context.sizes.get(shape.rows)?, columns])?;
    let centred = |code: i8| i32::from(code) - i32::from(zero as i8);
    for row in slices::filled(context.source(length)?, output.shaped::<i8>(&[length])?, columns) {
        let squares = row.iter().map(|&code| u64::from(centred(code).pow(2) as u32));
        let (fraction, power) = inverse_sqrt(squares.sum());
        let by = Multiplier::new(fraction, 7 - power as i8);
        row.iter_mut().for_each(|code| *code = by.apply(centred(*code)).clamp(-128, 127) as i8);
    }
    Ok(())
}
