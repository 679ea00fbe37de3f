//! `--samples`: inputs for a model, which are read from their files again for each pass over them.

mod distance;
mod files;
mod gap;
mod layout;
mod npy;
mod pass;
mod sample;
mod wav;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use qmote::{ElementType, Model};

pub use self::distance::Distance;
use self::files::Contents;
pub use self::gap::Gap;
pub use self::npy::Npy;
use self::pass::Pass;
pub use self::sample::{Sample, Value};
pub use self::wav::{SOUNDS, read_wav};
use crate::error::{ErrorKind, Result, Within, bail, ensure};
use crate::{InputInfo, Options};

/// Samples that fit a model.
pub struct Samples<'a> {
    files: Vec<PathBuf>,
    model: Model<'a>,
    options: &'a Options,
    /// How many there are.
    pub count: usize,
    /// How many sequences they form.
    pub sequences: usize,
}

/// Is shown each sample, and may end the pass.
type Visit<'a> = &'a mut dyn FnMut(&Sample) -> Result<ControlFlow<()>>;

impl<'a> Samples<'a> {
    /// `options`, with the sizes that they leave open taken from the first sample.
    pub fn settle(path: &Path, inputs: &[InputInfo], options: &Options) -> Result<Options> {
        let first = &files::find(path).map_err(invalid)?[0];
        let settled = files::open(first, inputs, |contents| {
            let (Contents::Arrays(arrays), mut options) = (contents, options.clone()) else {
                return Ok(options.clone());
            };
            for (Npy { element, shape, .. }, InputInfo { name, rank, .. }) in
                arrays.iter().zip(inputs)
            {
                let is_sound = options.audio.is_some() && *element == ElementType::I16;
                if is_sound || options.shapes_input(name) {
                    continue;
                }
                let rank = rank.unwrap_or(shape.len());
                options = match shape.len().checked_sub(rank) {
                    Some(0) if rank > 0 => options.sample(name, [&[1], &shape[1..]].concat()),
                    Some(2) if rank > 0 && options.states.is_empty() => {
                        options.sample(name, [&[1], &shape[3..]].concat())
                    }
                    Some(leading @ 0..=2) => options.sample(name, &shape[leading..]),
                    _ => bail!(
                        "it has the shape {shape:?}, but input '{name}' has {rank} axes; the samples \
                         need an axis that counts them, before those or in place of a batch of 1"
                    ),
                };
            }
            Ok(options)
        });
        settled.within(first.display()).map_err(invalid)
    }

    /// Finds the files, and checks and counts all their samples. `model` has no front end, and
    /// `options` name the one that makes its input from sounds.
    pub fn open(path: &Path, model: Model<'a>, options: &'a Options) -> Result<Self> {
        let files = files::find(path).map_err(invalid)?;
        let (samples, mut seen) = (Self { files, model, options, count: 0, sequences: 0 }, [0; 2]);
        samples.each(&mut |sample| {
            seen = [sample.index + 1, sample.sequence + 1];
            Ok(ControlFlow::Continue(()))
        })?;
        ensure!(
            seen[0] > 0,
            InvalidOptions,
            "{}: there are no samples; one at least is needed",
            path.display()
        );
        Ok(Self { count: seen[0], sequences: seen[1], ..samples })
    }

    /// Goes through them in order. An error names the file.
    pub fn each(&self, visit: Visit) -> Result<()> {
        let inputs = Vec::from_iter(self.model.inputs().map(InputInfo::of));
        let mut pass = Pass::new(self.model, self.options, visit);
        for file in &self.files {
            let flow = files::open(file, &inputs, |contents| pass.file(contents));
            if flow.within(file.display()).map_err(invalid)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// The files that they are in.
    pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
        files::find(path).map_err(invalid)
    }
}

fn invalid(error: crate::Error) -> crate::Error {
    error.or_kind(ErrorKind::InvalidOptions)
}
