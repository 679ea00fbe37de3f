//! The README's example. Run it from the top of the repository, or of this crate.

use qmote_compiler::{Error, Session};

fn main() -> Result<(), Error> {
    let stroke = [[0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0]; 8];

    let mut session = Session::open("models/digits.onnx")?;
    session.set_input::<f32>("pixels", stroke.as_flattened())?;
    let scores: &[f32] = session.run()?.output("scores")?;

    assert!(scores[1] > 0.5);
    Ok(())
}
