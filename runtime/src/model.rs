//! A packed file, checked once.

use core::fmt;

use qmote_format::Damaged;
use qmote_format::{
    self as format, Feature, File, Formula, Instruction, Operand, Port, Size, Space, Span, Term,
};

use crate::ops::{self, Routine};
use crate::thread_pool::ThreadPool;
use crate::{
    ARENA_ALIGNMENT, ElementType, Error, Instance, KernelSet, Key, MAX_RANK, Name, State,
    TensorInfo, arena, header,
};

/// The bytes of a [`Model`] must start at a multiple of this. A multiple of 64 is a little faster.
///
/// Mapped files do, and so does what the usual allocators give. `include_bytes!` needs a wrapper:
///
/// ```
/// #[repr(C, align(64))]
/// struct Aligned<T: ?Sized>(T);
///
/// static PACKED: &Aligned<[u8]> = &Aligned(*include_bytes!("../models/digits.qmote"));
/// let model: qmote::Model<'static> = qmote::Model::new(&PACKED.0)?;
/// # Ok::<(), qmote::Error>(())
/// ```
pub const MODEL_ALIGNMENT: usize = 4;

/// A packed model. It borrows the file's bytes and uses the weights where they lie.
///
/// It is cheap to copy, and any number of instances on any threads can share the bytes.
///
/// ```
/// let packed = std::fs::read("models/digits.qmote")?;
/// let model = qmote::Model::new(&packed)?;
/// for tensor in model.inputs().chain(model.outputs()) {
///     println!("{tensor}");
/// }
/// println!("{} bytes of arena, {} kernels", model.arena_bytes(), model.kernels());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub(crate) file: File<'a>,
    pub(crate) routines: &'static [Routine],
    pub(crate) kernels: KernelSet,
    pub(crate) pool: ThreadPool<'a>,
}

impl<'a> Model<'a> {
    /// Checks the checksum and the structure of a packed file. This reads all of it once.
    ///
    /// # Errors
    ///
    /// If the bytes are not a whole packed file, have changed since it was packed, do not start at
    /// a multiple of [`MODEL_ALIGNMENT`], or need a newer runtime.
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::with_routines(bytes, ops::ALL)
    }

    /// Checks only the structure, in time that does not depend on the weights. This is for bytes
    /// that something else vouches for, such as those that are part of the program.
    ///
    /// Damage to the file can then give wrong results, but never a panic, a hang or an access out
    /// of bounds.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), but most changed bytes go unnoticed.
    pub fn new_without_checksum(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::with_routines_without_checksum(bytes, ops::ALL)
    }

    /// [`new`](Self::new) with only these routines, in the order of their codes, so that the
    /// linker drops the others.
    #[doc(hidden)]
    #[inline]
    pub fn with_routines(bytes: &'a [u8], routines: &'static [Routine]) -> Result<Self, Error> {
        // The checksum comes first, or a damaged feature code would ask for a newer runtime. If the
        // header is wrong, the next call says how.
        if header::open(bytes).is_ok_and(|file| !file.has_right_checksum()) {
            return Err(Error::ChecksumMismatch);
        }
        Self::with_routines_without_checksum(bytes, routines)
    }

    /// The same for [`new_without_checksum`](Self::new_without_checksum).
    #[doc(hidden)]
    pub fn with_routines_without_checksum(
        bytes: &'a [u8],
        routines: &'static [Routine],
    ) -> Result<Self, Error> {
        let file = header::open(bytes)?;
        for feature in file.records::<Feature>(file.header.features)? {
            if ops::find(routines, feature.code).is_none() {
                return Err(Error::Unsupported { feature: Name::new(file.table(feature.name)) });
            }
        }
        let model = Self { file, routines, kernels: KernelSet::best(), pool: ThreadPool::SERIAL };
        model.check()?;
        Ok(model)
    }

    /// Checks that every record refers only to what exists. Instructions check the actual sizes of
    /// their operands as they run.
    fn check(&self) -> Result<(), Damaged> {
        let (file, header) = (self.file, self.file.header);
        let formulas = file.records::<Formula>(header.formulas)?;
        let inputs = file.records::<Port>(header.inputs)?;
        let ensure = |holds: bool| if holds { Ok(()) } else { Err(Damaged) };
        let check_operand = |operand: &Operand| {
            let capacity = match operand.space() {
                Space::File => header.length,
                Space::Scratch => header.scratch_bytes,
                Space::State => header.state_bytes,
            };
            ensure(
                operand.offset <= capacity
                    && operand.bytes() <= (capacity - operand.offset) as usize,
            )
        };

        ensure(
            header.state_bytes.checked_add(header.scratch_bytes).is_some_and(|sum| sum < 1 << 31)
                && self.state_bytes().is_multiple_of(ARENA_ALIGNMENT)
                && file.records::<u8>(header.initial_state)?.len() <= self.state_bytes()
                && format::bookkeeping_bytes(formulas.len(), inputs.len()) <= self.scratch_bytes(),
        )?;
        for (index, port) in inputs.iter().chain(file.records(header.outputs)?).enumerate() {
            let shape = file.records::<Size>(port.shape)?;
            let mut bytes = ElementType::from_code(port.element).ok_or(Damaged)?.bytes();
            for size in shape {
                let bound = match size.term() {
                    Term::Literal(size) => size,
                    Term::Formula(index) => formulas.get(index).ok_or(Damaged)?.bound,
                };
                bytes = bytes.saturating_mul(usize::try_from(bound).map_err(|_| Damaged)?);
            }
            // Callers size their own buffers by the bounds of an input. Those of an output are
            // loose.
            ensure(
                shape.len() <= MAX_RANK && (bytes <= port.data.bytes() || index >= inputs.len()),
            )?;
            check_operand(&port.data)?;
        }
        for instruction in file.records::<Instruction>(header.instructions)? {
            ops::find(self.routines, instruction.opcode.into()).ok_or(Damaged)?;
            file.records::<u32>(instruction.parameters)?;
            let operands = file.records::<Operand>(instruction.operands)?;
            ensure(operands.len() <= Instruction::MOST_OPERANDS)?;
            operands.iter().try_for_each(check_operand)?;
        }
        Ok(())
    }

    /// Compares the checksum with the whole file, as [`new`](Self::new) does. This is for a model
    /// that was loaded without that, or whose memory may have decayed since.
    ///
    /// # Errors
    ///
    /// If any byte has changed since the model was packed.
    pub fn verify(&self) -> Result<(), Error> {
        self.file.has_right_checksum().then_some(()).ok_or(Error::ChecksumMismatch)
    }

    /// The same model, run by other kernels.
    #[must_use]
    pub fn with_kernels(self, kernels: KernelSet) -> Self {
        Self { kernels, ..self }
    }

    /// The kernels that run it.
    pub fn kernels(&self) -> KernelSet {
        self.kernels
    }

    /// The inputs, in order.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = TensorInfo<'a>> + use<'a> {
        self.ports(self.file.header.inputs)
    }

    /// The outputs, in order.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = TensorInfo<'a>> + use<'a> {
        self.ports(self.file.header.outputs)
    }

    fn ports(&self, span: Span) -> impl ExactSizeIterator<Item = TensorInfo<'a>> + use<'a> {
        let file = self.file;
        file.table(span).iter().enumerate().map(move |(index, port)| TensorInfo {
            file,
            port,
            index,
        })
    }

    /// The input with this name, alias or position.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn input(&self, key: impl Key) -> Result<TensorInfo<'a>, Error> {
        self.port(self.file.header.inputs, key)
    }

    /// The output with this name, alias or position.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn output(&self, key: impl Key) -> Result<TensorInfo<'a>, Error> {
        self.port(self.file.header.outputs, key)
    }

    fn port(&self, span: Span, key: impl Key) -> Result<TensorInfo<'a>, Error> {
        let (index, port) = key.find(self.file, self.file.table(span))?;
        Ok(TensorInfo { file: self.file, port, index })
    }

    /// The most tokens that it keeps, if it was packed with `--context`.
    pub fn context(&self) -> Option<usize> {
        let file = self.file;
        let op = file
            .instructions()
            .iter()
            .find_map(|it| file.decode::<qmote_format::instructions::Reserve>(it))?;
        let formula: &qmote_format::Formula =
            file.table(file.header.formulas).get(op.formula as usize)?;
        formula.bound.try_into().ok()
    }

    /// All the working memory of an instance besides the stack: its state, then its scratch.
    pub fn arena_bytes(&self) -> usize {
        self.state_bytes() + self.scratch_bytes()
    }

    /// The part of the arena that carries over from run to run; 0 unless the model streams.
    pub fn state_bytes(&self) -> usize {
        self.file.header.state_bytes as usize
    }

    /// The part of the arena that is needed only from the first input to the last output.
    pub fn scratch_bytes(&self) -> usize {
        self.file.header.scratch_bytes as usize
    }

    /// An instance with fresh state. It borrows the file and `arena`, and not `self`.
    ///
    /// # Errors
    ///
    /// If `arena` is shorter than [`arena_bytes`](Self::arena_bytes), or does not start at a
    /// multiple of [`ARENA_ALIGNMENT`].
    pub fn instance(&self, arena: &'a mut [u8]) -> Result<Instance<'a>, Error> {
        let (arena, _) = arena::claim(arena, self.arena_bytes())?;
        let (state, scratch) = arena::claim(arena, self.state_bytes())?;
        let mut instance = Instance::new(*self, state, scratch)?;
        instance.reset();
        Ok(instance)
    }

    /// Fresh state in a buffer of its own, for models that take turns on one scratch buffer.
    ///
    /// # Errors
    ///
    /// If `buffer` is shorter than [`state_bytes`](Self::state_bytes), or misaligned.
    pub fn state(&self, buffer: &'a mut [u8]) -> Result<State<'a>, Error> {
        Ok(State::new(*self, arena::claim(buffer, self.state_bytes())?.0))
    }

    /// The file's own records, for tools.
    #[doc(hidden)]
    pub fn file(&self) -> File<'a> {
        self.file
    }
}

impl fmt::Debug for Model<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("bytes", &self.file.bytes.len())
            .field("arena_bytes", &self.arena_bytes())
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}
