//! Counts the instructions that a single-threaded guest executes under QEMU.
//!
//! Pass `-plugin` and [`plugin`] to QEMU, and its standard error to [`instructions`]. The cost of
//! one inference is the difference between two runs that differ by one inference.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::cmd;

use crate::sources::{Sources, digest, run};

/// Builds the plugin for the emulator `qemu`, such as `qemu-arm`, and returns its path.
pub fn plugin(sources: &Sources, qemu: &str) -> Result<PathBuf> {
    const SOURCE: &str = include_str!("count.c");
    let shell = sources.shell()?;
    let banner = cmd!(shell, "{qemu} --version").read()?;
    let major = major_version(&banner).with_context(|| format!("no version in {banner:?}"))?;
    // QEMU 9 stopped loading plugins that declare the first version of the interface.
    let version = if major < 9 { "1" } else { "2" };

    let folder = shell.create_dir(sources.target_dir.join("qemu-plugin"))?;
    let plugin = folder.join(format!("count-{}.so", digest((SOURCE, version))));
    if !plugin.exists() {
        // Another process may load the plugin at any time, so it appears in one step.
        let fresh = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        run(cmd!(shell, "cc -O2 -shared -fPIC -DPLUGIN_VERSION={version} -xc - -o {fresh}")
            .args(cfg!(target_vendor = "apple").then_some("-Wl,-undefined,dynamic_lookup"))
            .stdin(SOURCE))?;
        fresh.persist(&plugin)?;
    }
    Ok(plugin)
}

/// The option that makes QEMU load `plugin`. There, a comma would start an argument.
pub fn option(plugin: &Path) -> String {
    format!("file={}", plugin.display().to_string().replace(',', ",,"))
}

/// The count in what QEMU wrote to standard error.
pub fn instructions(stderr: &str) -> Result<u64> {
    let count = stderr.lines().rev().find_map(|line| line.strip_prefix("instructions: "));
    Ok(count.with_context(|| format!("QEMU printed no count:\n{stderr}"))?.parse()?)
}

/// A basic block's offset in the program, its instructions and its runs, for each that QEMU
/// translated. The plugin lists them if `,blocks=on` follows its path.
pub fn blocks(stderr: &str) -> impl Iterator<Item = [u64; 3]> {
    stderr.lines().filter_map(|line| {
        let figures = line.strip_prefix("block: ")?.split(' ').filter_map(|it| it.parse().ok());
        Vec::from_iter(figures).try_into().ok()
    })
}

fn major_version(banner: &str) -> Option<u32> {
    banner.split_once("version ")?.1.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_found_among_other_output() {
        assert_eq!(instructions("a warning\ninstructions: 1234\n").unwrap(), 1234);
        assert!(instructions("qemu: uncaught target signal 4\n").is_err());
    }

    #[test]
    fn both_kinds_of_emulator_state_their_version() {
        assert_eq!(major_version("qemu-arm version 7.2.22 (Debian 1:7.2)"), Some(7));
        assert_eq!(major_version("QEMU emulator version 10.0.2"), Some(10));
    }
}
