//! The C library with its header, laid out for a build system.

use anyhow::{Result, bail, ensure};

use crate::library::{Api, Library};
use crate::targets::{Family, System, Target};
use crate::{Contents, Files, Sources, VERSION};

/// Where the files go, and which come with them.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Layout {
    /// include/ and lib/, with files for CMake and pkg-config
    #[default]
    Prefix,
    /// The same, as a Zephyr module
    Zephyr,
    /// The same, as an ESP-IDF component
    EspIdf,
    /// An Arduino library
    Arduino,
}

/// The ESP32 chips that run a library, by ESP-IDF's and Arduino's name for them.
fn esp_chips(target: &Target) -> &'static [&'static str] {
    match target.triple.split('-').next() {
        Some("riscv32imc") => &["esp32c2", "esp32c3", "esp32c5", "esp32c6", "esp32c61", "esp32h2"],
        Some("riscv32imac") => &["esp32c5", "esp32c6", "esp32c61", "esp32h2"],
        Some("riscv32imafc") => &["esp32p4"],
        _ => &[],
    }
}

/// Where Arduino looks for a library that its board can run: under its `build.mcu`, first by its FPU
/// and float ABI. A soft-float library serves any board that finds none there.
fn arduino_folders(target: &Target) -> &'static [&'static str] {
    let has_helium = target.pack_target() == "cortex-m55";
    match (target.triple.split('-').next(), target.is_hard_float()) {
        (Some("thumbv6m"), _) => &["cortex-m0", "cortex-m0plus"],
        (Some("thumbv7m"), _) => &["cortex-m3"],
        (Some("thumbv7em"), false) => &["cortex-m4", "cortex-m7"],
        (Some("thumbv7em"), true) => &[
            "cortex-m4/fpv4-sp-d16-hard",
            "cortex-m7/fpv4-sp-d16-hard",
            "cortex-m7/fpv5-sp-d16-hard",
            "cortex-m7/fpv5-d16-hard",
        ],
        (Some("thumbv8m.base"), _) => &["cortex-m23"],
        (Some("thumbv8m.main"), false) => &["cortex-m33", "cortex-m55"],
        (Some("thumbv8m.main"), true) if has_helium => &["cortex-m55/fpv5-d16-hard"],
        (Some("thumbv8m.main"), true) => {
            &["cortex-m33/fpv4-sp-d16-hard", "cortex-m33/fpv5-sp-d16-hard"]
        }
        _ => esp_chips(target),
    }
}

/// The Kconfig expression that holds where Zephyr can run a library.
fn zephyr_cpu(target: &Target) -> &'static str {
    match (target.family, target.triple.split('-').next(), target.pack_target()) {
        (Family::RiscV, ..) => "RISCV && !64BIT",
        (_, _, "cortex-m55") => "ARMV8_1_M_MVEF",
        (_, Some("thumbv7em"), _) => "CPU_CORTEX_M4 || CPU_CORTEX_M7 || ARMV8_M_DSP",
        (_, _, "cortex-m4") => "ARMV8_M_DSP",
        (_, Some("thumbv8m.main"), _) => "ARMV8_M_MAINLINE",
        (_, Some("thumbv8m.base"), _) => "ARMV8_M_BASELINE || ARMV8_M_MAINLINE",
        (_, Some("thumbv7m"), _) => "ARMV7_M_ARMV8_M_MAINLINE",
        _ => "CPU_CORTEX_M",
    }
}

impl Layout {
    fn check(self, target: &Target) -> Result<()> {
        let triple = target.triple;
        match self {
            Self::Prefix => {}
            Self::EspIdf if esp_chips(target).is_empty() => {
                bail!(
                    "ESP-IDF has no chip that runs {triple}; for the ESP32-C3 or C6, name rv32imc"
                )
            }
            _ => ensure!(
                matches!(target.family, Family::CortexM | Family::RiscV),
                "this layout is for microcontrollers, and {triple} is none; name a core"
            ),
        }
        Ok(())
    }

    /// Each template of `bindings/c`, and where it goes.
    fn templates(self) -> Vec<[&'static str; 2]> {
        let prefix = [
            ["include/qmote.h", "include/qmote.h"],
            ["package/qmoteConfig.cmake", "lib/cmake/qmote/qmoteConfig.cmake"],
            ["package/qmoteConfigVersion.cmake", "lib/cmake/qmote/qmoteConfigVersion.cmake"],
            ["package/qmoteAddModel.cmake", "lib/cmake/qmote/qmoteAddModel.cmake"],
            ["package/qmote.pc", "lib/pkgconfig/qmote.pc"],
        ];
        let own: &[_] = match self {
            Self::Prefix => &[],
            Self::Zephyr => &[
                ["package/zephyr/module.yml", "zephyr/module.yml"],
                ["package/zephyr/Kconfig", "zephyr/Kconfig"],
                ["package/zephyr/CMakeLists.txt", "zephyr/CMakeLists.txt"],
            ],
            Self::EspIdf => &[
                ["package/esp-idf/CMakeLists.txt", "CMakeLists.txt"],
                ["package/esp-idf/idf_component.yml", "idf_component.yml"],
                ["package/esp-idf/project_include.cmake", "project_include.cmake"],
            ],
            Self::Arduino => {
                return vec![
                    ["include/qmote.h", "src/qmote.h"],
                    ["package/arduino/library.properties", "library.properties"],
                    ["package/arduino/Digits.ino", "examples/Digits/Digits.ino"],
                ];
            }
        };
        [&prefix, own].concat()
    }
}

/// The libraries of `target`, and what a build needs beside them.
pub fn files(
    sources: &Sources,
    target: Target,
    layout: Layout,
    contents: &Contents,
) -> Result<Files> {
    layout.check(&target)?;
    let (shell, library) = (sources.shell()?, Library::compile(sources, target, Api::C, contents)?);
    let (archive, windows) = (library.static_library()?, target.system == System::Windows);
    let static_path = if windows { "lib/qmote_static.lib" } else { "lib/libqmote.a" };
    let mut files: Files = match layout {
        Layout::Arduino => arduino_folders(&target)
            .iter()
            .map(|folder| (format!("src/{folder}/libqmote.a"), archive.clone()))
            .collect(),
        _ => vec![(static_path.into(), archive)],
    };
    let mut shared_path = String::new();
    if target.system != System::Bare {
        let shared = library.shared_library()?;
        shared_path = format!("{}/{}", if windows { "bin" } else { "lib" }, library.shared_name());
        files.push((shared_path.clone(), shell.read_binary_file(&shared)?));
        if windows {
            let imports = shell.read_binary_file(shared.with_extension("lib"))?;
            files.push(("lib/qmote.lib".into(), imports));
        }
    }

    let values = [
        ("VERSION", VERSION),
        ("STATIC", static_path),
        ("SHARED", &shared_path),
        ("FLAGS", if shared_path.is_empty() { "" } else { " -DQMOTE_SHARED" }),
        ("THREADS", if target.system == System::Linux { "-pthread" } else { "" }),
        ("TRIPLE", target.triple),
        ("PACK_TARGET", target.pack_target()),
        ("HARD_FLOAT", if target.is_hard_float() { "TRUE" } else { "FALSE" }),
        ("ZEPHYR_CPU", zephyr_cpu(&target)),
        ("ESP_CHIPS", &esp_chips(&target).join(", ")),
    ];
    let mut templates = layout.templates();
    if contents.self_test.is_some() {
        templates.extend(match layout {
            Layout::Arduino => vec![
                ["include/qmote_self_test.h", "src/qmote_self_test.h"],
                ["package/arduino/SelfTest.ino", "examples/SelfTest/SelfTest.ino"],
            ],
            _ => vec![["include/qmote_self_test.h"; 2]],
        });
    }
    for [source, path] in templates {
        let text = shell.read_file(format!("bindings/c/{source}"))?;
        let fill =
            |text: String, (key, value): &(_, &str)| text.replace(&format!("@{key}@"), value);
        files.push((path.into(), values.iter().fold(text, fill).into()));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::arduino_folders;
    use crate::targets::find;

    #[test]
    fn arduino_libraries_of_other_abis_or_kernels_share_no_folder() {
        let [m4, m33, m55] = ["m4", "m33", "m55"].map(|name| find(name).unwrap());
        let targets = [m4, m4.soft_float().unwrap(), m33, m33.soft_float().unwrap(), m55];
        let all = targets.map(|target| arduino_folders(&target)).concat();
        assert_eq!(std::collections::BTreeSet::from_iter(&all).len(), all.len());
    }
}
