//! The Android library.

use anyhow::{Context, Result};

use crate::library::{Api, Library};
use crate::targets::{Family, HOSTED, System};
use crate::{Contents, Sources, VERSION, audit, java, tools};

/// An AAR whose native libraries have passed their audit.
pub struct Aar {
    pub bytes: Vec<u8>,
    /// Each ABI, and the size of its library.
    pub libraries: Vec<(&'static str, usize)>,
}

pub fn aar(sources: &Sources, contents: &Contents) -> Result<Aar> {
    let shell = sources.shell()?;
    let targets = HOSTED.iter().filter(|target| target.system == System::Android);
    tools::require(&shell, &Vec::from_iter(targets.clone().map(|it| it.triple)), &[tools::JAVAC])?;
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
    let mut libraries = Vec::new();
    for &target in targets {
        let abi = match target.family {
            Family::Armv7 => "armeabi-v7a",
            Family::Aarch64 => "arm64-v8a",
            _ => "x86_64",
        };
        let library = Library::compile(sources, target, Api::Java, contents)?;
        let bytes = shell.read_binary_file(library.shared_library()?)?;
        audit::audit(&bytes).with_context(|| format!("{abi} fails its audit"))?;
        libraries.push((abi, bytes.len()));
        entries.push((format!("jni/{abi}/{}", library.shared_name()), bytes));
    }
    Ok(Aar { bytes: java::zip(&entries)?, libraries })
}
