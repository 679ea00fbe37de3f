//! `cargo xtask android`.

use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};

use super::library::{Api, Library};
use super::{VERSION, audit, java};
use crate::targets::{Family, System, TARGETS};
use crate::workspace;

/// The most bytes that an Arm library may have.
const LIMIT: usize = 450_000;

/// The arguments of the task.
#[derive(clap::Args)]
pub struct Args {
    /// The file to write; if a library fails its audit, an existing one is left as it was.
    #[arg(short = 'o', value_name = "AAR")]
    out: PathBuf,
}

/// Runs the task.
pub fn run(args: Args) -> Result<()> {
    let shell = workspace::shell()?;
    let mut entries = vec![
        ("classes.jar".into(), java::zip(&java::classes(&shell, java::Platform::Android)?)?),
        // The format requires this list of resources, and there are none.
        ("R.txt".into(), Vec::new()),
    ];
    for name in ["AndroidManifest.xml", "proguard.txt"] {
        let text = shell.read_file(format!("bindings/android/package/{name}"))?;
        let text = text.replace("@VERSION@", VERSION).replace("@API_LEVEL@", audit::API_LEVEL);
        entries.push((name.into(), text.into()));
    }
    for &target in TARGETS.iter().filter(|target| target.system == System::Android) {
        let abi = match target.family {
            Family::Armv7 => "armeabi-v7a",
            Family::Aarch64 => "arm64-v8a",
            _ => "x86_64",
        };
        let library = Library::compile(&shell, target, Api::Java)?;
        let bytes = shell.read_binary_file(library.shared_library()?)?;
        let imports = audit::audit(&bytes).with_context(|| format!("{abi} fails its audit"))?;
        println!("{abi:12} {} bytes, imports {}", bytes.len(), imports.join(" "));
        ensure!(target.family == Family::X86 || bytes.len() <= LIMIT, "the limit is {LIMIT} bytes");
        entries.push((format!("jni/{abi}/{}", library.shared_name()), bytes));
    }
    shell.write_file(path::absolute(&args.out)?, java::zip(&entries)?)?;
    println!("Wrote {}", args.out.display());
    Ok(())
}
