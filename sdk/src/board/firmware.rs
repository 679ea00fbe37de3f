//! Builds firmware, and puts a job into it.
//!
//! The code depends only on the core and on the routines of the model, so Cargo builds it once
//! for each such pair. The model and its inputs go into the linked file.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use object::build::elf::{Builder, SectionData};
use xshell::cmd;

use super::Board;
use crate::sources::digest;
use crate::targets::Family;
use crate::{Contents, Sources, tools};

const JOB_SECTION: &[u8] = b".job";

/// A linked program of `boards/firmware`.
pub struct Firmware(Vec<u8>);

impl Firmware {
    /// The program that runs a model, with only these operators or else with all.
    pub fn runner(
        sources: &Sources,
        board: &Board,
        operators: Option<BTreeSet<u32>>,
        interrupts: bool,
    ) -> Result<Self> {
        let features = if interrupts { "run,interrupts" } else { "run" };
        let contents = Contents { operators, self_test: None };
        Self::build(sources, board, ["run", "release", features], &contents)
    }

    /// The program that runs the kernel suite.
    pub fn suite(sources: &Sources, board: &Board) -> Result<Self> {
        Self::build(sources, board, ["suite", "suite", "suite"], &Contents::default())
    }

    /// The self-test. It takes only the board's `code` and `ram`.
    pub fn self_test(sources: &Sources, board: &Board, contents: &Contents) -> Result<Self> {
        Self::build(sources, board, ["self-test", "release", "self-test"], contents)
    }

    fn build(
        sources: &Sources,
        board: &Board,
        [program, profile, features]: [&str; 3],
        contents: &Contents,
    ) -> Result<Self> {
        let (shell, triple) = (sources.shell()?, board.target.triple);
        tools::require(&shell, &[triple], &[])?;
        let (target_dir, _lock) = (sources.target_dir.join("boards"), sources.lock("boards")?);

        // Cargo keeps builds with different flags apart, and notices no change in a linker script.
        let script = board.memory_script(contents.self_test.is_none());
        let variant = format!("-Cmetadata={}", digest((&script, contents)));
        let scripts = shell.create_dir(target_dir.join(board.name))?;
        shell.write_file(scripts.join("memory.x"), script)?;
        shell.write_file(scripts.join("device.x"), "")?;
        if board.target.family == Family::RiscV {
            shell.copy_file("boards/firmware/src/riscv.x", scripts.join("link.x"))?;
        }

        let command = cmd!(
            shell,
            "cargo rustc --quiet --manifest-path boards/firmware/Cargo.toml --target {triple}
             --target-dir {target_dir} --bin {program} --profile {profile} --features={features}
             -- -Clink-arg=-Tlink.x -L {scripts} {variant}"
        );
        let flags = Vec::from_iter(board.target.rustflags.iter().map(ToString::to_string));
        sources.cargo(command, &flags, contents)?;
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

    pub fn into_elf(self) -> Vec<u8> {
        self.0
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
