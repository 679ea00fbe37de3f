//! A model that owns its bytes, its arena and its threads.

use std::fmt;
use std::num::NonZero;
use std::path::Path;

use qmote::{Dimension, Element, ElementType, Instance, KernelSet, Key, Model, Shape, Threads};
use self_cell::{MutBorrow, self_cell};

use crate::error::{Error, Within, ensure};
use crate::{AlignedBytes, ModelFile, Options};

/// What an instance borrows.
struct Resources {
    packed: AlignedBytes,
    arena: MutBorrow<AlignedBytes>,
    threads: Threads,
}

self_cell!(
    struct OwnedInstance {
        owner: Resources,
        #[covariant]
        dependent: Instance,
    }
);

/// A model with everything that it needs to run, as one owned value that can move between threads.
///
/// ```
/// # let pixels = [0.5_f32; 64];
/// let mut session = qmote_compiler::Session::open("models/digits.onnx")?;
/// session.set_input("pixels", &pixels)?;
/// let scores: &[f32] = session.run()?.output("scores")?;
/// # assert_eq!(scores.len(), 10);
/// # Ok::<(), qmote_compiler::Error>(())
/// ```
///
/// A run may overwrite its inputs, so set each of them before every run. Outputs last until the
/// next input is set, and streaming state lasts until [`reset`](Self::reset). The model is checked
/// once, when the session is made, and a run on one thread allocates nothing.
///
/// What the runtime refuses has the kind [`ErrorKind::Runtime`](crate::ErrorKind::Runtime).
pub struct Session(OwnedInstance);

impl Session {
    /// Loads a packed file, or packs an ONNX or TFLite file with the default options.
    ///
    /// # Errors
    ///
    /// As [`compile`](crate::compile) or [`Model::new`], or if there is no memory for the arena.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, &Options::default())
    }

    /// [`open`](Self::open) with pack options.
    ///
    /// # Errors
    ///
    /// As `open`, or if the file is already packed and an option is set.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self, Error> {
        let path = path.as_ref();
        let packed = match ModelFile::open(path)? {
            ModelFile::Packed(bytes) => {
                options.check_unused().within(path.display()).map(|()| bytes)
            }
            ModelFile::Source(source) => source.compile(options),
        };
        Self::from_checked(packed?).within(path.display())
    }

    /// [`open`](Self::open) for the contents of a file. They are copied, and need no alignment.
    ///
    /// # Errors
    ///
    /// As `open`, or if the model keeps weights in other files.
    pub fn from_bytes(model: &[u8]) -> Result<Self, Error> {
        Self::from_bytes_with(model, &Options::default())
    }

    /// [`from_bytes`](Self::from_bytes) with pack options.
    ///
    /// # Errors
    ///
    /// As `from_bytes`, or if the model is already packed and an option is set.
    pub fn from_bytes_with(model: &[u8], options: &Options) -> Result<Self, Error> {
        Self::from_checked(match ModelFile::from_bytes(model)? {
            ModelFile::Packed(bytes) => options.check_unused().map(|()| bytes)?,
            ModelFile::Source(source) => source.compile(options)?,
        })
    }

    /// A session of a file that was just packed, or whose checksum has been compared.
    #[doc(hidden)]
    pub fn from_checked(packed: AlignedBytes) -> Result<Self, Error> {
        let arena_bytes = Model::new_without_checksum(&packed)?.arena_bytes();
        let arena = AlignedBytes::try_zeroed(arena_bytes).within("the arena")?;
        Self::assemble(packed, arena, Threads::new(NonZero::<usize>::MIN)?, KernelSet::best())
    }

    fn assemble(
        packed: AlignedBytes,
        arena: AlignedBytes,
        threads: Threads,
        kernels: KernelSet,
    ) -> Result<Self, Error> {
        let resources = Resources { packed, arena: MutBorrow::new(arena), threads };
        Ok(Self(OwnedInstance::try_new(resources, |Resources { packed, arena, threads }| {
            let model = Model::new_without_checksum(packed)?;
            model.with_kernels(kernels).with_threads(threads).instance(arena.borrow_mut())
        })?))
    }

    /// A fresh session of the same model that shares large operators among `count` threads, the
    /// caller included. Threads change the speed, and never a value.
    ///
    /// # Errors
    ///
    /// If the operating system cannot start that many.
    pub fn with_threads(self, count: NonZero<usize>) -> Result<Self, Error> {
        let kernels = self.model().kernels();
        let Resources { packed, arena, .. } = self.0.into_owner();
        Self::assemble(packed, arena.into_inner(), Threads::new(count)?, kernels)
    }

    /// A fresh session of the same model that runs on other kernels than the best of this CPU.
    #[must_use]
    pub fn with_kernels(self, kernels: KernelSet) -> Self {
        let Resources { packed, arena, threads } = self.0.into_owner();
        Self::assemble(packed, arena.into_inner(), threads, kernels)
            .expect("the same model and arena made an instance before")
    }

    /// The model, which describes the inputs, the outputs, the arena and the kernels.
    pub fn model(&self) -> Model<'_> {
        self.0.borrow_dependent().model()
    }

    /// The packed file. Save it, and a later session need not pack the model again.
    pub fn packed(&self) -> &[u8] {
        &self.0.borrow_owner().packed
    }

    /// The number of threads that share a run, the caller included.
    pub fn threads(&self) -> usize {
        self.0.borrow_owner().threads.count()
    }

    /// Copies `values` to an input of fixed shape.
    ///
    /// # Errors
    ///
    /// As [`Instance::input`], or if the input has another number of elements.
    pub fn set_input<T: Element>(&mut self, key: impl Key, values: &[T]) -> Result<(), Error> {
        let input = self.model().input(key)?;
        // If a dimension varies, the runtime's error asks for the shape.
        if input.dimensions().all(|dimension| matches!(dimension, Dimension::Fixed(_))) {
            check_length(input.name(), input.dimensions().map(Dimension::bound), values.len())?;
        }
        let index = input.index();
        self.input(index).map(|place| place.copy_from_slice(values))
    }

    /// Copies `values` to an input, and gives it this shape for the next run.
    ///
    /// # Errors
    ///
    /// As [`Instance::input_shaped`], or if the shape has another number of elements.
    pub fn set_input_shaped<T: Element>(
        &mut self,
        key: impl Key,
        shape: &[usize],
        values: &[T],
    ) -> Result<(), Error> {
        let input = self.model().input(key)?;
        check_length(input.name(), shape.iter().copied(), values.len())?;
        let index = input.index();
        self.input_shaped(index, shape).map(|place| place.copy_from_slice(values))
    }

    /// The place for an input of fixed shape, to fill with no copy.
    ///
    /// # Errors
    ///
    /// As [`Instance::input`].
    pub fn input<T: Element>(&mut self, key: impl Key) -> Result<&mut [T], Error> {
        Ok(self.0.with_dependent_mut(|_, instance| instance.input(key))?)
    }

    /// The place for an input of this shape, to fill with no copy.
    ///
    /// # Errors
    ///
    /// As [`Instance::input_shaped`].
    pub fn input_shaped<T: Element>(
        &mut self,
        key: impl Key,
        shape: &[usize],
    ) -> Result<&mut [T], Error> {
        Ok(self.0.with_dependent_mut(|_, instance| instance.input_shaped(key, shape))?)
    }

    /// The place for an input whose type is known only at run time.
    ///
    /// # Errors
    ///
    /// As [`Instance::input_bytes`].
    pub fn input_bytes(
        &mut self,
        key: impl Key,
        element: ElementType,
        shape: Option<&[usize]>,
    ) -> Result<&mut [u8], Error> {
        Ok(self.0.with_dependent_mut(|_, instance| instance.input_bytes(key, element, shape))?)
    }

    /// Runs the model, and returns the session to read its outputs from.
    ///
    /// # Errors
    ///
    /// As [`Instance::run`].
    pub fn run(&mut self) -> Result<&Self, Error> {
        self.with_instance(|instance| instance.run())?;
        Ok(self)
    }

    /// Takes samples until the next result, for a model with a front end. It returns `true` if the
    /// outputs are ready, and `false` once it has taken all.
    ///
    /// # Errors
    ///
    /// As [`Instance::listen`].
    pub fn listen(&mut self, samples: &mut &[i16]) -> Result<bool, Error> {
        Ok(self.with_instance(|instance| instance.listen(samples))?)
    }

    /// An output of the last run.
    ///
    /// # Errors
    ///
    /// As [`Instance::output`].
    pub fn output<T: Element>(&self, key: impl Key) -> Result<&[T], Error> {
        Ok(self.0.borrow_dependent().output(key)?)
    }

    /// An output of the last run whose type is known only at run time.
    ///
    /// # Errors
    ///
    /// As [`Instance::output_bytes`].
    pub fn output_bytes(&self, key: impl Key, element: ElementType) -> Result<&[u8], Error> {
        Ok(self.0.borrow_dependent().output_bytes(key, element)?)
    }

    /// The actual shape of an output of the last run.
    ///
    /// # Errors
    ///
    /// As [`Instance::output_shape`].
    pub fn output_shape(&self, key: impl Key) -> Result<Shape, Error> {
        Ok(self.0.borrow_dependent().output_shape(key)?)
    }

    /// Restores the streaming state that a new session has.
    pub fn reset(&mut self) {
        self.with_instance(|instance| instance.reset());
    }

    /// Lends the [`Instance`] inside to code that is written for the borrowed API.
    pub fn with_instance<R>(&mut self, work: impl FnOnce(&mut Instance) -> R) -> R {
        self.0.with_dependent_mut(|_, instance| work(instance))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Session");
        fields.field("model", &self.model()).field("threads", &self.threads()).finish()
    }
}

fn check_length(
    input: &str,
    shape: impl Iterator<Item = usize>,
    given: usize,
) -> Result<(), Error> {
    let needed = shape.fold(1, usize::saturating_mul);
    ensure!(given == needed, WrongLength, "input '{input}' needs {needed} values, not {given}");
    Ok(())
}
