//! Development tasks that need more than `cargo test`.

mod arm_bench;
mod bench;
mod board;
mod ci;
mod cross;
mod generate;
mod jni_bench;
mod leads;
mod libraries;
mod link;
mod package;
mod published;
mod scale;
mod setup;
mod suite;
mod synthetic;
mod targets;
mod untrusted;
mod workspace;

use clap::Parser;
use qmote_sdk::count;

/// Development tasks for qmote.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs every check that needs only a clone, or some steps of them.
    Ci(ci::Args),
    /// Installs the Rust targets that the other tasks need, and names the missing tools.
    Setup(setup::Args),
    /// Runs the kernel tests and the `qmote` command on emulated Arm and x86 CPUs.
    Cross(cross::Args),
    /// Links the runtime for every target and set of features, and audits the symbols.
    LinkMatrix(link::Args),
    /// Races ONNX Runtime and LiteRT on this machine.
    Bench(bench::Args),
    /// Measures packing, loading and running at ten times the usual size.
    Scale,
    /// Counts the instructions of the Arm kernels, and models their inner loops.
    ArmBench(arm_bench::Args),
    /// Runs a model on an emulated board, and reports what it costs there.
    Board(board::Args),
    /// Installs the C header, libraries, and CMake and pkg-config files for one target.
    C(libraries::C),
    /// Builds and audits the Android library, without the NDK.
    Android(libraries::Android),
    /// Builds the Java API with a native library for desktops, for an app's unit tests.
    HostJar(libraries::HostJar),
    /// Times a run through JNI against the same run from Rust.
    JniBench(jni_bench::Args),
    /// Writes the armv7 routines of the unary and binary operators.
    Generate,
    /// Fuzzes the importers and the runtime. It needs `cargo install cargo-fuzz`.
    Fuzz(untrusted::fuzz::Args),
    /// Gives the command randomly damaged files, with 4 GB and 10 seconds for each.
    Damage(untrusted::damage::Args),
    /// Packages the crates, and installs the command from them and from Git.
    Package,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ci(args) => ci::run(args),
        Task::Setup(args) => setup::run(args),
        Task::Cross(args) => cross::run(args),
        Task::LinkMatrix(args) => link::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Scale => scale::run(),
        Task::ArmBench(args) => arm_bench::run(args),
        Task::Board(args) => board::run(args),
        Task::C(args) => args.run(),
        Task::Android(args) => args.run(),
        Task::HostJar(args) => args.run(),
        Task::JniBench(args) => jni_bench::run(args),
        Task::Generate => generate::run(),
        Task::Fuzz(args) => untrusted::fuzz::run(args),
        Task::Damage(args) => untrusted::damage::run(args),
        Task::Package => package::run(),
    }
}
