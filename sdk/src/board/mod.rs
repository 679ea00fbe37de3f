//! The cores, and the QEMU board that stands in for each.

mod emulator;
mod firmware;

pub use self::emulator::{Emulator, Written};
pub use self::firmware::Firmware;
use crate::targets::{self, Family, Target};
use crate::tools::{self, Program};

/// A microcontroller's core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Core {
    #[value(alias = "cortex-m0")]
    M0,
    #[value(alias = "cortex-m3")]
    M3,
    #[value(alias = "cortex-m4")]
    M4,
    #[value(alias = "cortex-m7")]
    M7,
    #[value(alias = "cortex-m33")]
    M33,
    #[value(alias = "cortex-m55")]
    M55,
    Rv32imc,
}

/// A range of addresses.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: u32,
    pub bytes: u32,
}

/// How to build for a core, and where things go on its board.
pub struct Board {
    pub name: &'static str,
    pub target: Target,
    pub machine: &'static str,
    pub code: Region,
    /// Flash for the model and its inputs.
    pub job: Region,
    /// The stack and the statics.
    pub ram: Region,
    /// RAM for the arena, or for the heap of the kernel suite.
    pub spare: Region,
}

const KIB: u32 = 1024;

impl Core {
    pub fn board(self) -> Board {
        let (name, target, machine) = match self {
            // QEMU's only real M0 board has 16 KiB of RAM.
            Self::M0 => ("m0", targets::V6M, "mps2-an385"),
            Self::M3 => ("m3", targets::V7M, "mps2-an385"),
            Self::M4 => ("m4", targets::V7EM, "mps2-an386"),
            Self::M7 => ("m7", targets::V7EM.with(&["-Ctarget-cpu=cortex-m7"]), "mps2-an500"),
            Self::M33 => ("m33", targets::M33, "mps2-an505"),
            Self::M55 => ("m55", targets::M55, "mps3-an547"),
            Self::Rv32imc => ("rv32imc", targets::RV32IMC, "virt"),
        };
        let region = |start, kib| Region { start, bytes: kib * KIB };
        let (flash, ram) = match self {
            Self::M33 => (0x1000_0000, 0x3800_0000),
            Self::Rv32imc => (0x8000_0000, 0x8200_0000),
            _ => (0, 0x2000_0000),
        };
        let (code, job, spare) = match self {
            // Its tightly coupled memories are small, so these go to QSPI flash and to SRAM.
            Self::M55 => (512, region(0x2800_0000, 8192), region(0x2100_0000, 4096)),
            Self::Rv32imc => (1024, region(0x8010_0000, 15 * KIB), region(ram + 64 * KIB, 8128)),
            _ => (512, region(flash + 512 * KIB, 3584), region(ram + 64 * KIB, 4032)),
        };
        Board { name, target, machine, code: region(flash, code), job, ram: region(ram, 64), spare }
    }
}

impl Board {
    pub fn qemu(&self) -> Program {
        if self.target.family == Family::RiscV { tools::QEMU_RISCV } else { tools::QEMU_ARM }
    }

    /// The `memory.x` of the firmware. The job's section holds one word until the host fills it.
    fn memory_script(&self, has_job: bool) -> String {
        let line = |name, Region { start, bytes }| {
            format!("MEMORY {{ {name} : ORIGIN = {start:#x}, LENGTH = {bytes} }}\n")
        };
        let mut script = line("FLASH", self.code) + &line("RAM", self.ram);
        if has_job {
            script += &(line("JOB", self.job) + &line("SPARE", self.spare));
            script += "_job_start = ORIGIN(JOB); _job_end = ORIGIN(JOB) + LENGTH(JOB);\n\
                       _spare_start = ORIGIN(SPARE); _spare_end = ORIGIN(SPARE) + LENGTH(SPARE);\n\
                       SECTIONS { .job : { LONG(0) } > JOB }\n";
        }
        script
    }
}
