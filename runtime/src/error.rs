//! What can go wrong, with its cause and its remedy.

use core::fmt;

use qmote_format::Damaged;

use crate::{ARENA_ALIGNMENT, ElementType, KernelSet, MODEL_ALIGNMENT, Name};

/// Why a model cannot be loaded or run. Its message gives the cause and the remedy.
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// let error = qmote::Model::new(&packed)?.instance(&mut qmote::Arena::<16>::new()).unwrap_err();
/// assert!(matches!(error, qmote::Error::ArenaTooSmall { given: 16, .. }));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are what their names say")]
pub enum Error {
    /// The bytes do not start as a packed file does. They may be a source model.
    #[error("this is not a packed qmote model; make one with `qmote pack`")]
    NotAModel,
    /// There are fewer bytes than the file says that it has.
    #[error("the model is cut short at {given} of {needed} bytes; copy it again")]
    #[non_exhaustive]
    Truncated { given: usize, needed: usize },
    /// The file has a later format version than this runtime reads.
    #[error("the model has format version {version}, which needs a newer qmote")]
    #[non_exhaustive]
    NewerFormat { version: u32 },
    /// The bytes do not start at a multiple of [`MODEL_ALIGNMENT`].
    #[error(
        "the model's bytes must start at a multiple of {MODEL_ALIGNMENT}; \
         copy them to an aligned buffer"
    )]
    ModelMisaligned,
    /// The file contradicts itself. Loading finds most such damage, and a run the rest.
    #[error("the model is damaged; pack or copy it again")]
    Damaged,
    /// A byte has changed since the model was packed.
    #[error("the model is damaged: its checksum does not match; pack or copy it again")]
    ChecksumMismatch,
    /// The file uses an operator or a weight layout that this runtime does not have.
    #[error("the model needs {feature}, which this build of qmote lacks; use a newer or full one")]
    #[non_exhaustive]
    Unsupported { feature: Name },
    /// No [`KernelSet::available`] has this name.
    #[error("this CPU and build have no kernel set {name}; choose from {}", Available)]
    #[non_exhaustive]
    KernelsUnavailable { name: Name },

    /// The operating system refused to start the threads.
    #[error("cannot start {count} threads; ask for fewer")]
    #[non_exhaustive]
    ThreadsUnavailable { count: usize },

    /// An arena, a state buffer or a scratch buffer has too few bytes.
    #[error("the arena has {given} bytes, but the model needs {needed}")]
    #[non_exhaustive]
    ArenaTooSmall { given: usize, needed: usize },
    /// Such a buffer does not start at a multiple of [`ARENA_ALIGNMENT`].
    #[error("the arena must start at a multiple of {ARENA_ALIGNMENT}; see `qmote::Arena`")]
    ArenaMisaligned,

    /// No input, or no output, has this name or alias.
    #[error("the model has no input or output {name}; `qmote inspect` lists them")]
    #[non_exhaustive]
    NoSuchName { name: Name },
    /// There is no input, or no output, at this position.
    #[error("there is no input or output {index}: the model has {count}")]
    #[non_exhaustive]
    NoSuchIndex { index: usize, count: usize },
    /// A tensor was asked for as another type than it holds.
    #[error("{tensor} holds {needed}, not {given}")]
    #[non_exhaustive]
    WrongType { tensor: Name, given: ElementType, needed: ElementType },
    /// An input of variable size was asked for without a shape.
    #[error("input {input} varies in size, so give its shape")]
    #[non_exhaustive]
    ShapeNeeded { input: Name },
    /// A shape has the wrong number of dimensions.
    #[error("input {input} needs {needed} dimensions, not {given}")]
    #[non_exhaustive]
    WrongRank { input: Name, given: usize, needed: usize },
    /// A shape differs from a fixed size, or from one that another input has set for this run.
    #[error("input {input} needs size {needed} on axis {axis}, not {given}")]
    #[non_exhaustive]
    WrongShape { input: Name, axis: usize, given: usize, needed: usize },
    /// A variable size is above the bound that the model was packed with.
    #[error(
        "dimension {dimension} is {given}, but the model is packed for at most {bound}; \
         split the input or pack with a larger bound"
    )]
    #[non_exhaustive]
    PastBound { dimension: Name, given: usize, bound: usize },
    /// Each shape is within its bounds, but the model cannot run on them.
    #[error("the sizes of the inputs do not fit together: the model needs {requirement}")]
    #[non_exhaustive]
    SizesDoNotFit { requirement: Name },
    /// An input was not asked for since the last run.
    #[error("input {input} is not set; ask for every input before each run")]
    #[non_exhaustive]
    InputMissing { input: Name },

    /// Values that the model quantizes hold a NaN, or span an infinite range.
    #[error(
        "{node} cannot quantize values that hold NaN or whose range is not finite; \
         check the inputs"
    )]
    #[non_exhaustive]
    NotFinite { node: Name },
    /// An index, such as a token, lies outside its table.
    #[error("{node} was given index {index}, but its table has {length} entries; check the inputs")]
    #[non_exhaustive]
    IndexOutOfRange { node: Name, index: i64, length: usize },
    /// A size that the model computes from its inputs' values is negative, or above its bound.
    #[error(
        "dimension {dimension} comes to {given}, but the model is packed for 0 to {bound}; check the inputs, or pack with a larger --dim"
    )]
    #[non_exhaustive]
    SizeOutOfRange { dimension: Name, given: i64, bound: usize },
    /// A loop has not ended within the bound that the model was packed with.
    #[error(
        "the loop {node} has not ended after {bound} iterations; check the inputs, or pack with a larger --dim"
    )]
    #[non_exhaustive]
    LoopTooLong { node: Name, bound: usize },
    /// An output was asked for when no run had just succeeded.
    #[error("there are no outputs now; they last from a successful run to the next input")]
    NoOutputs,
    /// The state needs a [`reset`](crate::Instance::reset).
    #[error("a run failed or was left unfinished, so the state is not valid; call `reset`")]
    StateInvalid,
    /// A decoder was given more tokens than its context has room for. Its state is as it was.
    #[error(
        "the context is full: {free} of its {capacity} tokens are free, and {given} were given; call `reset`, or pack with a larger --context"
    )]
    #[non_exhaustive]
    ContextFull { given: usize, free: usize, capacity: usize },
    /// Samples were given to a model that takes none.
    #[error("the model has no audio front end; pack it with --audio")]
    NoFrontEnd,
}

/// Lists the kernel sets of this CPU.
struct Available;

impl fmt::Display for Available {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for (index, set) in KernelSet::available().enumerate() {
            write!(formatter, "{}{set}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}

#[doc(hidden)]
impl From<Damaged> for Error {
    fn from(_: Damaged) -> Self {
        Self::Damaged
    }
}
