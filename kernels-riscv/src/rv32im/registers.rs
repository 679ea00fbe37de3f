//! Assembly that takes every register.

/// `asm!` with the use of all 28 registers that a function may have.
///
/// The operands arrive in a0 to a4. Rust cannot hand over s0 and s1, so they are saved here, and
/// the four words from `0(sp)` on are free. Sixteen accumulators fit in [`accumulators`].
macro_rules! asm_with_all_registers {
    ([$($line:expr),* $(,)?], [$a0:expr, $a1:expr, $a2:expr, $a3:expr, $a4:expr] $(, $name:ident = $value:expr)*) => {
        core::arch::asm!(
            "addi sp, sp, -32; sw s0, 16(sp); sw s1, 20(sp)",
            $($line,)*
            "lw s0, 16(sp); lw s1, 20(sp); addi sp, sp, 32",
            $($name = const $value,)*
            inout("a0") $a0 => _, inout("a1") $a1 => _, inout("a2") $a2 => _,
            inout("a3") $a3 => _, inout("a4") $a4 => _,
            out("s2") _, out("s3") _, out("s4") _, out("s5") _, out("s6") _,
            out("s7") _, out("s8") _, out("s9") _, out("s10") _, out("s11") _,
            clobber_abi("C"),
        )
    };
}
pub(super) use asm_with_all_registers;

/// The lines that `$each` makes of each row of a tile and its four accumulators.
macro_rules! accumulators {
    ($each:ident) => {
        concat!(
            $each!(0, "s0", "s1", "s2", "s3"),
            $each!(1, "s4", "s5", "s6", "s7"),
            $each!(2, "s8", "s9", "s10", "s11"),
            $each!(3, "t3", "t4", "t5", "t6"),
        )
    };
}
pub(super) use accumulators;

/// Stores the accumulators of one row in the tile at a5. Rows are `{pitch}` bytes apart.
macro_rules! store_row {
    ($row:literal, $($sum:literal),*) => {
        concat!(
            concat!(".set .Lat, ", $row, " * {pitch}\n"),
            $(concat!("sw ", $sum, ", .Lat(a5)\n .set .Lat, .Lat + 4\n"),)*
        )
    };
}
pub(super) use store_row;
