//! What the fuzzers and the tests of damaged files do with any bytes. Nothing here may panic.

use qmote::{Error, KernelSet, Model, Progress};
use qmote_compiler::summary::Summary;
use qmote_compiler::{AlignedBytes, Extent, Options, Quantize, Source, Target};

use crate::with_instance;

/// A model with a larger arena is loaded but not run, since it may rightly take long.
const LARGEST_ARENA: usize = 1 << 18;
/// A run with more steps is given up, since a loop may rightly be long.
const MOST_SAMPLES: usize = 200;
const MOST_STEPS: usize = 1 << 16;

/// Loads a packed file without its checksum, and runs it twice, with every input at its largest.
/// Returns whether it was small enough to run.
pub fn load_and_run(bytes: &[u8]) -> Result<bool, Error> {
    let aligned = AlignedBytes::from(bytes);
    let model = Model::new_without_checksum(&aligned)?;
    std::hint::black_box(Summary::new(&model));
    for input in model.inputs() {
        let elements = input.dimensions().map(|size| size.bound()).fold(1, usize::saturating_mul);
        assert!(elements <= model.arena_bytes(), "{input} is larger than the arena");
    }
    if model.arena_bytes() > LARGEST_ARENA {
        return Ok(false);
    }
    let sets: Vec<_> = KernelSet::available().collect();
    with_instance(model.with_kernels(sets[bytes.len() / 4 % sets.len()]), |instance| {
        if let Some(sound) = crate::sound(&model) {
            instance.feed(&mut &sound[..sound.len().min(MOST_SAMPLES)])?;
        }
        for filling in [0x3c, 0] {
            for (index, input) in model.inputs().enumerate() {
                let shape: Vec<_> = input.dimensions().map(|size| size.bound()).collect();
                instance.input_bytes(index, input.element_type(), Some(&shape))?.fill(filling);
            }
            let mut steps = (0..MOST_STEPS).map(|_| instance.step());
            let Some(end) = steps.find(|step| *step != Ok(Progress::Running)) else {
                return Ok(false);
            };
            match end.map(drop) {
                Err(
                    Error::IndexOutOfRange { .. }
                    | Error::SizeOutOfRange { .. }
                    | Error::LoopTooLong { .. },
                ) => instance.reset(),
                result => {
                    result?;
                    for (index, output) in model.outputs().enumerate() {
                        instance.output_bytes(index, output.element_type())?;
                    }
                }
            }
        }
        Ok(true)
    })
}

/// Packs a source model, with options that its length picks and every open dimension up to 3.
/// Returns whether it ran.
///
/// # Panics
///
/// If the runtime takes what the compiler wrote for a damaged file.
pub fn pack_and_run(name: &str, bytes: &[u8]) -> bool {
    let Ok(source) = Source::new(Some(name.as_ref()), bytes.into()) else { return false };
    let mut options = match bytes.len() % 4 {
        0 => Options::default().quantize(Quantize::Int8),
        1 => Options::default().target(Target::CortexM4),
        _ => Options::default(),
    };
    let packed = source.compile(&options).or_else(|refusal| {
        // It has the flags to add.
        for flag in refusal.to_string().split("--dim ").skip(1) {
            let name = flag.split('=').next().unwrap_or_default();
            options = options.clone().dim(name, Extent::UpTo(3));
        }
        source.compile(&options)
    });
    let outcome = packed.map_or(Ok(false), |packed| load_and_run(&packed));
    assert_ne!(outcome, Err(Error::Damaged), "the compiler wrote a damaged file");
    outcome == Ok(true)
}
