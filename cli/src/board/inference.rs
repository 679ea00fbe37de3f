//! One inference on a board: the job, the answer and the costs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use qmote::Model;
use qmote_board_protocol::{self as protocol, Settings};
use qmote_compiler::summary::{feature_codes, stack_bytes};
use qmote_sdk::board::{Emulator, Firmware};

use super::answer::Answer;
use crate::array::Array;
use crate::inputs::Input;
use crate::model::{ModelArgs, Packed};
use crate::{outputs, run};

/// A model and its inputs, as `qmote run` takes them.
#[derive(clap::Parser)]
#[group(id = "inference")]
pub struct Args {
    /// Inputs and outputs have an extra leading time axis; state carries over
    #[arg(long)]
    steps: bool,
    #[command(flatten)]
    model: ModelArgs,
    /// .npy files in the model's order, or NAME=FILE
    #[arg(value_name = "INPUT", help_heading = None::<&str>)]
    inputs: Vec<OsString>,
}

/// The content of `report.json`.
#[derive(serde::Serialize)]
pub struct Report {
    pub instructions: u64,
    pub code_bytes: u64,
    pub model_bytes: usize,
    pub arena_bytes: usize,
    pub stack_bytes: u32,
    /// What `qmote inspect` promises of that.
    pub stack_bound: usize,
    pub kernels: String,
}

impl Report {
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it has only numbers and a string") + "\n"
    }
}

/// A model and inputs that fit a board.
pub struct Inference<'a> {
    emulator: &'a Emulator,
    packed: Packed,
    /// The inputs of one step after another.
    inputs: Vec<Array>,
    /// The length of the time axis, if there is one.
    steps: Option<usize>,
    on_host: Vec<Array>,
    /// The files that were read, which no result may replace.
    sources: Vec<PathBuf>,
}

impl<'a> Inference<'a> {
    /// Loads the model. It also runs it on the host, which has the words for any error.
    pub fn new(emulator: &'a Emulator, mut args: Args) -> Result<Self> {
        let board = &emulator.board;
        args.model.default_target = board.target.pack_target().parse()?;
        let (packed, inputs) = args.model.load_with_any(&args.inputs, args.steps)?;
        let name = || args.model.path.display().to_string();
        let on_host = run_on_host(packed.model(), &inputs, args.steps).with_context(name)?;
        let sources = run::sources(&args.model, &packed, &inputs);
        let listens = packed.model().audio().is_some();
        let steps = (args.steps || listens).then(|| on_host.first().map_or(0, |it| it.shape[0]));
        ensure!(steps != Some(0), "the sound is too short for a result");
        let inputs = match steps.filter(|_| !listens) {
            Some(steps) => interleave(&inputs, steps)?,
            None => inputs.into_iter().map(|input| input.array).collect(),
        };
        let this = Self { emulator, packed, inputs, steps, on_host, sources };
        let needs = [
            ("flash, inputs included", this.job(protocol::AT_END, 0).len(), board.job.bytes),
            ("RAM", this.packed.model().arena_bytes(), board.spare.bytes),
        ];
        for (memory, needed, room) in needs {
            ensure!(
                needed <= room as usize,
                "{}: it needs {needed} bytes of {memory}, but the {} board has {room} for it",
                name(),
                board.name
            );
        }
        Ok(this)
    }

    /// The program that has only the model's operators.
    fn firmware(&self, interrupts: bool) -> Result<Firmware> {
        let (Emulator { sources, board, .. }, model) = (self.emulator, self.packed.model());
        Firmware::runner(sources, board, Some(feature_codes(&model)), interrupts)
    }

    fn job(&self, stop: u32, period: u32) -> Vec<u8> {
        let mut settings = Settings::default();
        (settings[protocol::STOP], settings[protocol::PERIOD]) = (stop, period);
        settings[protocol::STEPS] = self.steps.unwrap_or(1) as u32;
        let mut job = settings.map(u32::to_le_bytes).concat();
        let mut block = |bytes: &[u8]| protocol::push_block(&mut job, bytes);
        block(self.packed.bytes());
        for array in &self.inputs {
            let shape = array.shape.iter().flat_map(|&size| (size as u32).to_le_bytes());
            block(&shape.collect::<Vec<_>>());
            block(&array.bytes);
        }
        job
    }

    /// Runs the model, and writes its outputs, its firmware and the report to `folder`. Only by
    /// `force` does it replace a file that qmote did not write.
    pub fn measure(&self, folder: &Path, force: bool) -> Result<Report> {
        let model = self.packed.model();
        let firmware = self.firmware(false)?;
        let elf = firmware.with_job(&self.job(protocol::AT_END, 0))?;
        let answer = Answer::parse(&self.emulator.run(&elf, &[])?.stdout, &model, self.steps)?;

        let count_to = |stop| self.emulator.count(&firmware.with_job(&self.job(stop, 0))?);
        let report = Report {
            instructions: count_to(protocol::AFTER_RUN)? - count_to(protocol::BEFORE_RUN)?,
            code_bytes: firmware.code_bytes()?,
            model_bytes: self.packed.bytes().len(),
            arena_bytes: model.arena_bytes(),
            stack_bytes: answer.stack_bytes,
            stack_bound: stack_bytes(&model),
            kernels: answer.kernels,
        };

        let json = report.json();
        let extras = [("firmware.elf", elf.as_slice()), ("report.json", json.as_bytes())];
        outputs::save(folder, &answer.outputs, &extras, &self.sources, force)?;
        Ok(report)
    }

    fn has_host_bits(&self, answer: &Answer) -> bool {
        answer.outputs.iter().zip(&self.on_host).all(|(got, want)| got.bytes == want.bytes)
    }

    /// Checks that `firmware` gives the host's bits within the bound on the stack. Gives the bytes
    /// of that bound which it leaves unused.
    pub fn verify(&self, firmware: &Firmware) -> Result<usize> {
        let (model, elf) =
            (self.packed.model(), firmware.with_job(&self.job(protocol::AT_END, 0))?);
        let answer = Answer::parse(&self.emulator.run(&elf, &[])?.stdout, &model, self.steps)?;
        ensure!(self.has_host_bits(&answer), "the outputs differ from the host's");
        let (used, bound) = (answer.stack_bytes as usize, stack_bytes(&model));
        bound
            .checked_sub(used)
            .with_context(|| format!("it takes {used} bytes of stack, past its bound of {bound}"))
    }

    /// Checks that timer interrupts at several rates leave the host's bits, and counts them.
    pub fn interrupt(&self) -> Result<u32> {
        /// In ticks, of about one instruction each. As primes, they fall in step with no loop.
        const PERIODS: [u32; 5] = [53, 59, 71, 97, 211];
        let model = self.packed.model();
        let firmware = self.firmware(true)?;
        let mut taken = 0;
        for period in PERIODS {
            let elf = firmware.with_job(&self.job(protocol::AT_END, period))?;
            // With a clock that counts instructions, an interrupt can fall between any two.
            let written = self.emulator.run(&elf, &["-icount".as_ref(), "shift=5".as_ref()])?;
            let answer = Answer::parse(&written.stdout, &model, self.steps)?;
            ensure!(
                answer.interrupts > 0,
                "the run ended before the first interrupt; use a larger model"
            );
            ensure!(
                self.has_host_bits(&answer),
                "with an interrupt every {period} ticks, the outputs differ from the host's"
            );
            taken += answer.interrupts;
        }
        Ok(taken)
    }
}

fn run_on_host(model: Model, inputs: &[Input], steps: bool) -> Result<Vec<Array>> {
    let mut arena = run::arena(&model)?;
    run::all(&mut model.instance(&mut arena)?, inputs, steps)
}

/// The first step of every input, then the second of every input, and so on.
fn interleave(inputs: &[Input], steps: usize) -> Result<Vec<Array>> {
    let mut frames: Vec<_> =
        inputs.iter().map(|input| input.array.unstack()).collect::<Result<_>>()?;
    Ok((0..steps * inputs.len()).filter_map(|index| frames[index % inputs.len()].next()).collect())
}
