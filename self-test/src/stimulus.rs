//! The inputs that bits are recorded for. They can never change, so no library makes them.

use crc::{CRC_32_ISO_HDLC, Crc, NoTable};
use qmote::{ElementType, Error, Instance, MAX_RANK, f16};

/// What [`checksum`] applies to [`bits`].
pub const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);

/// Gives an input its largest shape, and values that are drawn from `state`.
pub fn fill_input<'a>(
    instance: &'a mut Instance,
    index: usize,
    state: &mut u32,
) -> Result<&'a [u8], Error> {
    let (input, mut shape) = (instance.model().input(index)?, [0; MAX_RANK]);
    let rank =
        shape.iter_mut().zip(input.dimensions()).map(|(size, it)| *size = it.bound()).count();
    let element = input.element_type();
    let all = instance.input_bytes(index, element, shape.get(..rank))?;
    for bytes in all.chunks_mut(element.bytes()) {
        *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let float = f32::from((*state >> 16) as i16) / 16384.0;
        let word: u64 = match element {
            ElementType::F32 => float.to_bits().into(),
            ElementType::F16 => f16::from_f32(float).to_bits().into(),
            ElementType::I8 | ElementType::U8 => (*state >> 24).into(),
            ElementType::I16 => (*state >> 16).into(),
            _ => (*state >> 31).into(),
        };
        bytes.iter_mut().zip(word.to_le_bytes()).for_each(|(place, byte)| *place = byte);
    }
    Ok(all)
}

/// A sample of the sound for a model with a front end.
pub fn sample(at: u32) -> i16 {
    (at.wrapping_mul(at).wrapping_mul(0x9e37_79b9) as i32 >> 18) as i16
}

/// Where the inputs of one run after another have come to.
pub(crate) struct Stimulus {
    state: u32,
    samples: u32,
}

impl Stimulus {
    pub const START: Self = Self { state: 1, samples: 0 };

    /// Makes `instance` ready for its next run.
    pub fn apply(&mut self, instance: &mut Instance) -> Result<(), Error> {
        let model = instance.model();
        while model.audio().is_some() {
            self.samples += 1;
            if instance.feed(&mut &[sample(self.samples - 1)][..])? {
                return Ok(());
            }
        }
        (0..model.inputs().len())
            .try_for_each(|index| fill_input(instance, index, &mut self.state).map(drop))
    }
}

/// Shows `visit` the bytes of all outputs of two runs.
pub fn bits(instance: &mut Instance, mut visit: impl FnMut(&[u8])) -> Result<(), Error> {
    let mut stimulus = Stimulus::START;
    for _ in 0..2 {
        stimulus.apply(instance)?;
        instance.run()?;
        for output in instance.model().outputs() {
            visit(instance.output_bytes(output.index(), output.element_type())?);
        }
    }
    Ok(())
}

/// The CRC-32 of those bytes.
pub fn checksum(instance: &mut Instance) -> Result<u32, Error> {
    let mut digest = CRC.digest();
    bits(instance, |bytes| digest.update(bytes))?;
    Ok(digest.finalize())
}
