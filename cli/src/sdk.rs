//! `qmote sdk`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use qmote::format::layout_code;
use qmote_compiler::summary::feature_codes;
use qmote_sdk::package::{self, Layout};
use qmote_sdk::{Contents, Files, Sources, VERSION, android, java, targets, tools};

use crate::model::ModelArgs;
use crate::options::PackOptions;
use crate::{outputs, self_test, terminal};

#[derive(clap::Args)]
#[command(after_help = "\
This needs Rust with the target, but no C toolchain, NDK or SDK for it. Java needs a JDK. Builds are
kept in your cache folder, or in QMOTE_CACHE. Pack options apply to every source model of --for; if
models need different ones, pack them first.

Examples:
  qmote sdk cortex-m4 -o sdk
  qmote sdk rv32imc --layout esp-idf -o components/qmote
  qmote sdk android --for model.tflite -o app/libs")]
pub struct Args {
    /// A core (cortex-m0, m3, m4, m7, m33, m55, rv32imc), a Rust target, `host` for this machine,
    /// `android` for the AAR, or `host-jar` for Java on this machine
    #[arg(id = "platform", value_name = "TARGET")]
    target: String,
    /// The folder to write to
    #[arg(short = 'o', value_name = "DIR")]
    folder: PathBuf,
    /// Keeps only the operators of this model; may be repeated
    #[arg(long = "for", value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Lays the files out for a build system
    #[arg(long, value_enum, default_value_t)]
    layout: Layout,
    /// For firmware that is built with -mfloat-abi=soft or softfp
    #[arg(long)]
    soft_float: bool,
    /// Adds the function qmote_self_test, to run on a real board
    #[arg(long)]
    self_test: bool,
    /// Replaces files in DIR even if qmote did not write them
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: PackOptions,
}

pub fn sdk(args: &Args) -> Result<String> {
    ensure!(
        !args.models.is_empty() || args.options == PackOptions::default(),
        "pack options apply to the models of --for, and there is none"
    );
    ensure!(
        args.folder.extension().is_none_or(|it| it != "aar" && it != "jar") || args.folder.is_dir(),
        "-o names a folder, and {} looks like a file; name the folder that it should be in",
        args.folder.display()
    );
    let (sources, mut read) = (Sources::installed()?, args.models.clone());
    let (files, summary) = match args.target.as_str() {
        "android" | "host-jar" => java_library(args, &sources, &mut read)?,
        _ => c_library(args, &sources, &mut read)?,
    };
    outputs::save_files(&args.folder, &files, &read, args.force)?;
    Ok(summary)
}

fn c_library(args: &Args, sources: &Sources, read: &mut Vec<PathBuf>) -> Result<(Files, String)> {
    let mut target = match args.target.as_str() {
        "host" => tools::host(sources)?,
        name => targets::find(name)?,
    };
    if args.soft_float {
        target = target.soft_float()?;
    }
    let mut operators = operators(args, target.pack_target(), read)?;
    let self_test = args.self_test.then(|| self_test::contents(&target, &[])).transpose()?;
    if let (Some(codes), Some(more)) = (&mut operators, &self_test) {
        codes.extend(more.operators.iter().flatten());
    }
    let contents = Contents { operators, self_test: self_test.and_then(|it| it.self_test) };
    let _spinner = terminal::spinner(format!("Building for {}", target.triple));
    let summary = format!(
        "Wrote qmote {VERSION} for {} to {}; pack its models with --target {}\n",
        target.triple,
        terminal::printable(args.folder.display()),
        target.pack_target()
    );
    Ok((package::files(sources, target, args.layout, &contents)?, summary))
}

fn java_library(
    args: &Args,
    sources: &Sources,
    read: &mut Vec<PathBuf>,
) -> Result<(Files, String)> {
    ensure!(
        args.layout == Layout::Prefix && !args.soft_float && !args.self_test,
        "--layout, --soft-float and --self-test are for C libraries, and {} is for Java",
        args.target
    );
    let contents = Contents { operators: operators(args, "any", read)?, self_test: None };
    let _spinner = terminal::spinner(format!("Building for {}", args.target));
    let (name, bytes, libraries) = match args.target.as_str() {
        "android" => {
            let android::Aar { bytes, libraries } = android::aar(sources, &contents)?;
            ("qmote.aar", bytes, libraries)
        }
        _ => (
            "qmote-host.jar",
            java::host_jar(sources, &[tools::host(sources)?], &contents)?,
            Vec::new(),
        ),
    };
    let mut summary = format!("Wrote {}\n", terminal::printable(args.folder.join(name).display()));
    for (abi, size) in libraries {
        summary += &format!("  {abi:12} {}\n", terminal::bytes(size));
    }
    Ok((vec![(name.into(), bytes)], summary))
}

/// The operators of the models of `--for`, if there are any. Adds their other files to `read`.
fn operators(args: &Args, target: &str, read: &mut Vec<PathBuf>) -> Result<Option<BTreeSet<u32>>> {
    // Kernels take every layout, so these cost nothing.
    let layouts = qmote_kernels::Layout::ALL.iter().map(|&layout| layout_code(layout).into());
    let (mut codes, target) = (BTreeSet::from_iter(layouts), target.parse()?);
    let load = |path: &Path| ModelArgs::one_of(path, &args.options, target).load();
    for path in &args.models {
        let packed = load(path)?;
        codes.extend(feature_codes(&packed.model()));
        read.extend(packed.data_files);
    }
    Ok((!args.models.is_empty()).then_some(codes))
}
