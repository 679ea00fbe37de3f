//! One pass over the files, which turns their arrays and sounds into samples.

use std::ops::ControlFlow;
use std::rc::Rc;

use qmote::{ElementType, Model};
use qmote_format::Size;
use qmote_format::instructions::{Gru, Lstm};

use super::files::Contents;
use super::layout::Layout;
use super::{Npy, Sample, Value, Visit, read_wav};
use crate::error::{Result, Within, bail, ensure, error};
use crate::{AlignedBytes, Options, audio};

pub struct Pass<'a, 'v> {
    model: Model<'a>,
    options: &'a Options,
    /// Whether an array with only one leading axis is one sequence, not many of one step.
    streams: bool,
    visit: Visit<'v>,
    samples: usize,
    sequences: usize,
    front_end: Option<Rc<AlignedBytes>>,
}

impl<'a, 'v> Pass<'a, 'v> {
    pub fn new(model: Model<'a>, options: &'a Options, visit: Visit<'v>) -> Self {
        // TFLite's LSTM has state even in a model that takes a whole sequence in each run.
        let streams = !options.states.is_empty() || !takes_whole_sequences(&model);
        Self { model, options, streams, visit, samples: 0, sequences: 0, front_end: None }
    }

    pub fn file(&mut self, contents: Contents) -> Result<ControlFlow<()>> {
        match (contents, &self.options.audio) {
            (Contents::Wav(_), None) => {
                bail!("this is a sound, not an array; add --audio, with the model's features")
            }
            (Contents::Wav(bytes), Some(_)) => {
                let front_end = self.front_end()?;
                let rate = Model::new_without_checksum(&front_end)?
                    .audio()
                    .map_or(0, |it| it.sample_rate());
                self.listen(&front_end, read_wav(bytes, rate)?)
            }
            (Contents::Arrays(mut arrays), Some(_))
                if arrays.first().is_some_and(|it| it.element == ElementType::I16) =>
            {
                let front_end = self.front_end()?;
                self.clips(&front_end, &mut arrays[0])
            }
            (Contents::Arrays(arrays), _) => self.arrays(arrays),
        }
    }

    fn give(&mut self, inputs: Vec<Value>, is_first: bool) -> Result<ControlFlow<()>> {
        let is_first = is_first || self.model.state_bytes() == 0;
        (self.samples, self.sequences) = (self.samples + 1, self.sequences + usize::from(is_first));
        let (index, sequence) = (self.samples - 1, self.sequences - 1);
        (self.visit)(&Sample { inputs, index, sequence, is_first })
    }

    fn arrays(&mut self, mut arrays: Vec<Npy>) -> Result<ControlFlow<()>> {
        let has_state = self.model.state_bytes() > 0;
        let layouts = arrays
            .iter()
            .zip(self.model.inputs())
            .map(|it| Layout::new(it.0, it.1, has_state, self.streams));
        let layouts = layouts.collect::<Result<Vec<_>>>()?;
        let Some(&Layout { count, steps, .. }) = layouts.first() else {
            bail!("the model has no input")
        };
        for (layout, input) in layouts.iter().zip(self.model.inputs()) {
            ensure!(
                layout.count == count,
                "it has {} samples for '{}' and {count} for the first input, but needs as many for each",
                layout.count,
                input.name()
            );
        }
        for at in 0..count {
            let values = arrays.iter_mut().zip(&layouts).zip(self.model.inputs()).map(
                |((array, layout), input)| {
                    let value = Value::read(array, &layout.shape)?;
                    let wrong = value.floats().find(|it| !it.is_finite());
                    wrong.map_or(Ok(value), |wrong| {
                        bail!(
                            "sample {at} of '{}' holds {wrong}, but samples must be finite",
                            input.name()
                        )
                    })
                },
            );
            let values = values.collect::<Result<_>>()?;
            if self.give(values, at % steps == 0).within(format_args!("sample {at}"))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A model that turns sound into this one's input.
    fn front_end(&mut self) -> Result<Rc<AlignedBytes>> {
        let packed = self
            .front_end
            .take()
            .map_or_else(|| audio::alone(self.options, &self.model).map(Into::into), Ok)?;
        Ok(self.front_end.insert(packed).clone())
    }

    /// An array of 16-bit samples is one sound, or one in each row.
    fn clips(&mut self, front_end: &[u8], array: &mut Npy) -> Result<ControlFlow<()>> {
        let (&[length @ (1..)] | &[_, length @ (1..)]) = &array.shape[..] else {
            bail!(
                "it has the shape {:?}, but sounds need [samples] or [sounds, samples]",
                array.shape
            )
        };
        for _ in 0..array.shape.iter().product::<usize>() / length {
            if self
                .listen(front_end, bytemuck::pod_collect_to_vec(&array.read(length)?))?
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Silence follows a sound that is too short for a result.
    fn listen(&mut self, front_end: &[u8], mut sound: Vec<i16>) -> Result<ControlFlow<()>> {
        let model = Model::new_without_checksum(front_end)?;
        let audio = model.audio().ok_or_else(|| error!("there is no front end"))?;
        sound.resize(audio.first_result().max(sound.len() + audio.padding()), 0);
        let mut arena = AlignedBytes::try_zeroed(model.arena_bytes())?;
        let (mut instance, mut rest, first) =
            (model.instance(&mut arena)?, &sound[..], self.samples);
        while instance.listen(&mut rest)? {
            let (element, shape) = (ElementType::F32, instance.output_shape(0)?.to_vec());
            let features =
                Value { element, shape, bytes: instance.output_bytes(0, element)?.into() };
            if self.give(vec![features], self.samples == first)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// Whether a recurrent layer in float takes several steps in one run.
fn takes_whole_sequences(model: &Model) -> bool {
    let file = model.file();
    file.instructions().iter().any(|it| {
        let recurrence = file
            .decode::<Lstm>(it)
            .map(|op| op.recurrence)
            .or(file.decode::<Gru>(it).map(|op| op.recurrence));
        recurrence.is_some_and(|it| it.time_steps != Size::literal(1))
    })
}
