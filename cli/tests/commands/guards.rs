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
fn pack_replaces_a_file_that_it_did_not_write_only_by_force() {
    let folder = Folder::new();
    folder.qmote("pack digits.onnx -o digits.qmote");
    folder.qmote("pack digits.onnx --emit c -o digits.h");
    for (name, contents, emit) in [
        ("train.py", b"import torch".into(), "qmote"),
        ("model.qmote", b"x".into(), "qmote"),
        ("image.bin", [folder.read("digits.qmote"), b"settings".into()].concat(), "qmote"),
        ("main.c", b"int main() {}".into(), "c"),
        ("table.h", b"#if A\nint a[] = {1};\n#endif\n".into(), "c"),
        ("all.c", [folder.read("digits.h"), b"int main() {}".into()].concat(), "c"),
    ] {
        folder.write(name, &contents);
        let line = format!("pack digits.onnx --emit {emit} -o {name}");
        assert!(folder.expect(1, &line).contains("--force"), "{name}");
        assert_eq!(folder.read(name), contents);
        folder.qmote(&format!("{line} --force"));
        assert_ne!(folder.read(name), contents);
    }
    assert!(folder.expect(1, "pack digits.onnx -o digits.onnx --force").contains("itself"));
}

#[test]
fn pack_replaces_the_header_of_any_release() {
    let folder = Folder::new();
    let first = "// Written by `qmote pack --emit c`. Include it anywhere\n  0,0,\n};\n\n#endif\n";
    for old in [first.into(), first.replace('\n', "\r\n")] {
        folder.write("digits.h", old.as_bytes());
        let [small, large] = ["digits.onnx", "digits_float.onnx"].map(|model| {
            folder.qmote(&format!("pack {model} --emit c -o digits.h"));
            folder.read("digits.h").len()
        });
        assert!(old.len() < small && small < large);
    }
}

#[cfg(unix)]
#[test]
fn pack_looks_through_links_and_keeps_them() {
    let folder = Folder::new();
    let link = |name, to| std::os::unix::fs::symlink(to, folder.path(name)).unwrap();
    folder.write("notes", b"precious");
    link("soft", "notes");
    fs::hard_link(folder.path("notes"), folder.path("hard")).unwrap();
    for name in ["soft", "hard"] {
        assert!(folder.expect(1, &format!("pack digits.onnx -o {name}")).contains("--force"));
    }
    folder.qmote("pack digits.onnx -o hard --force");
    assert_eq!(folder.read("notes"), b"precious");

    link("latest", "next.qmote");
    for model in ["digits_float.onnx", "digits.onnx"] {
        folder.qmote(&format!("pack {model} -o latest"));
        assert!(folder.path("latest").is_symlink());
    }
    assert_eq!(folder.read("next.qmote"), folder.read("hard"));
    link("circle", "circle");
    assert!(folder.expect(1, "pack digits.onnx -o circle").contains("cannot write"));
}

#[cfg(target_os = "linux")]
#[test]
fn standard_output_gets_the_packed_file_and_nothing_else() {
    let folder = Folder::new();
    folder.qmote("pack digits.onnx -o digits.qmote");
    for rest in ["> out", "| cat > out"] {
        folder.expect_of_shell(0, &format!("\"$0\" pack digits.onnx -o /dev/stdout {rest}"));
        assert!(folder.read("out") == folder.read("digits.qmote"), "{rest}");
    }
    folder.write("log", b"precious");
    folder.expect_of_shell(1, "\"$0\" pack digits.onnx -o /dev/stdout >> log");
    assert_eq!(folder.read("log"), b"precious");
}

#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.qmote("pack digits.onnx -o out");
    let state = || (folder.read("out"), fs::read_dir(&folder.0).unwrap().count());
    let (before, line) = (state(), "trap '' XFSZ; ulimit -f 2; \"$0\" pack digits.tflite -o out");
    assert!(folder.expect_of_shell(1, line).contains("cannot write out"));
    assert_eq!(state(), before);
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
    folder.expect(1, "pack adder.onnx -o out.qmote --force");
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
    for line in ["pack apart.onnx -o w.bin", "pack apart.onnx -o w.bin --force"] {
        assert!(folder.expect(1, line).contains("weights"));
    }
    assert_eq!(fs::read(folder.path("w.bin")).unwrap(), 1_f32.to_le_bytes());
}

#[test]
fn a_model_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    fs::File::create(folder.path("huge.onnx")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert!(folder.expect(1, "inspect huge.onnx").contains("2 GiB, the limit"));
}

#[test]
fn a_run_far_above_any_real_one_is_refused_but_can_be_packed() {
    let folder = Folder::new();
    folder.save("x.npy", &[1, 1, 1, 1], &[1.0]);
    let grown = |side: i64| {
        let mut model = Onnx::new();
        model.input::<f32>("x", "1,1,1,1").vector("shape", &[1, 1, side, side]);
        model.node("v0 = Expand(x, shape)").output::<f32>("y").clone()
    };
    let chain = |length: usize, call: &str| {
        let mut model = grown(10_000);
        for at in 0..length {
            model.node(&format!("v{} = {}", at + 1, call.replace('#', &format!("v{at}"))));
        }
        model.node(&format!("y = Neg(v{length})")).bytes()
    };
    folder.write("bytes.onnx", &chain(1000, "Softmax(#)"));
    folder.write("product.onnx", &chain(10, "MatMul(#, #)"));
    let pool = grown(4000).node("y = AveragePool(v0)").ints("kernel_shape", &[2000, 2000]).bytes();
    folder.write("pool.onnx", &pool);
    for line in [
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
fn small_convolutions_on_a_video_frame_run() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("v0", "1,1,720,1280").output::<f32>("v3");
    for (at, [from, to]) in [[1, 8], [8, 8], [8, 1]].into_iter().enumerate() {
        model.constant(&format!("w{at}"), &[to, from, 3, 3], &vec![0.5_f32; to * from * 9]);
        model.node(&format!("v{} = Conv(v{at}, w{at})", at + 1)).ints("pads", &[1; 4]);
    }
    folder.write("frame.onnx", &model.bytes());
    folder.save("x.npy", &[1, 1, 720, 1280], &vec![1.0; 720 * 1280]);
    assert!(folder.qmote("run frame.onnx x.npy").contains("largest: 5832.0000"));
    assert_eq!(folder.json("bench frame.onnx --iterations 1")["iterations"], 1);
    assert_eq!(folder.json("compare frame.onnx frame.onnx x.npy")["outputs"][0]["distance"], 0.0);
}

#[test]
fn external_data_counts_towards_the_limit_of_work() {
    let (folder, mut model) = (Folder::new(), Onnx::new());
    model.input::<f32>("x", "1,1,4000,1").vector("w", &[1_f32; 4000]).node("sums = Add(x, w)");
    model.node("y = AveragePool(sums)").ints("kernel_shape", &[2000, 2000]).output::<f32>("y");
    move_weights_out(&folder, &mut model);
    folder.write("apart.onnx", &model.bytes());
    let limit = (1 << 42) + ((model.bytes().len() as u64 + 16_000) << 23);
    assert!(folder.expect(1, "bench apart.onnx").contains(&format!(" {limit} is the limit")));
}

#[test]
fn a_tool_can_lower_the_limit_of_work_and_a_packed_file_has_none() {
    let folder = Folder::new();
    assert!(folder.expect(1, "bench digits.onnx --work-limit 99").contains(" 99 is the limit"));
    folder.qmote("pack digits.onnx -o digits.qmote");
    folder.qmote("bench digits.qmote --work-limit 99 --iterations 1");
}
