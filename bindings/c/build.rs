//! Declares `--cfg standalone`, which `qmote sdk` passes when it links this crate with no `std`.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(standalone)");
}
