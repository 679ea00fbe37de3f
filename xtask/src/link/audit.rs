//! Sees that an artifact neither defines nor references another architecture's kernels.

use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol};

use crate::targets::Family;

/// Paths that are compiled everywhere: the list of a crate's sets, which is empty on other
/// architectures, and the description of a Cortex-M build.
const NEUTRAL: [&str; 3] = ["Sets", "_", "profile"];

/// Fails if `artifact` names a kernel that `family` cannot run. With `has_kernels` it also fails
/// if it names none of its own, which would mean that the audit is blind.
pub fn audit(artifact: &[u8], family: Family, has_kernels: bool) -> Result<()> {
    let symbols = symbols(artifact)?;
    ensure!(symbols.iter().any(|symbol| symbol.contains("qmote")), "there are no symbols to audit");
    let kernels =
        symbols.iter().flat_map(|symbol| owners(symbol).map(move |owners| (symbol, owners)));
    let (own, foreign): (Vec<_>, Vec<_>) =
        kernels.partition(|(_, owners)| owners.contains(&family));
    let foreign: Vec<&str> = foreign.iter().map(|(symbol, _)| symbol.as_str()).collect();
    ensure!(foreign.is_empty(), "kernels of another architecture:\n{}", foreign.join("\n"));
    ensure!(!has_kernels || !own.is_empty(), "none of its own kernels was linked");
    Ok(())
}

/// Every name that is defined or referenced, demangled.
fn symbols(artifact: &[u8]) -> Result<Vec<String>> {
    let file = object::File::parse(artifact)?;
    let listed = file.symbols().chain(file.dynamic_symbols()).map(|symbol| symbol.name_bytes());
    let names = listed.collect::<Result<Vec<_>, _>>()?;
    let demangle = |name| format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(name)));
    Ok(names.into_iter().map(demangle).collect())
}

/// For each kernel that a symbol mentions, the families that can run it.
fn owners(symbol: &str) -> impl Iterator<Item = &'static [Family]> {
    symbol.split("qmote_kernels_").skip(1).filter_map(|path| {
        let (name, rest) = path.split_once("::")?;
        let module = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        Some(match (name, module) {
            _ if NEUTRAL.contains(&module) => return None,
            ("x86", _) => &[Family::X86][..],
            ("cortex_m", _) => &[Family::CortexM],
            ("riscv", _) => &[Family::RiscV],
            ("neon", "armv7") => &[Family::Armv7],
            ("neon", "aarch64") => &[Family::Aarch64],
            ("neon", _) => &[Family::Armv7, Family::Aarch64],
            // A new kernel crate belongs to nobody until it is listed here.
            _ => &[],
        })
    })
}

#[cfg(test)]
mod tests {
    use xshell::{Shell, cmd};

    use super::*;

    /// The object that `rustc` makes of `source`, as the crate of the NEON kernels.
    fn compiled(source: &str) -> Vec<u8> {
        let shell = Shell::new().unwrap();
        let folder = shell.create_temp_dir().unwrap();
        let object = folder.path().join("planted.o");
        cmd!(
            shell,
            "rustc - --crate-name=qmote_kernels_neon --crate-type=lib --emit=obj -o {object}"
        )
        .stdin(source)
        .run()
        .unwrap();
        shell.read_binary_file(object).unwrap()
    }

    #[test]
    fn a_planted_definition_fails_on_every_other_architecture() {
        let object = compiled("pub mod aarch64 { pub fn planted() {} }");
        audit(&object, Family::Aarch64, true).unwrap();
        for family in [Family::Armv7, Family::X86, Family::CortexM] {
            let error = audit(&object, family, false).unwrap_err().to_string();
            assert!(error.contains("qmote_kernels_neon::aarch64::planted"), "{error}");
        }
    }

    #[test]
    fn a_planted_reference_fails() {
        let object = compiled(
            r#"extern "C" { #[link_name = "_ZN18qmote_kernels_neon7aarch647plantedE"] fn planted(); }
            pub mod armv7 { pub fn product() { unsafe { crate::planted() } } }"#,
        );
        let error = audit(&object, Family::Armv7, true).unwrap_err().to_string();
        assert!(error.contains("qmote_kernels_neon::aarch64::planted"), "{error}");
    }

    #[test]
    fn an_empty_list_of_sets_is_no_kernel() {
        let object = compiled("pub enum Sets {} impl Sets { pub fn detect() {} }");
        audit(&object, Family::X86, false).unwrap();
        assert!(audit(&object, Family::X86, true).is_err());
    }
}
