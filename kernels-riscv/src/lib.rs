//! RISC-V kernels for qmote. On any other architecture this crate has no kernel set.
//!
//! The set `rv32im` is for 32-bit cores with a multiplier and no vectors, such as the ESP32-C3 and
//! C6. Its best layout is `Nr4Kr4`. Hot loops are assembly, since firmware is often built for size,
//! and a compiler then spills them.
//!
//! This crate serves qmote's own crates and has no stable API. Applications use `qmote`.

#![no_std]

cfg_select! {
    // RV32E has half the registers.
    all(target_arch = "riscv32", target_feature = "m", not(target_abi = "ilp32e")) => {
        mod rv32im;

        /// The one set that a build needs: `rv32im` where it can run, and else the portable one.
        pub type Fallback = rv32im::Rv32im;
    }
    _ => {
        /// The one set that a build needs: `rv32im` where it can run, and else the portable one.
        pub type Fallback = qmote_kernels::Portable;
    }
}
