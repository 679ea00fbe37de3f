//! Hears a word in samples that arrive in blocks.

#![no_std]
#![no_main]

mod word {
    qmote::include_model!("word");
}

/// The samples of one transfer. Any number will do.
const BLOCK: usize = 256;
/// A probability of 3/4. The output has a scale of 1/256, and a zero point of -128.
const THRESHOLD: i8 = 64;

/// Stands in for a DMA channel, which fills the two halves of a buffer in turn.
struct Microphone {
    sound: &'static [i16],
    halves: [[i16; BLOCK]; 2],
    blocks: usize,
}

impl Microphone {
    /// The half that was filled last. On a board, this waits for the channel's interrupt.
    fn next_block(&mut self) -> Option<&[i16]> {
        let half = &mut self.halves[self.blocks % 2];
        half.copy_from_slice(self.sound.split_off(..BLOCK)?);
        self.blocks += 1;
        Some(half)
    }
}

fn listen(arena: &mut word::Arena) -> Result<(), qmote::Error> {
    let sound = &include!(concat!(env!("OUT_DIR"), "/sound.rs"));
    let mut microphone = Microphone { sound, halves: [[0; BLOCK]; 2], blocks: 0 };
    let mut instance = word::Instance::new(arena)?;
    let (mut heard, mut was_word, mut words) = (0, false, 0);
    while let Some(mut samples) = microphone.next_block() {
        heard += samples.len();
        while instance.listen(&mut samples)? {
            let is_word = instance.output_probability()?[0] >= THRESHOLD;
            if is_word && !was_word {
                words += 1;
                defmt::info!("The word, at {} ms", (heard - samples.len()) / 16);
            }
            was_word = is_word;
        }
    }
    defmt::info!("Words in {} ms: {}", heard / 16, words);
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut ARENA: word::Arena = word::Arena::new();
    qmote_demo::finish(listen(ARENA))
}
