//! A model with its working memory: set inputs, run, read outputs.

mod listen;
mod tools;

use core::fmt;

use qmote_format::Damaged;
use qmote_format::{Formula, Instruction, Port, Size, Term};

use crate::context::Scratch;
use crate::ops::control::Machine;
use crate::ops::{self, Body, Fault};
use crate::sizes::{self, Sizes};
use crate::{Element, ElementType, Error, Key, Model, Name, Shape, TensorInfo, execute, state};

/// Whether [`Instance::step`] has more to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub enum Progress {
    /// Call `step` again.
    Running,
    /// The outputs are ready.
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    TakingInputs,
    /// With the index of the next instruction.
    Running(usize),
    HoldingOutputs,
}

/// A [`Model`] with its working memory.
///
/// A run may overwrite its inputs, so ask for each of them before every run. Outputs last until
/// the next input is asked for.
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// # let frames = [[0.0; 64], [1.0; 64]];
/// let mut arena = qmote::Arena::<1024>::new();
/// let mut instance = qmote::Model::new(&packed)?.instance(&mut arena)?;
/// for frame in frames {
///     instance.input::<f32>("pixels")?.copy_from_slice(&frame);
///     instance.run()?;
///     assert_eq!(instance.output_shape("scores")?, [1, 10]);
///     println!("{:?}", instance.output::<f32>("scores")?);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Instance<'a> {
    model: Model<'a>,
    /// The model's instructions, found once.
    instructions: &'a [Instruction],
    /// Its last byte, if it has any, is 1 from the start of a run to its successful end.
    state: &'a mut [u8],
    /// The value of each formula.
    sizes: &'a mut [i32],
    /// For each input, 1 if it has been asked for since the last run.
    asked: &'a mut [u8],
    /// The scratch after `sizes` and `asked`.
    tensors: Scratch<'a>,
    phase: Phase,
    /// How often this run has gone back to the start of a loop.
    repeats: u32,
}

impl<'a> Instance<'a> {
    pub(crate) fn new(
        model: Model<'a>,
        state: &'a mut [u8],
        scratch: &'a mut [u8],
    ) -> Result<Self, Damaged> {
        let file = model.file;
        let size_bytes = file.table::<Formula>(file.header.formulas).len() * size_of::<i32>();
        let (sizes, rest) = scratch.split_at_mut_checked(size_bytes).ok_or(Damaged)?;
        let (asked, bytes) = rest.split_at_mut_checked(model.inputs().len()).ok_or(Damaged)?;
        asked.fill(0);
        let tensors = Scratch { start: size_bytes + asked.len(), bytes };
        let sizes = bytemuck::try_cast_slice_mut(sizes).unwrap_or_default();
        let instructions = file.instructions();
        let phase = Phase::TakingInputs;
        Ok(Self { model, instructions, state, sizes, asked, tensors, phase, repeats: 0 })
    }

    /// The model that this runs.
    pub fn model(&self) -> Model<'a> {
        self.model
    }

    /// The place for an input of fixed shape. Fill all of it: what it holds is unspecified.
    ///
    /// # Errors
    ///
    /// If there is no such input, it does not hold `T`, or its shape varies.
    pub fn input<T: Element>(&mut self, key: impl Key) -> Result<&mut [T], Error> {
        self.input_bytes(key, T::TYPE, None).and_then(typed_mut)
    }

    /// The place for an input of this shape. The work of the run follows the actual size.
    ///
    /// # Errors
    ///
    /// If there is no such input or it does not hold `T`; or if the shape is not one that the
    /// model takes, or contradicts that of another input of this run.
    pub fn input_shaped<T: Element>(
        &mut self,
        key: impl Key,
        shape: &[usize],
    ) -> Result<&mut [T], Error> {
        self.input_bytes(key, T::TYPE, Some(shape)).and_then(typed_mut)
    }

    /// [`input`](Self::input) or [`input_shaped`](Self::input_shaped) for a type that is known
    /// only at run time. The elements are little-endian, and a `bool` is 0 or 1.
    ///
    /// # Errors
    ///
    /// As those.
    pub fn input_bytes(
        &mut self,
        key: impl Key,
        element: ElementType,
        shape: Option<&[usize]>,
    ) -> Result<&mut [u8], Error> {
        let file = self.model.file;
        let (index, port) = key.find(file, file.table(file.header.inputs))?;
        let input = TensorInfo { file, port, index };
        check_type(input, element)?;
        self.phase = Phase::TakingInputs;
        self.set_asked(index, false);
        match shape {
            Some(shape) => self.bind(input, shape)?,
            None if input.sizes().iter().all(|size| matches!(size.term(), Term::Literal(_))) => {}
            None => return Err(Error::ShapeNeeded { input: input.error_name() }),
        }
        self.set_asked(index, true);
        let bytes = self.bytes_of(input)?;
        Ok(self.tensors.get_mut(port.data).and_then(|data| data.get_mut(..bytes)).ok_or(Damaged)?)
    }

    fn set_asked(&mut self, index: usize, asked: bool) {
        if let Some(flag) = self.asked.get_mut(index) {
            *flag = asked.into();
        }
    }

    /// Sets the variables in the shape of `input`.
    fn bind(&mut self, input: TensorInfo, shape: &[usize]) -> Result<(), Error> {
        let (file, sizes) = (self.model.file, input.sizes());
        if shape.len() != sizes.len() {
            let (given, needed) = (shape.len(), sizes.len());
            return Err(Error::WrongRank { input: input.error_name(), given, needed });
        }
        for (axis, (&given, &size)) in shape.iter().zip(sizes).enumerate() {
            if let Term::Formula(variable) = size.term()
                && !sizes.iter().take(axis).any(|&earlier| earlier == size)
                && !self.is_bound(size)
            {
                let formula: &Formula =
                    file.table(file.header.formulas).get(variable).ok_or(Damaged)?;
                let bound = formula.bound.max(0) as usize;
                if given > bound {
                    let dimension = Name::new(file.table(formula.name));
                    return Err(Error::PastBound { dimension, given, bound });
                }
                *self.sizes.get_mut(variable).ok_or(Damaged)? = given as i32;
            }
            let needed = Sizes(self.sizes).get(size)?;
            if given != needed {
                return Err(Error::WrongShape { input: input.error_name(), axis, given, needed });
            }
        }
        Ok(())
    }

    /// Whether an input of this run has set `variable`.
    fn is_bound(&self, variable: Size) -> bool {
        let has_it = |port: &Port| self.model.file.table(port.shape).contains(&variable);
        let ports = self.model.file.table(self.model.file.header.inputs);
        ports.iter().zip(self.asked.iter()).any(|(port, &asked)| asked != 0 && has_it(port))
    }

    fn bytes_of(&self, tensor: TensorInfo) -> Result<usize, Damaged> {
        tensor.sizes().iter().try_fold(tensor.element_type().bytes(), |bytes, &size| {
            bytes.checked_mul(Sizes(self.sizes).get(size)?).ok_or(Damaged)
        })
    }

    /// Runs the model, or what [`step`](Self::step) has left of it.
    ///
    /// # Errors
    ///
    /// If an input was not asked for, or its values cannot be processed. The outputs cannot be
    /// read then, and if the run had begun, a model with state needs a [`reset`](Self::reset).
    /// [`Error::ContextFull`] leaves the state as it was.
    pub fn run(&mut self) -> Result<(), Error> {
        while self.step()? == Progress::Running {}
        Ok(())
    }

    /// Runs one instruction, so that firmware can feed a watchdog or yield between two. Calling it
    /// until it returns [`Progress::Done`] is the same as [`run`](Self::run).
    ///
    /// ```
    /// # let packed = std::fs::read("models/digits.qmote")?;
    /// # let mut arena = qmote::Arena::<1024>::new();
    /// # let mut instance = qmote::Model::new(&packed)?.instance(&mut arena)?;
    /// # let feed_watchdog = || ();
    /// instance.input::<f32>("pixels")?.fill(0.5);
    /// while instance.step()? == qmote::Progress::Running {
    ///     feed_watchdog();
    /// }
    /// assert_eq!(instance.output::<f32>("scores")?.len(), 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`run`](Self::run).
    pub fn step(&mut self) -> Result<Progress, Error> {
        let index = match core::mem::replace(&mut self.phase, Phase::TakingInputs) {
            Phase::Running(index) => index,
            Phase::TakingInputs | Phase::HoldingOutputs => self.begin().map(|()| 0)?,
        };
        let mut next = index + 1;
        if let Some(instruction) = self.instructions.get(index)
            && let Err(fault) = execute::run(
                &self.model,
                instruction,
                Sizes(self.sizes),
                &mut self.tensors,
                self.state,
            )
        {
            next = self.interrupt(instruction, index, fault)?;
        }
        if next < self.instructions.len() {
            self.phase = Phase::Running(next);
            return Ok(Progress::Running);
        }
        if let Some(unfinished) = self.state.last_mut() {
            *unfinished = 0;
        }
        self.phase = Phase::HoldingOutputs;
        Ok(Progress::Done)
    }

    /// The index of the instruction that follows one that steers the run, or else the error.
    #[inline(never)]
    fn interrupt(
        &mut self,
        instruction: &Instruction,
        index: usize,
        fault: Fault,
    ) -> Result<usize, Error> {
        let Self { model, sizes, tensors, repeats, state, .. } = self;
        match ops::find(model.routines, instruction.opcode.into()) {
            Some(Body::Control(steer)) => steer(&mut Machine {
                file: model.file,
                instruction,
                index,
                sizes,
                tensors,
                repeats,
                state,
            }),
            _ => Err(execute::explain(model, instruction, tensors, fault)),
        }
    }

    fn begin(&mut self) -> Result<(), Error> {
        self.repeats = 0;
        if let Some(index) = self.asked.iter().position(|&asked| asked == 0) {
            let file = self.model.file;
            let port: &Port = file.table(file.header.inputs).get(index).ok_or(Damaged)?;
            return Err(Error::InputMissing { input: Name::new(file.table(port.name)) });
        }
        // Most models have one input and fixed sizes, and a small one would feel these calls.
        match self.asked {
            [only] => *only = 0,
            _ => self.asked.fill(0),
        }
        if !self.sizes.is_empty() {
            sizes::evaluate(self.model.file, self.sizes, 0)?;
        }
        match self.state.last_mut().map(|unfinished| core::mem::replace(unfinished, 1)) {
            None | Some(0) => Ok(()),
            Some(_) => Err(Error::StateInvalid),
        }
    }

    /// An output of the last run.
    ///
    /// # Errors
    ///
    /// If there is no such output or it does not hold `T`; or if no run has succeeded since an
    /// input was last asked for.
    pub fn output<T: Element>(&self, key: impl Key) -> Result<&[T], Error> {
        let bytes = self.output_bytes(key, T::TYPE)?;
        bytemuck::checked::try_cast_slice(bytes).map_err(|_| Error::Damaged)
    }

    /// [`output`](Self::output) for a type that is known only at run time.
    ///
    /// # Errors
    ///
    /// As that.
    pub fn output_bytes(&self, key: impl Key, element: ElementType) -> Result<&[u8], Error> {
        let output = self.finished_output(key)?;
        check_type(output, element)?;
        let bytes = self.bytes_of(output)?;
        Ok(self.tensors.get(output.port.data).and_then(|data| data.get(..bytes)).ok_or(Damaged)?)
    }

    /// The actual shape of an output of the last run.
    ///
    /// # Errors
    ///
    /// As [`output`](Self::output).
    pub fn output_shape(&self, key: impl Key) -> Result<Shape, Error> {
        let mut shape = Shape::default();
        for &size in self.finished_output(key)?.sizes() {
            shape.0.push(Sizes(self.sizes).get(size)?).map_err(|_| Damaged)?;
        }
        Ok(shape)
    }

    fn finished_output(&self, key: impl Key) -> Result<TensorInfo<'a>, Error> {
        let file = self.model.file;
        let (index, port) = key.find(file, file.table(file.header.outputs))?;
        match self.phase {
            Phase::HoldingOutputs => Ok(TensorInfo { file, port, index }),
            Phase::TakingInputs | Phase::Running(_) => Err(Error::NoOutputs),
        }
    }

    /// Restores the state that a new instance has, and abandons any unfinished run.
    pub fn reset(&mut self) {
        state::initialize(&self.model, self.state);
        if let Phase::Running(_) = self.phase {
            self.phase = Phase::TakingInputs;
        }
    }
}

impl fmt::Debug for Instance<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Instance");
        fields.field("model", &self.model).field("phase", &self.phase).finish_non_exhaustive()
    }
}

fn check_type(tensor: TensorInfo, given: ElementType) -> Result<(), Error> {
    match tensor.element_type() {
        needed if needed == given => Ok(()),
        needed => Err(Error::WrongType { tensor: tensor.error_name(), given, needed }),
    }
}

fn typed_mut<T: Element>(bytes: &mut [u8]) -> Result<&mut [T], Error> {
    if T::TYPE == ElementType::Bool {
        // What an earlier run left here need not be a valid `bool`.
        bytes.fill(0);
    }
    bytemuck::checked::try_cast_slice_mut(bytes).map_err(|_| Error::Damaged)
}
