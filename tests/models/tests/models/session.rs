//! A `Session`, which owns its model and its arena.

use std::num::NonZero;

use qmote::KernelSet;
use qmote_compiler::{ErrorKind, Options, Session, compile, compile_bytes};
use qmote_model_tests::samples::{self, WIDTH};
use qmote_model_tests::{noise, pack, up_to};
use qmote_onnx_builder::Onnx;

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../models/digits.onnx");

fn scores(mut session: Session) -> Vec<f32> {
    session.set_input("pixels", &noise(0, 64)).unwrap();
    session.run().unwrap().output("scores").unwrap().to_vec()
}

#[test]
fn a_path_and_bytes_of_either_kind_give_one_result() {
    let packed = compile(DIGITS, &Options::default()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &packed).unwrap();
    let misaligned = [&[0], &packed[..]].concat();

    let expected = scores(Session::open(DIGITS).unwrap());
    assert_eq!(expected.len(), 10);
    for session in [
        Session::open(&file),
        Session::from_bytes(&std::fs::read(DIGITS).unwrap()),
        Session::from_bytes(&misaligned[1..]),
    ] {
        let session = session.unwrap();
        assert_eq!(session.packed(), &packed[..]);
        assert_eq!(scores(session), expected);
    }
}

#[test]
fn every_kernel_set_with_threads_gives_the_bits_of_the_borrowed_api() {
    let (x, options, two) = (noise(1, 33 * WIDTH), up_to(40), NonZero::new(2).unwrap());
    for model in samples::all() {
        let expected = pack(&model, &options).run(&[33, WIDTH], &x);
        for kernels in KernelSet::available() {
            let session = Session::from_bytes_with(&model.bytes(), &options).unwrap();
            let mut session = session.with_kernels(kernels).with_threads(two).unwrap();
            assert_eq!((session.model().kernels(), session.threads()), (kernels, 2));
            session.set_input_shaped("x", &[33, WIDTH], &x).unwrap();
            assert_eq!(session.run().unwrap().output::<f32>("y").unwrap(), expected);
        }
    }
}

#[test]
fn state_moves_to_another_thread_and_lasts_until_a_reset() {
    let mut model = Onnx::new();
    model.input::<f32>("x", "1").input::<f32>("total", "1");
    model.nodes("next = Add(total, x) \n y = Neg(next)").output::<f32>("y").output::<f32>("next");
    let options = Options::default().state("next", "total");
    let mut session = Session::from_bytes_with(&model.bytes(), &options).unwrap();
    fn add(session: &mut Session, x: f32) -> f32 {
        session.set_input("x", &[x]).unwrap();
        -session.run().unwrap().output::<f32>("y").unwrap()[0]
    }

    assert_eq!(add(&mut session, 1.0), 1.0);
    let moved = std::thread::spawn(move || (add(&mut session, 2.0), session));
    let (total, mut session) = moved.join().unwrap();
    assert_eq!(total, 3.0);
    session.reset();
    assert_eq!(add(&mut session, 4.0), 4.0);
}

#[test]
fn threads_can_share_the_outputs() {
    let mut session = Session::open(DIGITS).unwrap();
    session.input::<f32>(0).unwrap().fill(0.5);
    let session = session.run().unwrap();
    let shape = std::thread::scope(|scope| scope.spawn(|| session.output_shape(0)).join());
    assert_eq!(shape.unwrap().unwrap(), [1, 10]);
}

#[test]
fn a_run_never_allocates() {
    let (mut session, pixels) = (Session::open(DIGITS).unwrap(), noise(0, 64));
    let allocations = allocation_counter::measure(|| {
        session.set_input("pixels", &pixels).unwrap();
        assert_eq!(session.run().unwrap().output::<f32>("scores").unwrap().len(), 10);
    });
    assert_eq!(allocations.count_total, 0);
}

#[test]
fn a_slice_of_the_wrong_length_leaves_the_input_unset() {
    let mut session = Session::open(DIGITS).unwrap();
    let short = [0_f32; 63];
    for refused in [session.set_input(0, &short), session.set_input_shaped(0, &[1, 64], &short)] {
        let error = refused.unwrap_err();
        assert_eq!(*error.kind(), ErrorKind::WrongLength);
        assert_eq!(error.to_string(), "input 'pixels' needs 64 values, not 63");
    }
    let error = session.run().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Runtime(qmote::Error::InputMissing { .. })));
}

#[test]
fn an_input_that_varies_asks_for_its_shape() {
    let packed = compile_bytes(&samples::static_int8().bytes(), &up_to(4)).unwrap();
    let error = Session::from_bytes(&packed).unwrap().set_input("x", &noise(0, WIDTH)).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Runtime(qmote::Error::ShapeNeeded { .. })));
}
