//! Checks of what the documentation promises.

mod guides;
mod models;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use qmote_cli::array::Array;
use qmote_cli::board::inference::{self, Inference, Report};
use qmote_onnx_builder::Onnx;
use qmote_sdk::Sources;
use qmote_sdk::board::{Core, Emulator, Firmware};
use xshell::cmd;

use crate::emulator;

#[derive(Clone, Copy, ValueEnum)]
pub enum Check {
    /// The digits model stays within its code and stack on M4
    Limits,
    /// The front end of micro-wake-word stays within its instructions on M4
    FrontEnd,
    /// State carries over from step to step, and each input gets its own frames
    Streaming,
    /// Drawn schedules and the frozen files give the host's bits, within their bounds on the stack
    Models,
    /// A fault, a hang and an oversized model end in errors
    Failures,
    /// The demo runs on both emulated boards, and links for every real one
    Demo,
    /// The crate of docs/firmware.md works against the last commit, also as docs/tflite.md changes
    /// it, and is fast at opt-level z
    FirmwareGuide,
    /// The crate of docs/host-tests.md works against the last commit, and is fast in `cargo test`
    HostGuide,
}

pub fn run(checks: &[Check], patience: Duration) -> Result<()> {
    let m4 = emulator(Core::M4, patience);
    let checks = if checks.is_empty() { Check::value_variants() } else { checks };
    checks.iter().try_for_each(|check| match check {
        Check::Limits => limits(&m4),
        Check::FrontEnd => front_end(&m4),
        Check::Streaming => streaming(&m4),
        Check::Models => [Core::M0, Core::M4, Core::M55, Core::Rv32imc]
            .iter()
            .try_for_each(|&core| models::check(&emulator(core, patience))),
        Check::Failures => failures(m4.patience),
        Check::Demo => demo(),
        Check::FirmwareGuide => guides::firmware(digits(&m4)?.instructions, patience),
        Check::HostGuide => guides::host_tests(),
    })
}

fn digits_on(emulator: &Emulator) -> Result<Inference<'_>> {
    let paths = ["", "digits.onnx", "digit_7.npy"]
        .map(|name| Sources::checkout().root.join("models").join(name));
    Inference::new(emulator, inference::Args::try_parse_from(paths)?)
}

fn digits(emulator: &Emulator) -> Result<Report> {
    digits_on(emulator)?.measure(tempfile::tempdir()?.path(), false)
}

fn limits(m4: &Emulator) -> Result<()> {
    let Report { code_bytes, stack_bytes, kernels, .. } = digits(m4)?;
    println!("digits on M4: {code_bytes} bytes of code, {stack_bytes} of stack, {kernels} kernels");
    ensure!(code_bytes <= 14_000 && stack_bytes <= 1_500, "the limits are 14,000 and 1,500 bytes");
    ensure!(kernels == "dsp", "the dsp kernels should have run");
    Ok(())
}

/// It counts all that the first result takes beyond its network, which is 64 frames.
fn front_end(m4: &Emulator) -> Result<()> {
    const FRAMES: usize = 64;
    let (folder, model) =
        (tempfile::tempdir()?, Sources::checkout().root.join("models/word.tflite"));
    let count = |input: Array, flags: &[&str]| {
        let path = folder.path().join("input.npy");
        input.write(&path)?;
        let arguments =
            ["".into(), model.clone(), path].into_iter().chain(flags.iter().map(Into::into));
        let inference = Inference::new(m4, inference::Args::try_parse_from(arguments)?)?;
        inference.measure(folder.path(), false).map(|report| report.instructions)
    };
    let noise = qmote_model_tests::noise(1, 480 + 160 * (FRAMES - 1));
    let sound = Array::collect(vec![noise.len()], noise.iter().map(|it| (it * 5000.0) as i16))?;
    let network = count(Array::new(vec![1, FRAMES, 40], &[0_i8; FRAMES * 40]), &[])?;
    let each = (count(sound, &["--audio=micro-wake-word"])? - network) / FRAMES as u64;
    println!("micro-wake-word on M4: {each} instructions for each 10 ms of noise");
    ensure!(each <= 44_000, "the limit is 44,000");
    Ok(())
}

fn streaming(emulator: &Emulator) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [model, gains, losses, output] = ["model.onnx", "gains.npy", "losses.npy", "output_0.npy"]
        .map(|name| folder.path().join(name));
    let mut onnx = Onnx::new();
    onnx.input::<f32>("gain", "2").input::<f32>("loss", "2").input::<f32>("total", "2");
    onnx.nodes("net = Sub(gain, loss) \n next = Add(total, net) \n debt = Neg(next)");
    std::fs::write(&model, onnx.output::<f32>("debt").output::<f32>("next").bytes())?;
    Array::new(vec![3, 2], &[10_f32, 20.0, 30.0, 40.0, 50.0, 60.0]).write(&gains)?;
    Array::new(vec![3, 2], &[1_f32, 2.0, 3.0, 4.0, 5.0, 6.0]).write(&losses)?;

    let flags = ["", "--steps", "--state=next=total"].map(Into::into);
    let args = inference::Args::try_parse_from([flags, [model, gains, losses]].concat())?;
    Inference::new(emulator, args)?.measure(folder.path(), false)?;
    let debts = Array::read(&output)?;
    let right = debts.numbers() == [-9.0, -18.0, -36.0, -54.0, -81.0, -108.0];
    ensure!(right && debts.shape == [3, 2], "the running total is wrong: {debts}");
    println!("State carries over three steps");
    Ok(())
}

fn failures(patience: Duration) -> Result<()> {
    fn expect<T>(outcome: Result<T>, words: &str) -> Result<()> {
        let message = outcome.err().map(|error| format!("{error:#}")).unwrap_or_default();
        ensure!(message.contains(words), "expected an error with '{words}', not '{message}'");
        println!("As expected: {}", message.lines().next().unwrap_or_default());
        Ok(())
    }
    let endless = Firmware::suite(&Sources::checkout(), &Core::M4.board())?
        .with_job(&u32::MAX.to_le_bytes())?;
    expect(emulator(Core::M4, Duration::from_secs(1)).run(&endless, &[]), "still running")?;
    // An M3 lacks the instructions of this build.
    expect(emulator(Core::M3, patience).run(&endless, &[]), "fault")?;
    let mut small = emulator(Core::M4, patience);
    small.board.spare.bytes = 100;
    expect(digits_on(&small), "bytes of RAM, but the m4 board has 100")
}

fn demo() -> Result<()> {
    let shell = Sources::checkout().shell()?;
    shell.change_dir("no_std-demo");
    let runs: [(&[&str], &[&str]); 5] = [
        (&["run"], &["dsp kernels", "This is a 7"]),
        (&["run", "--example=two_models"], &["int8: a 7", "float: a 7"]),
        (&["run", "--example=wake_word"], &["The word, at 1", "Words in 2000 ms: 1"]),
        (&["microbit", "--example=wake_word"], &["The word, at 1", "Words in 2000 ms: 1"]),
        (&["microbit"], &["portable kernels", "This is a 7"]),
    ];
    for (arguments, phrases) in runs {
        let log = cmd!(shell, "cargo --quiet {arguments...}").read()?;
        println!("{log}");
        ensure!(
            phrases.iter().all(|phrase| log.contains(phrase)),
            "the log lacks one of {phrases:?}"
        );
    }
    for (features, triple) in [
        ("rtt", "thumbv7em-none-eabihf"),
        ("rtt,nrf52840", "thumbv7em-none-eabihf"),
        ("rtt,microbit", "thumbv6m-none-eabi"),
    ] {
        cmd!(shell, "cargo build --quiet --features {features} --target {triple}").run()?;
    }
    Ok(())
}
