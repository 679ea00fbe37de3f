//! Builds firmware, and puts a job into it.
//!
//! The code depends only on the core and on the routines of the model, so Cargo builds it once
//! for each such pair. The model and its inputs go into the linked file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};
use object::build::elf::{Builder, SectionData};
use qmote::Model;
use qmote_compiler::summary::feature_codes;
use xshell::cmd;

use crate::board::Board;
use crate::workspace;

const JOB_SECTION: &[u8] = b".job";

/// A linked program of `boards/firmware`.
pub struct Firmware(Vec<u8>);

impl Firmware {
    /// The program that runs `model`, with only its routines.
    pub fn runner(board: &Board, model: &Model, interrupts: bool) -> Result<Self> {
        let features = if interrupts { "run,interrupts" } else { "run" };
        Self::with_routines(board, feature_codes(model), features)
    }

    /// The program that runs any model.
    pub fn general(board: &Board) -> Result<Self> {
        let codes = (0..=u16::MAX).filter(|&code| qmote::ops::routine(code).is_some());
        Self::with_routines(board, codes.map(u32::from).collect(), "run")
    }

    fn with_routines(board: &Board, codes: BTreeSet<u32>, features: &str) -> Result<Self> {
        let routines: String = codes.iter().map(|code| format!("{code:05},")).collect();
        Self::build(board, ["run", "release", features], &routines)
    }

    /// The program that runs the kernel suite.
    pub fn suite(board: &Board) -> Result<Self> {
        Self::build(board, ["suite", "suite", "suite"], "")
    }

    fn build(
        board: &Board,
        [program, profile, features]: [&str; 3],
        routines: &str,
    ) -> Result<Self> {
        let shell = workspace::shell()?;
        let target_dir = shell.create_dir(workspace::target_dir().join("boards"))?;
        // Every variant is linked to the same path, so it must be read before the next is built.
        let lock = File::create(target_dir.join("lock"))?;
        lock.lock()?;

        // Cargo keeps builds with different flags apart, and notices no change in a linker script.
        let (script, mut variant) = (board.memory_script(), DefaultHasher::new());
        (&script, routines).hash(&mut variant);
        let variant = format!("-Cmetadata={:x}", variant.finish());
        let scripts = shell.create_dir(target_dir.join(board.name))?;
        shell.write_file(scripts.join("memory.x"), script)?;
        shell.write_file(scripts.join("device.x"), "")?;

        let (triple, cpu) = (board.triple, board.cpu.map(|cpu| format!("-Ctarget-cpu={cpu}")));
        cmd!(
            shell,
            "cargo rustc --quiet --manifest-path boards/firmware/Cargo.toml --target {triple}
             --target-dir {target_dir} --bin {program} --profile {profile} --features={features}
             -- -Clink-arg=-Tlink.x -L {scripts} {variant}"
        )
        .env("CARGO_ENCODED_RUSTFLAGS", cpu.unwrap_or_default())
        .env("QMOTE_ROUTINES", routines)
        .quiet()
        .run()
        .with_context(|| {
            format!("cannot build the firmware for {triple}; see `cargo xtask setup`")
        })?;
        Ok(Self(fs::read(target_dir.join(triple).join(profile).join(program))?))
    }

    /// The flash that the program takes without a job.
    pub fn code_bytes(&self) -> Result<u64> {
        let elf = Builder::read(&self.0[..])?;
        let in_flash = elf.sections.iter().filter(|section| {
            section.is_alloc()
                && section.sh_type != object::elf::SHT_NOBITS
                && *section.name != *JOB_SECTION
        });
        Ok(in_flash.map(|section| section.sh_size).sum())
    }

    /// The ELF file with `job` in its flash.
    pub fn with_job(&self, job: &[u8]) -> Result<Vec<u8>> {
        let mut elf = Builder::read(&self.0[..])?;
        let section = elf.sections.iter_mut().find(|section| *section.name == *JOB_SECTION);
        let section = section.context("the firmware has no section for a job")?;
        // The section grows, so it moves behind everything else in the file.
        section.sh_offset = (self.0.len() as u64).next_multiple_of(1 << 16);
        section.sh_size = job.len() as u64;
        section.data = SectionData::Data(job.into());
        let id = section.id();
        for segment in elf.segments.iter_mut().filter(|segment| segment.sections.contains(&id)) {
            segment.recalculate_ranges(&elf.sections);
        }
        let mut bytes = Vec::new();
        elf.write(&mut bytes)?;
        Ok(bytes)
    }
}
