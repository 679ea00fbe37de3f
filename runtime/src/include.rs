//! Models that are packed at build time, and what their generated code calls.

use crate::Error;

/// Includes a model that `qmote_compiler::embed` packed in the build script. Give it a module of
/// its own.
///
/// ```text
/// mod digits {
///     qmote::include_model!("digits");
/// }
///
/// let mut arena = digits::Arena::new();
/// let mut instance = digits::Instance::new(&mut arena)?;
/// *instance.input_pixels()? = image;
/// instance.run()?;
/// let scores: &[f32; 10] = instance.output_scores()?;
/// ```
///
/// | Item | Is |
/// |---|---|
/// | `BYTES` | The packed file, aligned, in flash |
/// | `MODEL_BYTES`, `ARENA_BYTES`, `STATE_BYTES`, `SCRATCH_BYTES` | Its sizes, as constants |
/// | `STACK_BYTES` | The most stack that it takes on a microcontroller |
/// | `Arena` | An [`Arena`](crate::Arena) of `ARENA_BYTES` |
/// | `model()` | The [`Model`](crate::Model), which links only the operators that it uses |
/// | `Instance` | An [`Instance`](crate::Instance) that also has `input_NAME` and `output_NAME` |
///
/// The bytes are part of the program, so `model()` does not compare their checksum.
/// [`Model::verify`](crate::Model::verify) does.
///
/// A tensor of fixed shape is a flat array. One that varies is a slice, and such an input takes
/// its shape as an argument. The tensors of a TFLite model go by their names in its signature, and
/// `model()` has their [`Quantization`](crate::Quantization).
#[macro_export]
macro_rules! include_model {
    ($name:literal) => {
        mod generated {
            use $crate as runtime;
            include!(concat!(env!("OUT_DIR"), "/", $name, ".qmote.rs"));
        }
        pub use generated::*;
    };
}

/// The items of [`include_model!`]. The file that `embed` writes is one call of this macro, so it
/// holds only facts about the model, and an item that a program leaves unused draws no warning.
#[doc(hidden)]
#[macro_export]
macro_rules! model_items {
    (
        file: $file:literal,
        model_bytes: $model_bytes:literal,
        arena_bytes: $arena_bytes:literal,
        state_bytes: $state_bytes:literal,
        scratch_bytes: $scratch_bytes:literal,
        stack_bytes: $stack_bytes:literal,
        routines: [$($code:literal),*],
        $(#[doc = $doc:literal] $kind:ident $tensor:tt,)*
    ) => {
        use $crate::Error;

        /// The size of the packed model.
        pub const MODEL_BYTES: usize = $model_bytes;
        /// All the RAM that an instance needs besides the stack.
        pub const ARENA_BYTES: usize = $arena_bytes;
        /// The part of the arena that carries over from run to run.
        pub const STATE_BYTES: usize = $state_bytes;
        /// The part of the arena that other models can use between runs.
        pub const SCRATCH_BYTES: usize = $scratch_bytes;
        /// The most stack that loading and running take on a microcontroller, in an optimized build.
        pub const STACK_BYTES: usize = $stack_bytes;

        static FILE: $crate::include::Aligned<[u8; MODEL_BYTES]> =
            $crate::include::Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $file)));
        /// The packed model.
        pub static BYTES: &[u8; MODEL_BYTES] = &FILE.0;

        /// Aligned working memory for one instance.
        pub type Arena = $crate::Arena<ARENA_BYTES>;

        /// The model, with only the operators that it uses.
        pub fn model() -> Result<$crate::Model<'static>, Error> {
            const ROUTINES: &[$crate::ops::Routine] =
                &[$($crate::ops::routine($code).unwrap()),*];
            // Some routines are generic, and this crate would compile them without optimization.
            if cfg!(all(debug_assertions, not(target_os = "none"))) {
                return $crate::Model::new_without_checksum(BYTES);
            }
            $crate::Model::with_routines_without_checksum(BYTES, ROUTINES)
        }

        /// An instance of the model, with typed inputs and outputs.
        #[derive(Debug)]
        pub struct Instance<'a>($crate::Instance<'a>);

        impl<'a> Instance<'a> {
            /// An instance with fresh state.
            pub fn new(arena: &'a mut Arena) -> Result<Self, Error> {
                model()?.instance(arena).map(Self)
            }

            /// An instance that goes on from `state`, which `model()` made, on shared `scratch`.
            pub fn resume(
                state: &'a mut $crate::State<'_>,
                scratch: &'a mut [u8],
            ) -> Result<Self, Error> {
                state.instance(scratch).map(Self)
            }

            $($crate::model_items!($doc $kind $tensor);)*
        }

        impl<'a> core::ops::Deref for Instance<'a> {
            type Target = $crate::Instance<'a>;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }

        impl core::ops::DerefMut for Instance<'_> {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.0
            }
        }
    };

    ($doc:literal input($name:ident, $index:expr, $element:ty, length $length:literal)) => {
        #[doc = $doc]
        pub fn $name(&mut self) -> Result<&mut [$element; $length], Error> {
            $crate::include::array_mut(self.0.input::<$element>($index)?)
        }
    };
    ($doc:literal input($name:ident, $index:expr, $element:ty, rank $rank:literal)) => {
        #[doc = $doc]
        pub fn $name(&mut self, shape: [usize; $rank]) -> Result<&mut [$element], Error> {
            self.0.input_shaped($index, &shape)
        }
    };
    ($doc:literal output($name:ident, $index:expr, $element:ty, length $length:literal)) => {
        #[doc = $doc]
        pub fn $name(&self) -> Result<&[$element; $length], Error> {
            $crate::include::array(self.0.output::<$element>($index)?)
        }
    };
    ($doc:literal output($name:ident, $index:expr, $element:ty, rank $rank:literal)) => {
        #[doc = $doc]
        pub fn $name(&self) -> Result<&[$element], Error> {
            self.0.output($index)
        }
    };
}

/// A packed file that starts at a cache line.
#[repr(C, align(64))]
pub struct Aligned<T: ?Sized>(pub T);

/// An input whose length the build script has seen.
pub fn array_mut<T, const N: usize>(values: &mut [T]) -> Result<&mut [T; N], Error> {
    values.try_into().map_err(|_| Error::Damaged)
}

/// An output whose length the build script has seen.
pub fn array<T, const N: usize>(values: &[T]) -> Result<&[T; N], Error> {
    values.try_into().map_err(|_| Error::Damaged)
}
