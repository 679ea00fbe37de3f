//! What the tests of whole models share.

#![forbid(unsafe_code)]

pub mod decoders;
pub mod networks;
pub mod samples;
pub mod untrusted;

use qmote::{Element, Error, Instance, KernelSet, Model};
use qmote_compiler::summary::Summary;
use qmote_compiler::{AlignedBytes, Extent, Options, Source};
use qmote_onnx_builder::Onnx;

/// Packs the bytes of an ONNX file.
pub fn try_pack(file: Vec<u8>, options: &Options) -> Result<Packed, qmote_compiler::Error> {
    Source::new(Some("model.onnx".as_ref()), file)?.compile(options).map(Packed)
}

/// Packs a model that must be accepted.
#[track_caller]
pub fn pack(model: &Onnx, options: &Options) -> Packed {
    try_pack(model.bytes(), options).unwrap()
}

/// The message for a model that must be refused.
#[track_caller]
pub fn refusal(model: &Onnx, options: &Options) -> String {
    try_pack(model.bytes(), options).err().expect("the model was accepted").to_string()
}

/// Options that bound the dimension `n`.
pub fn up_to(bound: usize) -> Options {
    Options::default().dim("n", Extent::UpTo(bound))
}

/// Asserts that a message holds each of `words`.
#[track_caller]
pub fn assert_mentions(message: impl ToString, words: &[&str]) {
    let message = message.to_string();
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:?}");
    }
}

/// Asserts that no value is further than `limit` from the expected one.
#[track_caller]
pub fn assert_close(values: &[f32], expected: &[f32], limit: f32) {
    assert_eq!(values.len(), expected.len());
    for (at, (value, expected)) in values.iter().zip(expected).enumerate() {
        assert!((value - expected).abs() <= limit, "element {at} is {value}, not {expected}");
    }
}

/// Seeded values between -1 and 1.
pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() * 2.0 - 1.0).collect()
}

/// A packed file.
pub struct Packed(pub AlignedBytes);

impl Packed {
    /// The loaded file.
    pub fn model(&self) -> Model<'_> {
        Model::new(&self.0).unwrap()
    }

    /// Calls `body` with a new instance, whose arena holds leftovers.
    pub fn with_instance<R>(&self, body: impl FnOnce(&mut Instance) -> R) -> R {
        with_instance(self.model(), body)
    }

    /// The first output for one input. Every kernel set must give the same bits or error.
    #[track_caller]
    pub fn try_run<I: Element, O: Element>(
        &self,
        shape: &[usize],
        input: &[I],
    ) -> Result<Vec<O>, Error> {
        let result_with = |kernels| {
            with_instance(self.model().with_kernels(kernels), |instance| {
                instance.input_shaped::<I>(0, shape)?.copy_from_slice(input);
                instance.run()?;
                let bits = instance.output_bytes(0, O::TYPE)?.to_vec();
                Ok((bits, instance.output::<O>(0)?.to_vec()))
            })
        };
        let best = result_with(KernelSet::best());
        for kernels in KernelSet::available().skip(1) {
            let other = result_with(kernels).map(|(bits, _)| bits);
            assert!(other.as_ref() == best.as_ref().map(|(bits, _)| bits), "{kernels} differs");
        }
        best.map(|(_, values)| values)
    }

    /// [`try_run`](Self::try_run) from floats to floats, which must succeed.
    #[track_caller]
    pub fn run(&self, shape: &[usize], input: &[f32]) -> Vec<f32> {
        self.try_run(shape, input).unwrap()
    }

    /// The operator of each step, as `qmote inspect` shows it.
    pub fn operators(&self) -> Vec<String> {
        let Summary { layers, layer_of, .. } = Summary::new(&self.model());
        layer_of.into_iter().map(|layer| layers[layer].operator.clone()).collect()
    }
}

/// Calls `body` with a new instance of `model`, whose arena holds leftovers.
pub fn with_instance<R>(model: Model, body: impl FnOnce(&mut Instance) -> R) -> R {
    let mut arena = AlignedBytes::zeroed(model.arena_bytes());
    arena.fill(0xff);
    body(&mut model.instance(&mut arena).unwrap())
}

/// A sound that is enough for two results of a model with a front end.
pub fn sound(model: &Model) -> Option<Vec<i16>> {
    let length =
        model.audio().map(|audio| audio.first_result().saturating_add(audio.interval()))?;
    // A damaged file can ask for any length.
    Some((0..length.min(1 << 15) as u32).map(qmote_self_test::sample).collect())
}
