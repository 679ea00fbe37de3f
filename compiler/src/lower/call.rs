//! What lowering makes of a node, before its result has a place.

use std::sync::Arc;

use bytemuck::Pod;
use qmote_format::{Opcode, Writer, instructions};

use super::{Instruction, Place};

macro_rules! calls {
    ($($name:ident)*) => {
        /// An instruction with its parameters and inputs. A variant that nothing constructs is an
        /// instruction without a lowering.
        #[deny(dead_code)]
        #[expect(clippy::large_enum_variant, reason = "one is alive at a time")]
        pub enum Call {
            $($name(instructions::$name<Encoder>),)*
        }

        impl Call {
            pub fn encode(self) -> (Opcode, Encoder) {
                let mut encoder = Encoder::default();
                let opcode = match self {
                    $(Self::$name(instruction) => instruction.encode(&mut encoder),)*
                };
                // A reader takes those that are not there to be absent.
                while encoder.inputs.pop_if(|input| *input == Place::ABSENT).is_some() {}
                (opcode, encoder)
            }
        }
    };
}

qmote_format::with_instructions!(calls);

impl Call {
    /// It as an instruction that applies no function.
    pub fn writing(self, outputs: [Place; 2], name: &Arc<str>) -> Instruction {
        let (opcode, Encoder { parameters, inputs }) = self.encode();
        Instruction { opcode, function: None, name: name.clone(), parameters, outputs, inputs }
    }
}

/// The parts of an instruction, in the order of the file.
#[derive(Default)]
pub struct Encoder {
    /// As words, so that they can be read in place.
    pub parameters: Vec<u32>,
    pub inputs: Vec<Place>,
}

impl Writer for Encoder {
    type Tensor = Place;
    type List<T> = Vec<T>;

    fn parameter<T: Pod>(&mut self, value: T) {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<u32>())) };
        let (words, _) = bytemuck::bytes_of(&value).as_chunks();
        self.parameters.extend(words.iter().copied().map(u32::from_ne_bytes));
    }

    fn list<T: Pod>(&mut self, list: Vec<T>) {
        list.into_iter().for_each(|item| self.parameter(item));
    }

    fn input(&mut self, tensor: Option<Place>) {
        self.inputs.push(tensor.unwrap_or(Place::ABSENT));
    }
}
