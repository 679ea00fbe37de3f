//! The CRC-32 of zlib, at the speed of memory on any CPU with vectors, and in few bytes on a board.
//!
//! The CRC's polynomial divides x³⁰⁰ + x¹⁵⁵ + x¹¹⁷ + x⁸⁹ + 1. Squaring such a polynomial only
//! doubles its exponents, so it also divides the one in which x stands for a whole word. Dividing
//! the message by that one first leaves its CRC as it is, and takes four XORs a word, which
//! compilers vectorize. Only the remainder of 300 words goes through a table. The method is known
//! as Chorba.

/// Without its highest term, and with the lowest in the highest bit.
const POLYNOMIAL: u32 = 0xedb8_8320;

/// Boards need the flash and the stack more than the speed.
const IS_SMALL: bool = cfg!(target_os = "none");

const WORD: usize = size_of::<usize>();
const DEGREE: usize = 300;
/// The other exponents of the sparse multiple, besides 0.
const TERMS: [usize; 3] = [89, 117, 155];

type Block = [[u8; WORD]; DEGREE];

/// The CRC of `bytes`.
pub fn crc32(bytes: &[u8]) -> u32 {
    !if IS_SMALL { by_table::<16>(!0, bytes) } else { by_blocks(bytes) }
}

/// Goes on from `state`, with as many bits at a time as index a table of this size.
fn by_table<const ENTRIES: usize>(state: u32, bytes: &[u8]) -> u32 {
    let (table, bits) = (const { &table::<ENTRIES>() }, ENTRIES.ilog2());
    bytes.iter().fold(state, |state, &byte| {
        let step = |state: u32, _| state >> bits ^ table[state as usize % ENTRIES];
        (0..8 / bits).fold(state ^ u32::from(byte), step)
    })
}

const fn table<const ENTRIES: usize>() -> [u32; ENTRIES] {
    let (mut table, mut index) = ([0; ENTRIES], 0);
    while index < ENTRIES {
        let (mut state, mut bit) = (index as u32, 0);
        while bit < ENTRIES.ilog2() {
            state = state >> 1 ^ if state & 1 == 1 { POLYNOMIAL } else { 0 };
            bit += 1;
        }
        table[index] = state;
        index += 1;
    }
    table
}

fn by_blocks(bytes: &[u8]) -> u32 {
    let (blocks, _) = bytes.as_chunks::<WORD>().0.as_chunks::<DEGREE>();
    let Some((last, others)) = blocks.split_last() else { return by_table::<256>(!0, bytes) };
    // The latest words of the quotient, as a ring. The CRC's first state counts as a part of word
    // 0.
    let mut ring = [0; DEGREE];
    ring[0] = u32::MAX as usize;
    for block in others {
        // Within each stretch, no term wraps around the ring.
        divide::<0, { DEGREE - TERMS[2] }>(&mut ring, block);
        divide::<{ DEGREE - TERMS[2] }, { DEGREE - TERMS[1] }>(&mut ring, block);
        divide::<{ DEGREE - TERMS[1] }, { DEGREE - TERMS[0] }>(&mut ring, block);
        divide::<{ DEGREE - TERMS[0] }, DEGREE>(&mut ring, block);
    }
    // The quotient ends here, so the terms that would wrap are 0.
    for (index, &word) in last.iter().enumerate() {
        let terms = TERMS.iter().filter_map(|term| ring.get(index + term));
        ring[index] ^= terms.fold(usize::from_le_bytes(word), |sum, term| sum ^ term);
    }
    let state = by_table::<256>(0, bytemuck::cast_slice(&ring));
    by_table::<256>(state, bytes.get(size_of_val(blocks)..).unwrap_or_default())
}

/// Replaces these words of the quotient by those that come a block later.
#[inline(always)]
fn divide<const START: usize, const END: usize>(ring: &mut [usize; DEGREE], block: &Block) {
    let [a, b, c] = TERMS.map(|term| (START + term) % DEGREE);
    for step in 0..END - START {
        let word = usize::from_le_bytes(block[START + step]);
        ring[START + step] ^= word ^ ring[a + step] ^ ring[b + step] ^ ring[c + step];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The definition: a bit at a time, with the highest term in the highest bit.
    fn reference(bytes: &[u8]) -> u32 {
        let bits = bytes.iter().flat_map(|byte| (0..8).map(move |bit| u32::from(byte >> bit & 1)));
        let shift = |state: u32, bit| (state << 1) ^ ((state >> 31 ^ bit) * 0x04c1_1db7);
        !bits.fold(!0, shift).reverse_bits()
    }

    #[test]
    fn the_check_value_is_that_of_zlib() {
        assert_eq!([crc32(b"123456789"), reference(b"123456789")], [0xcbf4_3926; 2]);
    }

    #[test]
    fn both_methods_follow_the_definition_at_any_length_and_alignment() {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(0), [0; 6 * size_of::<Block>()]);
        random.fill(&mut bytes);
        let edges = (0..=5).map(|blocks| blocks * size_of::<Block>());
        let near_edges = edges.flat_map(|edge| edge.saturating_sub(9)..edge + 9);
        for length in near_edges.chain((0..5 * size_of::<Block>()).step_by(211)) {
            let bytes = &bytes[random.usize(..16)..][..length];
            let both = [!by_blocks(bytes), !by_table::<16>(!0, bytes)];
            assert_eq!(both, [reference(bytes); 2], "{length} bytes");
        }
    }
}
