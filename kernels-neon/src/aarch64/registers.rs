//! What the three kinds of inner loop have in common.
//!
//! ```text
//! x0  input    x1  weights    x2  chunks    x3  accs    v16..v31  accumulators
//! ```

/// Runs an inner loop. It may use every vector register.
macro_rules! inner_loop {
    (
        ($inputs:expr, $weights:expr, $chunks:expr, $acc:expr $(, $name:ident = $value:expr)?),
        $($piece:expr),* $(,)?
    ) => {
        core::arch::asm!(
            $($piece,)*
            $($name = const $value,)?
            in("x0") $inputs,
            in("x1") $weights,
            in("x2") $chunks,
            in("x3") $acc,
            clobber_abi("C"),
            options(nostack),
        )
    };
}

/// Sets registers to zero.
macro_rules! clear {
    ($($register:literal)*) => { concat!($("movi v", $register, ".16b, #0\n",)*) };
}

/// Sets all sixteen accumulators to zero.
macro_rules! clear_tile {
    () => { $crate::aarch64::registers::clear!(16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31) };
}

/// Runs `$chunk!(n)` for each of the x2 chunks, with `n` counting within a turn of the loop.
///
/// The pointers move once a turn, x0 by `$inputs` bytes a chunk. An in-order core would wait for
/// each load that moved its own.
macro_rules! each_chunk {
    ($chunk:ident, inputs $inputs:literal, unroll $unroll:literal = [$($n:literal)*]) => {
        $crate::assembly::repeat!("x2",
            by $unroll: concat!($($chunk!($n),)* each_chunk!(advance $unroll, $inputs)),
            singly: concat!($chunk!(0), each_chunk!(advance 1, $inputs)),
        )
    };
    (advance $chunks:literal, $inputs:literal) => {
        concat!("add x0, x0, #", $inputs, " * ", $chunks, "\n", "add x1, x1, #128 * ", $chunks, "\n")
    };
}

/// Loads registers, singly or in pairs, from chunk `$n` of a panel. A chunk fills v0..v7.
macro_rules! load_weights {
    ($n:expr; $($register:literal)*) => {
        concat!($("ldr q", $register, ", [x1, #128 * (", $n, ") + 16 * ", $register, "]\n",)*)
    };
    ($n:expr; $(($low:literal $high:literal))*) => {
        concat!($("ldp q", $low, ", q", $high, ", [x1, #128 * (", $n, ") + 16 * ", $low, "]\n",)*)
    };
}

pub(super) use {clear, clear_tile, each_chunk, inner_loop, load_weights};
