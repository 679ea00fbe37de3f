//! The Java classes, and the JAR for desktops.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};
use zip::write::SimpleFileOptions;

use crate::library::{Api, Library};
use crate::sources::run;
use crate::targets::{System, Target};
use crate::{Contents, Files, Sources, tools};

/// The classes, with a native library for each of `targets`.
pub fn host_jar(sources: &Sources, targets: &[Target], contents: &Contents) -> Result<Vec<u8>> {
    let shell = sources.shell()?;
    tools::require(&shell, &Vec::from_iter(targets.iter().map(|it| it.triple)), &[tools::JAVAC])?;
    let mut entries = classes(&shell, Platform::Desktop)?;
    for &target in targets {
        let [system, architecture] = platform(&target)
            .with_context(|| format!("{} is not Linux, Windows or macOS", target.triple))?;
        let library = Library::compile(sources, target, Api::Java, contents)?;
        let path = format!("org/qmote/native/{system}-{architecture}/{}", library.shared_name());
        entries.push((path, shell.read_binary_file(library.shared_library()?)?));
    }
    zip(&entries)
}

/// The system and the architecture, as `NativeLoader.java` names them.
fn platform(target: &Target) -> Option<[&'static str; 2]> {
    let system = match target.system {
        System::Linux => "linux",
        System::Windows => "windows",
        System::Apple if target.triple.ends_with("darwin") => "macos",
        _ => return None,
    };
    Some([system, target.triple.split('-').next()?])
}

/// Where classes are to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Platform {
    Android,
    /// Reflection loads every class that a signature names, so none of Android's may appear.
    Desktop,
}

/// Blanks the lines from each `// BEGIN ANDROID` to its `// END ANDROID`. The others keep their
/// numbers, for stack traces.
fn without_android(source: &str) -> String {
    let mut is_inside = false;
    let lines = source.lines().map(|line| {
        is_inside =
            (is_inside || line.trim() == "// BEGIN ANDROID") && line.trim() != "// END ANDROID";
        if is_inside { "" } else { line }
    });
    Vec::from_iter(lines).join("\n")
}

/// The compiled API. Android's own classes are only declared, by the stand-ins of the tests. A
/// desktop's classes are compiled without those, so that any use of one is an error.
pub fn classes(shell: &Shell, platform: Platform) -> Result<Files> {
    let (temporary, copies) = (shell.create_temp_dir()?, shell.create_temp_dir()?);
    let (folder, mut sources) =
        (temporary.path(), shell.read_dir("bindings/android/java/org/qmote")?);
    let mut declarations = Path::new("bindings/android/tests/stand-ins");
    if platform == Platform::Desktop {
        declarations = copies.path();
        for source in &mut sources {
            let text = without_android(&shell.read_file(&source)?);
            *source = copies.path().join(source.file_name().unwrap_or_default());
            shell.write_file(&source, text)?;
        }
    }
    // A later JDK may have more to warn of, which is no reason to fail a user's build.
    run(cmd!(shell, "javac --release 8 -nowarn -encoding UTF-8 -g -parameters")
        .args(["-implicit:none", "-sourcepath"])
        .arg(declarations)
        .arg("-d")
        .arg(folder)
        .args(sources))?;
    let entry = |path: PathBuf| {
        let name = format!("org/qmote/{}", path.file_name().unwrap_or_default().display());
        Ok((name, shell.read_binary_file(path)?))
    };
    shell.read_dir(folder.join("org/qmote"))?.into_iter().map(entry).collect()
}

/// The same entries give the same bytes.
pub fn zip(entries: &Files) -> Result<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(name, SimpleFileOptions::default())?;
        archive.write_all(bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}
