//! What a streaming model carries from run to run.

use core::fmt;

use crate::{Error, Instance, Model, arena};

/// The streaming state of a model, kept apart from its scratch so that several models can take
/// turns on one scratch buffer.
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// # let models = [qmote::Model::new(&packed)?; 2];
/// let mut buffers = [qmote::Arena::<64>::new(), qmote::Arena::<64>::new()];
/// let [first, second] = &mut buffers;
/// let mut states = [models[0].state(first)?, models[1].state(second)?];
///
/// let mut scratch = qmote::Arena::<1024>::new();
/// for state in &mut states {
///     let mut instance = state.instance(&mut scratch)?;
///     instance.input::<f32>(0)?.fill(0.5);
///     instance.run()?;
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct State<'a> {
    model: Model<'a>,
    bytes: &'a mut [u8],
}

impl<'a> State<'a> {
    pub(crate) fn new(model: Model<'a>, bytes: &'a mut [u8]) -> Self {
        initialize(&model, bytes);
        Self { model, bytes }
    }

    /// An instance that goes on from this state. Dropping it frees `scratch` for another model.
    ///
    /// # Errors
    ///
    /// If `scratch` is shorter than [`Model::scratch_bytes`], or misaligned.
    pub fn instance<'b>(&'b mut self, scratch: &'b mut [u8]) -> Result<Instance<'b>, Error> {
        let (scratch, _) = arena::claim(scratch, self.model.scratch_bytes())?;
        Ok(Instance::new(self.model, self.bytes, scratch)?)
    }

    /// Restores the state that a new instance has.
    pub fn reset(&mut self) {
        initialize(&self.model, self.bytes);
    }
}

impl fmt::Debug for State<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("State").field("model", &self.model).finish_non_exhaustive()
    }
}

/// Writes the state of a new instance.
pub fn initialize(model: &Model, state: &mut [u8]) {
    let initial = model.file.table::<u8>(model.file.header.initial_state);
    // A decoder's cache takes megabytes. On a board, one loop is less code than two calls.
    if cfg!(not(target_os = "none")) {
        state.fill(0);
        return state.iter_mut().zip(initial).for_each(|(byte, &first)| *byte = first);
    }
    let mut initial = initial.iter();
    state.fill_with(|| initial.next().copied().unwrap_or(0));
}
