//! Models that take sound.

use std::fs;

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

#[test]
fn every_depth_gives_the_result_of_the_samples() {
    let folder = Folder::new();
    // The features themselves show more than the scores do.
    folder.qmote(&format!("{PACK} --output frames"));
    let samples = samples(&folder);
    Array::new(vec![samples.len()], &samples).write(&folder.path("sound.npy")).unwrap();
    folder.qmote("run word.qmote sound.npy -o expected");
    for (bits, is_float) in [(8, false), (16, false), (24, false), (32, false), (32, true)] {
        save(&folder, "sound.wav", [1, 16_000, bits], is_float);
        folder.qmote("run word.qmote sound.wav -o found");
        assert!(
            folder.read("found/output_0.npy") == folder.read("expected/output_0.npy"),
            "{bits}"
        );
    }
}

#[test]
fn results_have_their_times_and_mistakes_their_cause() {
    let folder = Folder::new();
    save(&folder, "stereo.wav", [2, 16_000, 16], false);
    save(&folder, "cd.wav", [1, 44_100, 16], false);
    folder.write("cut.wav", &fs::read(folder.path("word.wav")).unwrap()[..1000]);
    Array::new(vec![100], &[0_i16; 100]).write(&folder.path("short.npy")).unwrap();
    let lines = [
        (0, PACK),
        (0, "run word.qmote word.wav"),
        (0, "run word.qmote short.npy"),
        (0, "inspect word.qmote"),
        (1, "run word.qmote stereo.wav"),
        (1, "run word.qmote cd.wav"),
        (1, "run word.qmote cut.wav"),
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
