//! Takes in the cases that the `qmote` command has chosen for this build, if it has.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=QMOTE_SELF_TEST");
    println!("cargo::rustc-env=QMOTE_TARGET={}", env::var("TARGET").unwrap_or_default());
    let cases = env::var_os("QMOTE_SELF_TEST").map(fs::read).transpose()?.unwrap_or_default();
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("cases"), cases)
}
