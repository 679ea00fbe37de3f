//! Models that take sound.

use hound::{SampleFormat, WavReader, WavSpec, WavWriter};
use insta::assert_snapshot;
use qmote_cli::array::Array;

use crate::folder::Folder;

const PACK: &str = "pack word.tflite -o word.qmote --audio micro-wake-word --stride 20";

/// The sample sound, with only the bits that the shallowest format has.
fn samples(folder: &Folder) -> Vec<i16> {
    let reader = WavReader::open(folder.path("word.wav")).unwrap();
    reader.into_samples::<i16>().map(|it| it.unwrap() & !0xff).collect()
}

fn save(folder: &Folder, name: &str, [channels, sample_rate, bits]: [u16; 3], is_float: bool) {
    let sample_format = if is_float { SampleFormat::Float } else { SampleFormat::Int };
    let spec =
        WavSpec { channels, sample_rate: sample_rate.into(), bits_per_sample: bits, sample_format };
    let mut writer = WavWriter::create(folder.path(name), spec).unwrap();
    for sample in samples(folder) {
        match is_float {
            true => writer.write_sample(f32::from(sample) / 32768.0).unwrap(),
            false => writer.write_sample(i32::from(sample) << 16 >> (32 - bits)).unwrap(),
        }
    }
    writer.finalize().unwrap();
}

/// The format of 16-bit PCM, in pairs of bytes.
const PLAIN: [u16; 8] = [1, 1, 16_000, 0, 32_000, 0, 2, 16];

/// A file with these chunks before its data, which it says to have `stated` bytes.
fn wav(format: &[u16], chunks: &[u8], stated: u32, data: &[u8]) -> Vec<u8> {
    let format: &[u8] = bytemuck::cast_slice(format);
    let whole = stated.saturating_add((20 + format.len() + chunks.len()) as u32);
    let [whole, length, stated] = [whole, format.len() as u32, stated].map(u32::to_le_bytes);
    [b"RIFF", &whole[..], b"WAVEfmt ", &length, format, chunks, b"data", &stated, data].concat()
}

/// The samples in the forms that other programs write.
fn unusual(samples: &[i16]) -> [Vec<u8>; 5] {
    let shorts: &[u8] = bytemuck::cast_slice(samples);
    let words = Vec::from_iter(samples.iter().flat_map(|&it| (i32::from(it) << 16).to_le_bytes()));
    let doubles =
        Vec::from_iter(samples.iter().flat_map(|&it| (f64::from(it) / 32768.0).to_le_bytes()));
    let size = shorts.len() as u32;
    let of_24_in_32 = [
        0xfffe, 1, 16_000, 0, 64_000, 0, 4, 32, 22, 24, 4, 0, 1, 0, 0, 0x10, 0x80, 0xaa00, 0x3800,
        0x719b,
    ];
    [
        wav(&PLAIN, b"note\x01\0\0\0x\0", size, shorts),
        wav(&PLAIN, &[], u32::MAX, shorts),
        wav(&PLAIN, &[], 0x7fff_f000, shorts),
        wav(&of_24_in_32, &[], 2 * size, &words),
        wav(&[3, 1, 16_000, 0, 0xf400, 1, 8, 64], &[], 4 * size, &doubles),
    ]
}

#[test]
fn every_depth_gives_the_result_of_the_samples() {
    let folder = Folder::new();
    // The features themselves show more than the scores do.
    folder.qmote("pack word.tflite -o word.qmote --audio micro-wake-word --output frames");
    let samples = samples(&folder);
    Array::new(vec![samples.len()], &samples).write(&folder.path("sound.npy")).unwrap();
    folder.qmote("run word.qmote sound.npy -o expected");
    let usual =
        [(8, false), (16, false), (24, false), (32, false), (32, true)].map(|(bits, is_float)| {
            save(&folder, "sound.wav", [1, 16_000, bits], is_float);
            folder.read("sound.wav")
        });
    for (index, file) in usual.into_iter().chain(unusual(&samples)).enumerate() {
        folder.write("sound.wav", &file);
        folder.qmote("run word.qmote sound.wav -o found");
        assert!(
            folder.read("found/output_0.npy") == folder.read("expected/output_0.npy"),
            "{index}"
        );
    }
}

#[test]
fn a_front_end_is_no_layer_of_the_network() {
    let folder = Folder::new();
    let [with, without] = [" --audio log-mel --bands 8", ""].map(|audio| {
        let options = format!("--quantize int8{audio}");
        let layers = folder
            .json(&format!("compare digits_float.onnx digits_float.onnx digit_3.npy {options}"));
        let summary = folder.json(&format!("inspect digits_float.onnx {options}"));
        (layers["layers"].clone(), summary["left_in_float"].clone())
    });
    assert!(with == without && with.0[0].is_object());
}

#[test]
fn results_have_their_times_and_mistakes_their_cause() {
    let folder = Folder::new();
    save(&folder, "stereo.wav", [2, 16_000, 16], false);
    save(&folder, "cd.wav", [1, 44_100, 16], false);
    folder.write("cut.wav", &folder.read("word.wav")[..30]);
    folder.write("empty.wav", &wav(&PLAIN, &[], 0, &[]));
    Array::new(vec![100], &[0_i16; 100]).write(&folder.path("short.npy")).unwrap();
    let lines = [
        (0, PACK),
        (0, "run word.qmote word.wav"),
        (0, "run word.qmote short.npy"),
        (0, "inspect word.qmote"),
        (1, "run word.qmote stereo.wav"),
        (1, "run word.qmote cd.wav"),
        (1, "run word.qmote cut.wav"),
        (1, "run word.qmote empty.wav"),
        (1, "run word.qmote word.tflite"),
        (1, "run word.qmote digit_3.npy"),
        (1, "run word.qmote word.wav --steps"),
        (1, "run word.tflite word.wav"),
        (1, "run digits.onnx word.wav --audio mfcc"),
    ];
    let transcript =
        lines.map(|(status, line)| format!("$ qmote {line}\n{}", folder.expect(status, line)));
    assert_snapshot!(transcript.join("\n"));
}
