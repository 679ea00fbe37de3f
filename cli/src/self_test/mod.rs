//! `qmote self-test`.

mod cases;

use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use qmote_compiler::{AlignedBytes, Target};
use qmote_sdk::board::{Core, Firmware, Region};
use qmote_sdk::library::{Api, Library};
use qmote_sdk::{Lines, Sources, targets};
use qmote_self_test::{Cases, Clock, SelfTest};

pub use self::cases::contents;
use crate::{outputs, terminal};

/// The stack and the statics of the firmware, besides its arena.
const RAM_BYTES: usize = 8 * 1024;

#[derive(clap::Args)]
#[command(after_help = "\
With no TARGET, it runs on this machine. The report is Markdown, to paste where you report it.

Examples:
  qmote self-test
  qmote self-test aarch64-linux-android -o out
  qmote self-test m4 --flash 0x08000000 --ram 0x20000000 -o out")]
pub struct Args {
    /// Builds the test for a core (m0, m3, m4, m7, m33, m55, rv32imc), or for an Arm target with
    /// Android or Linux
    #[arg(requires = "folder")]
    target: Option<String>,
    /// The folder for the firmware self-test.elf, or the program self-test
    #[arg(short = 'o', value_name = "DIR", requires = "target")]
    folder: Option<PathBuf>,
    /// Where the board's flash starts [default: that of the emulated board]
    #[arg(long, value_name = "ADDRESS", requires = "target", value_parser = address)]
    flash: Option<u32>,
    /// Where its RAM starts [default: that of the emulated board]
    #[arg(long, value_name = "ADDRESS", requires = "target", value_parser = address)]
    ram: Option<u32>,
    /// Also checks and times this model, against this machine's portable kernels; may be repeated
    #[arg(long = "with", value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Replaces that file even if qmote did not write it
    #[arg(long, requires = "target")]
    force: bool,
}

fn address(text: &str) -> Result<u32, ParseIntError> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16))
}

pub fn self_test(args: &Args) -> Result<String> {
    let (Some(target), Some(folder)) = (&args.target, &args.folder) else { return here(args) };
    match Core::from_str(target, false) {
        Ok(core) => firmware(args, core, folder),
        Err(_) => program(args, target, folder),
    }
}

fn here(args: &Args) -> Result<String> {
    let _spinner = terminal::spinner("Testing".into());
    let bytes = AlignedBytes::from(&cases::gather(Target::Any, &args.models)?.0[..]);
    let (cases, start, mut report) = (Cases(&bytes), Instant::now(), String::new());
    let arena = &mut AlignedBytes::try_zeroed(cases.arena_bytes()).context("the arena")?;
    let clock = Clock { unit: "ns", now: &|| start.elapsed().as_nanos() as u64 };
    let has_passed =
        SelfTest { cases, routines: qmote::ops::ALL, arena, clock }.run(&mut report)?;
    ensure!(
        has_passed,
        Lines(format!("a kernel set gives other bits; please report this\n\n{report}"))
    );
    Ok(report)
}

fn firmware(args: &Args, core: Core, folder: &Path) -> Result<String> {
    let mut board = core.board();
    for (flag, start, multiple) in [("--flash", args.flash, 128), ("--ram", args.ram, 16)] {
        ensure!(start.unwrap_or(0) % multiple == 0, "{flag} must be a multiple of {multiple}");
    }
    let contents = contents(&board.target, &args.models)?;
    let arena = Cases(contents.self_test.as_deref().unwrap_or_default()).arena_bytes();
    let ram = (arena + RAM_BYTES).next_multiple_of(1024);
    board.code = Region { start: args.flash.unwrap_or(board.code.start), bytes: 16 << 20 };
    board.ram = Region { start: args.ram.unwrap_or(board.ram.start), bytes: ram.try_into()? };
    let spinner = terminal::spinner(format!("Building for {}", board.name));
    let firmware = Firmware::self_test(&Sources::installed()?, &board, &contents)?;
    drop(spinner);
    let flash = terminal::bytes(firmware.code_bytes()? as usize);
    let path = save(args, folder, "self-test.elf", firmware.into_elf())?;
    Ok(format!(
        "Wrote {}, which takes {flash} of flash at {:#x} and {} of RAM at {:#x}\n\
         Run it under a debug probe with semihosting\n",
        terminal::printable(path.display()),
        board.code.start,
        terminal::bytes(ram),
        board.ram.start,
    ))
}

fn program(args: &Args, name: &str, folder: &Path) -> Result<String> {
    let (target, sources) = (targets::find(name)?, Sources::installed()?);
    let loader = target.loader().with_context(|| {
        format!("there is no self-test to build for {name}; name a core, or an Arm target with Android or Linux")
    })?;
    ensure!(
        args.flash.or(args.ram).is_none(),
        "--flash and --ram are for a core, and {name} is none"
    );
    let contents = contents(&target, &args.models)?;
    let spinner = terminal::spinner(format!("Building for {name}"));
    let bytes = Library::compile(&sources, target, Api::C, &contents)?.self_test_program(loader)?;
    drop(spinner);
    let path = save(args, folder, "self-test", bytes)?;
    #[cfg(unix)]
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(format!("Wrote {}; copy it to the device and run it\n", terminal::printable(path.display())))
}

fn save(args: &Args, folder: &Path, name: &str, bytes: Vec<u8>) -> Result<PathBuf> {
    outputs::save_files(folder, &vec![(name.into(), bytes)], &args.models, args.force)?;
    Ok(folder.join(name))
}
