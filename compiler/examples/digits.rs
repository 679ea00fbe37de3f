//! The borrowed API, as docs/rust.md shows it.
//! Run it from the top of the repository, or of this crate.

use qmote_compiler::{AlignedBytes, Options};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // On a host, in build.rs, or ahead of time with `qmote pack`.
    let packed = qmote_compiler::compile("models/digits.onnx", &Options::default())?;

    // On any target. The bytes are borrowed, and the arena is all the working memory.
    let model = qmote::Model::new(&packed)?;
    let mut arena = AlignedBytes::zeroed(model.arena_bytes());
    let mut instance = model.instance(&mut arena)?;

    let stroke = [[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0]; 8];
    instance.input::<f32>("pixels")?.copy_from_slice(stroke.as_flattened());
    instance.run()?;
    let scores: &[f32] = instance.output("scores")?;
    assert!(scores[1] > 0.5);
    Ok(())
}
