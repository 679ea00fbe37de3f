//! Each failure has the kind that a program would look for.

use qmote_compiler::{AlignedBytes, ErrorKind, Extent, Options, Session, compile_bytes, embed};
use qmote_onnx_builder::Onnx;

fn model(shape: &str, node: &str) -> Vec<u8> {
    Onnx::new().input::<f32>("x", shape).node(node).output::<f32>("y").bytes()
}

fn kind(bytes: &[u8], options: &Options) -> ErrorKind {
    Session::from_bytes_with(bytes, options).unwrap_err().kind().clone()
}

#[test]
fn a_bad_model_has_the_kind_of_its_fault() {
    for (bytes, expected) in [
        (b"<html>".to_vec(), ErrorKind::InvalidModel),
        (model("2", "y = Neg(x)")[..20].to_vec(), ErrorKind::InvalidModel),
        (model("2", "y = Det(x)"), ErrorKind::Unsupported),
        (model("2", "y = Add(x)"), ErrorKind::Compile),
    ] {
        assert_eq!(kind(&bytes, &Options::default()), expected);
    }
}

#[test]
fn options_that_do_not_fit_the_model_are_invalid() {
    let (bytes, fixed) = (model("n", "y = Neg(x)"), Options::default().dim("n", Extent::Fixed(1)));
    for options in [
        Options::default(),
        fixed.clone().dim("absent", Extent::Fixed(1)),
        fixed.clone().output("absent"),
        fixed.clone().constant("x", "many"),
        fixed.clone().signature("main"),
    ] {
        assert_eq!(kind(&bytes, &options), ErrorKind::InvalidOptions, "{options:?}");
    }
    assert_eq!(kind(&compile_bytes(&bytes, &fixed).unwrap(), &fixed), ErrorKind::InvalidOptions);
    assert_eq!(*"many".parse::<Extent>().unwrap_err().kind(), ErrorKind::InvalidOptions);
}

#[test]
fn a_damaged_packed_file_gives_the_error_of_the_runtime() {
    let mut packed = compile_bytes(&model("2", "y = Neg(x)"), &Options::default()).unwrap();
    *packed.last_mut().unwrap() ^= 1;
    let expected = ErrorKind::Runtime(qmote::Error::ChecksumMismatch);
    assert_eq!(kind(&packed, &Options::default()), expected);

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &packed).unwrap();
    assert_eq!(*Session::open(&file).unwrap_err().kind(), expected);
}

#[test]
fn what_the_system_lacks_has_its_own_kinds() {
    let absent = Session::open("absent.onnx").unwrap_err();
    assert_eq!(*absent.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
    assert_eq!(*AlignedBytes::try_zeroed(usize::MAX).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(*embed("absent.onnx").unwrap_err().kind(), ErrorKind::Embed);
}
