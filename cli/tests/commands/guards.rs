//! What the `qmote` command refuses: to lose a file, and to start work past a limit.

use std::fs;

use qmote_onnx_builder::Onnx;
use qmote_onnx_builder::proto::Entry;

use crate::folder::Folder;

/// Makes the model's first constant external data, in `w.bin`.
fn move_weights_out(folder: &Folder, model: &mut Onnx) {
    let weights = &mut model.graph.initializer[0];
    folder.write("w.bin", &std::mem::take(&mut weights.raw_data));
    weights.external_data = vec![Entry { key: "location".into(), value: "w.bin".into() }];
    weights.data_location = 1;
}

#[test]
fn pack_writes_over_a_packed_file_of_any_name_but_not_over_a_source_or_an_array() {
    let folder = Folder::new();
    fs::copy(folder.path("digits.tflite"), folder.path("LOUD.TFLITE")).unwrap();
    for name in ["digits_float.onnx", "digits.tflite", "LOUD.TFLITE", "digit_3.npy"] {
        let before = fs::read(folder.path(name)).unwrap();
        assert!(folder.expect(1, &format!("pack digits.onnx -o {name}")).contains("exists"));
        assert_eq!(fs::read(folder.path(name)).unwrap(), before);
    }
    folder.write("asset.tflite", b"");
    for model in ["digits.onnx", "digits_float.onnx"] {
        folder.qmote(&format!("pack {model} -o asset.tflite"));
        let run = |model| folder.qmote(&format!("run {model} digit_3.npy"));
        assert_eq!(run("asset.tflite"), run(model));
    }
}

#[test]
fn a_packed_file_is_not_named_like_c_source_by_accident() {
    let folder = Folder::new();
    for name in ["model.h", "model.H", "model.hpp", "model.c", "model.cc"] {
        assert!(folder.expect(1, &format!("pack digits.onnx -o {name}")).contains("--emit c"));
        assert!(!folder.path(name).exists());
    }
    folder.qmote("pack digits.onnx -o model.h --emit qmote");
}

#[test]
fn a_failed_pack_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.write("out.qmote", b"precious");
    let files = || fs::read_dir(&folder.0).unwrap().count();
    let before = files();
    folder.expect(1, "pack adder.onnx -o out.qmote");
    assert_eq!(
        (fs::read(folder.path("out.qmote")).unwrap(), files()),
        (b"precious".into(), before)
    );
}

#[test]
fn pack_does_not_write_over_external_data() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1").vector("w", &[1_f32]).node("y = Add(x, w)").output::<f32>("y");
    move_weights_out(&folder, &mut model);
    folder.write("apart.onnx", &model.bytes());
    assert!(folder.expect(1, "pack apart.onnx -o w.bin").contains("weights"));
    assert_eq!(fs::read(folder.path("w.bin")).unwrap(), 1_f32.to_le_bytes());
}

#[test]
fn a_model_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    fs::File::create(folder.path("huge.onnx")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert!(folder.expect(1, "inspect huge.onnx").contains("2 GiB, the limit"));
}

#[test]
fn a_run_out_of_proportion_to_its_file_is_refused_but_can_be_packed() {
    let folder = Folder::new();
    folder.save("x.npy", &[1, 1, 1, 1], &[1.0]);
    let save = |name: &str, input: &str, build: &dyn Fn(&mut Onnx)| {
        let mut model = Onnx::new();
        build(model.input::<f32>("x", input));
        folder.write(name, &model.output::<f32>("y").bytes());
    };
    let grow = |model: &mut Onnx, side: i64| {
        model.vector("shape", &[1, 1, side, side]).node("grown = Expand(x, shape)");
    };
    save("input.onnx", "134217728,1", &|model| _ = model.node("y = Softmax(x)"));
    save("bytes.onnx", "1,1,1,1", &|model| {
        grow(model, 12_000);
        model.node("y = Sin(grown)");
    });
    save("product.onnx", "1,1,1,1", &|model| {
        grow(model, 2000);
        model.node("y = MatMul(grown, grown)");
    });
    save("pool.onnx", "1,1,1,1", &|model| {
        grow(model, 1000);
        model.node("y = MaxPool(grown)").ints("kernel_shape", &[500, 500]);
    });
    for line in [
        "bench input.onnx",
        "bench bytes.onnx",
        "run bytes.onnx x.npy",
        "run product.onnx x.npy",
        "compare pool.onnx pool.onnx x.npy",
    ] {
        let message = folder.expect(1, line);
        assert!(message.contains("is the limit") && message.contains("pack it"), "{message}");
    }
    folder.qmote("inspect pool.onnx");
    folder.qmote("pack pool.onnx -o pool.qmote");
}

#[test]
fn a_size_that_the_user_chose_raises_the_limit_of_work_and_a_packed_file_has_none() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "20000000").node("y = Neg(x)");
    folder.write("long.onnx", &model.output::<f32>("y").bytes());
    assert!(folder.expect(1, "bench long.onnx --iterations 1").contains("is the limit"));
    folder.qmote("bench long.onnx --iterations 1 --shape x=20000000");
    folder.qmote("pack long.onnx -o long.qmote");
    folder.qmote("bench long.qmote --iterations 1");
}

#[test]
fn given_inputs_raise_the_limit_of_work() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1,1000000").vector("shape", &[20_i64, 1_000_000]);
    model.nodes("grown = Expand(x, shape)\n y = ReduceMax(grown)");
    folder.write("wide.onnx", &model.output::<f32>("y").bytes());
    folder.save("x.npy", &[1, 1_000_000], &vec![0.0; 1_000_000]);
    assert!(folder.expect(1, "bench wide.onnx --iterations 1").contains("is the limit"));
    folder.qmote("run wide.onnx x.npy");
}

#[test]
fn external_data_counts_towards_the_limit_of_work() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "20,1").vector("w", &vec![1_f32; 1_000_000]);
    model.nodes("sums = Add(x, w)\n y = ReduceMax(sums)").output::<f32>("y");
    move_weights_out(&folder, &mut model);
    folder.write("apart.onnx", &model.bytes());
    folder.qmote("bench apart.onnx --iterations 1");
}
