//! The whole runtime behind one C function.
//!
//! The model arrives at run time, so no operator and no kernel can be optimized away. xtask links
//! this for every target, and where an emulator can, has `support/host.c` call it.

#![no_std]
#![cfg_attr(standalone, no_main)]

use core::slice;

use qmote::{Error, Instance, Model};
#[cfg(standalone)]
use qmote_standalone as _;
#[cfg(all(standalone, windows))]
use qmote_windows_imports as _;

/// What to run, and what came of it. `support/host.c` has the same fields.
#[repr(C)]
pub struct Probe {
    model: *const u8,
    model_bytes: usize,
    input: *const f32,
    input_values: usize,
    arena: *mut u8,
    arena_bytes: usize,
    runs: usize,
    tokens: usize,
    recorded: *const u8,
    recorded_bytes: usize,
    kernels: *const u8,
    kernels_bytes: usize,
    digest: u32,
}

/// Runs a model that has one f32 input or, if `tokens` is not 0, a BERT model on a sentence that
/// long. If `recorded` is not null, it holds the inputs of any model of fixed shapes instead.
/// Returns whether that worked.
///
/// # Safety
///
/// The model, the inputs and the arena must be as long as stated, and the arena overlap nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn qmote_probe(probe: &mut Probe) -> bool {
    // SAFETY: the caller's promise.
    let (model, input, arena) = unsafe {
        (
            slice::from_raw_parts(probe.model, probe.model_bytes),
            slice::from_raw_parts(probe.input, probe.input_values),
            slice::from_raw_parts_mut(probe.arena, probe.arena_bytes),
        )
    };
    let input = if !probe.recorded.is_null() {
        // SAFETY: the caller's promise.
        Input::Recorded(unsafe { slice::from_raw_parts(probe.recorded, probe.recorded_bytes) })
    } else if probe.tokens == 0 {
        Input::Values(input)
    } else {
        Input::Sentence(probe.tokens)
    };
    let Ok((kernels, digest)) = run(model, input, arena, probe.runs) else { return false };
    (probe.kernels, probe.kernels_bytes, probe.digest) = (kernels.as_ptr(), kernels.len(), digest);
    true
}

enum Input<'a> {
    Values(&'a [f32]),
    /// With this many tokens.
    Sentence(usize),
    /// The bytes of every input, one after another.
    Recorded(&'a [u8]),
}

impl Input<'_> {
    fn write(&self, instance: &mut Instance) -> Result<(), Error> {
        match *self {
            Self::Values(input) => {
                let values = instance.input::<f32>(0)?;
                values.copy_from_slice(&input[..values.len()]);
            }
            Self::Sentence(tokens) => {
                let shape = [1, tokens];
                let ids = instance.input_shaped::<i64>("input_ids", &shape)?;
                ids.iter_mut().zip(0..).for_each(|(id, position)| *id = 2000 + 37 * position);
                instance.input_shaped::<i64>("attention_mask", &shape)?.fill(1);
                instance.input_shaped::<i64>("token_type_ids", &shape)?.fill(0);
            }
            Self::Recorded(mut rest) => {
                for input in instance.model().inputs() {
                    let bytes = instance.input_bytes(input.index(), input.element_type(), None)?;
                    bytes.copy_from_slice(rest.split_off(..bytes.len()).ok_or(Error::Damaged)?);
                }
                if !rest.is_empty() {
                    return Err(Error::Damaged);
                }
            }
        }
        Ok(())
    }
}

/// The name of the kernel set, and the FNV-1a hash of the outputs. Those of recorded inputs are
/// left out, so that one run differs from none by just an inference.
fn run(
    model: &[u8],
    input: Input,
    arena: &mut [u8],
    runs: usize,
) -> Result<(&'static str, u32), Error> {
    let model = Model::new(model)?;
    let mut instance = model.instance(arena)?;
    for _ in 0..runs {
        input.write(&mut instance)?;
        instance.run()?;
    }
    let output: &[f32] = if let Input::Recorded(_) = input { &[] } else { instance.output(0)? };
    let mix = |hash: u32, value: &f32| (hash ^ value.to_bits()).wrapping_mul(0x0100_0193);
    Ok((model.kernels().name(), output.iter().fold(0x811c_9dc5, mix)))
}
