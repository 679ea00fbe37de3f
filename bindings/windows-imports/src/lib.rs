//! What a DLL that is linked without the Windows SDK imports. Only the compiler calls these, and
//! naming them here makes `rustc` write their import library.

#![no_std]
#![cfg(windows)]
#![expect(missing_docs, reason = "these are the system's functions")]

#[link(name = "vcruntime140", kind = "raw-dylib")]
unsafe extern "C" {
    pub fn memcpy();
    pub fn memmove();
    pub fn memset();
    pub fn memcmp();
    pub fn __CxxFrameHandler3();
}

#[link(name = "ucrtbase", kind = "raw-dylib")]
unsafe extern "C" {
    pub fn abort() -> !;
    pub fn strlen();
}

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "C" {
    pub fn __chkstk();
}

/// Every x86 object that uses floats refers to this.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
static _fltused: i32 = 0;
