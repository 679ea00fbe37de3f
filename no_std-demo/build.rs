//! Packs the models, and gives the linker the board's memory map.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use qmote_compiler::{AudioPreset, FrontEnd, Options};

const KIB: usize = 1024;

/// The start of flash, its size and the size of RAM, which starts at the same address on all.
const BOARD: (usize, usize, usize) = if cfg!(feature = "microbit") {
    // The nRF51822-QFAA of the micro:bit v1.
    (0, 256 * KIB, 16 * KIB)
} else if cfg!(feature = "nrf52840") {
    // With no SoftDevice or bootloader.
    (0, 1024 * KIB, 256 * KIB)
} else {
    // The STM32F405RG. Its other 64 KiB of RAM are core-coupled, at another address.
    (0x0800_0000, 1024 * KIB, 128 * KIB)
};

fn main() -> Result<(), Box<dyn Error>> {
    let (flash_start, flash, ram) = BOARD;
    qmote_compiler::embed("../models/digits.onnx")?.fits(flash, ram)?;
    qmote_compiler::embed("../models/digits_float.onnx")?.fits(flash, ram)?;

    let options = Options::default().audio(FrontEnd::new(AudioPreset::MicroWakeWord).stride(4));
    qmote_compiler::embed_with("word", "../models/word.tflite", &options)?.fits(flash, ram)?;

    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let sound = hound::WavReader::open("../models/word.wav")?.into_samples::<i16>();
    fs::write(folder.join("sound.rs"), format!("{:?}", sound.collect::<Result<Vec<_>, _>>()?))?;
    println!("cargo::rerun-if-changed=../models/word.wav");

    let memory = format!(
        "MEMORY {{
            FLASH : ORIGIN = {flash_start:#x}, LENGTH = {flash}
            RAM : ORIGIN = 0x20000000, LENGTH = {ram}
        }}"
    );
    fs::write(folder.join("memory.x"), memory)?;
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rustc-link-arg=-Tlink.x");
    println!("cargo::rustc-link-arg=-Tdefmt.x");
    Ok(())
}
