//! Runs the model of the job on its inputs, and writes the answer.

#![no_std]
#![no_main]

use qmote::ops::{Routine, routine_among};
use qmote::{Instance, Model};
use qmote_board_protocol::{self as protocol, Settings};
use semihosting::io::{Stdout, Write, stdout};
use semihosting::process::exit;

const ROUTINES: &[Routine] = qmote::chosen_routines!();

/// Whether the firmware can run a front end. If not, it has no code for one.
const LISTENS: bool = routine_among(ROUTINES, qmote::format::Opcode::Listen as u16).is_some();

/// What is left of the job.
struct Job(&'static [u32]);

impl Job {
    fn block(&mut self) -> Option<&'static [u8]> {
        let (&length, rest) = self.0.split_first()?;
        let (words, rest) = rest.split_at_checked((length as usize).div_ceil(4))?;
        self.0 = rest;
        bytemuck::cast_slice(words).get(..length as usize)
    }

    /// Never inlined, so that its stack is free again while the model runs.
    #[inline(never)]
    fn set_inputs(&mut self, instance: &mut Instance) -> Option<()> {
        for (index, input) in instance.model().inputs().enumerate() {
            let (shape, data) = (bytemuck::try_cast_slice(self.block()?).ok()?, self.block()?);
            let place = instance.input_bytes(index, input.element_type(), Some(shape)).ok()?;
            (place.len() == data.len()).then(|| place.copy_from_slice(data))?;
        }
        Some(())
    }
}

struct Answer(Stdout);

impl Answer {
    fn word(&mut self, word: usize) -> Option<()> {
        self.0.write_all(&word.to_le_bytes()).ok()
    }

    fn block(&mut self, bytes: &[u8]) -> Option<()> {
        self.word(bytes.len())?;
        self.0.write_all(bytes).ok()?;
        self.0.write_all([0; 3].get(..bytes.len().wrapping_neg() % 4)?).ok()
    }

    #[inline(never)]
    fn write(instance: &Instance, interrupts: u32) -> Option<()> {
        let stack_bytes = qmote_board_firmware::stack_bytes();
        let mut answer = Self(stdout().ok()?);
        answer.word(stack_bytes)?;
        answer.word(interrupts as usize)?;
        answer.block(instance.model().kernels().name().as_bytes())?;
        for (index, output) in instance.model().outputs().enumerate() {
            answer.block(bytemuck::cast_slice(instance.output_shape(index).as_ref().ok()?))?;
            answer.block(instance.output_bytes(index, output.element_type()).as_ref().ok()?)?;
        }
        Some(())
    }
}

/// Never inlined, so that stopping costs the same at every point.
#[inline(never)]
fn stop_if(point: u32, settings: &Settings) {
    if settings[protocol::STOP] == point {
        exit(0)
    }
}

/// Never inlined, so that none of its work moves out from between the two stops. Returns the
/// number of interrupts taken.
#[inline(never)]
fn infer(settings: &Settings, mut run: impl FnMut() -> Option<()>) -> Option<u32> {
    stop_if(protocol::BEFORE_RUN, settings);
    let (outcome, interrupts) = cfg_select! {
        all(feature = "interrupts", target_arch = "arm") => {
            qmote_board_firmware::interrupts::during(settings[protocol::PERIOD], &mut run)
        }
        _ => (run(), 0),
    };
    stop_if(protocol::AFTER_RUN, settings);
    outcome.map(|()| interrupts)
}

/// Never inlined, so that the stack for checking the file is free again while the model runs.
#[inline(never)]
fn load(file: &'static [u8], arena: &'static mut [u8]) -> Option<Instance<'static>> {
    // As `include_model!` loads it.
    Model::with_routines_without_checksum(file, ROUTINES).ok()?.instance(arena).ok()
}

fn work(arena: &'static mut [u8]) -> Option<()> {
    let (settings, rest): (&Settings, _) = qmote_board_firmware::job().split_first_chunk()?;
    let mut job = Job(rest);
    let mut instance = load(job.block()?, arena)?;
    if LISTENS && instance.model().audio().is_some() {
        let mut samples = bytemuck::try_cast_slice(job.block().and(job.block())?).ok()?;
        return (0..settings[protocol::STEPS]).try_for_each(|_| {
            let interrupts = infer(settings, || instance.listen(&mut samples).ok()?.then_some(()))?;
            Answer::write(&instance, interrupts)
        });
    }
    for _ in 0..settings[protocol::STEPS] {
        job.set_inputs(&mut instance)?;
        let interrupts = infer(settings, || instance.run().ok())?;
        Answer::write(&instance, interrupts)?;
    }
    Some(())
}

qmote_board_firmware::entry!(main);

fn main() -> ! {
    exit(work(qmote_board_firmware::start()).map_or(protocol::REFUSED, |()| 0))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(protocol::PANICKED)
}
