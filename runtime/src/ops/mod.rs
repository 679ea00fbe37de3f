//! The body of each instruction, and the table through which a model reaches them.
//!
//! A body trusts nothing in the file. It asks its context for operands of the actual size, and gets
//! an error if they do not fit their place. Its work is bounded by the size of those.

mod arg_max;
mod attention;
mod cache;
pub(crate) mod control;
mod conv;
mod copy;
mod elementwise;
mod fft;
mod front_end;
mod gemm;
mod int16;
mod integer;
mod layout;
mod norm;
mod pool;
mod quantize;
mod reduce;
mod resize;
mod rnn;
mod select;
mod slices;
mod sum;
mod walk;
mod windows;

use qmote_format::{Damaged, Definition, Op, function_code, instructions, layout_code};
use qmote_kernels::Layout;
use qmote_kernels::functions::{self, Function, FunctionId, Parameters};

use crate::context::{Context, Output};
use crate::kernel_set::Sets;

/// A board has little stack and flash, so it does without large buffers and special cases.
const IS_BOARD: bool = cfg!(target_os = "none");

/// Why an instruction stopped.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Damaged,
    NotFinite,
    /// The second output holds an [`IndexError`](instructions::IndexError).
    OutOfRange,
    /// It is a [`Body::Control`], which needs more of the instance.
    Steers,
}

impl From<Damaged> for Fault {
    fn from(_: Damaged) -> Self {
        Self::Damaged
    }
}

pub(crate) type Outcome = Result<(), Fault>;

/// The body of an instruction that computes a tensor.
trait Run: Definition + Sized {
    /// `second` is its second output, or its workspace.
    fn run(
        op: Op<Self>,
        context: &Context,
        output: Output<Self::Output>,
        second: Output,
    ) -> Outcome;
}

type InstructionBody = fn(&Context, Output, Output) -> Outcome;
pub(crate) type FunctionBody = fn(Sets, Parameters, &mut [f32]);

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Instruction(InstructionBody),
    /// Takes the state as its output.
    StateWriter(InstructionBody),
    Control(control::Steer),
    Function(FunctionBody),
    /// The kernels know this weight layout.
    Layout,
}

/// The code behind one feature of the file format.
#[derive(Clone, Copy)]
pub struct Routine {
    code: u16,
    body: Body,
}

/// The table below needs this for every definition. All but those of `control` have it from [`Run`].
trait HasBody: Definition {
    const BODY: Body;
}

impl<I: Run> HasBody for I {
    const BODY: Body = {
        fn body<I: Run>(context: &Context, output: Output, second: Output) -> Outcome {
            I::run(Op::decode(context.parameters)?, context, output.cast(), second)
        }
        match I::WRITES_STATE {
            true => Body::StateWriter(body::<I>),
            false => Body::Instruction(body::<I>),
        }
    };
}

impl Routine {
    const fn of<I: HasBody>() -> Self {
        Self { code: I::CODE, body: I::BODY }
    }

    /// The feature code that it serves.
    pub const fn code(&self) -> u16 {
        self.code
    }
}

pub(crate) fn find(routines: &[Routine], code: u32) -> Option<Body> {
    // With the whole table, as on phones and hosts, there is no need to search.
    #[cfg(not(target_os = "none"))]
    if let Some(routine) = PLACES.get(code as usize).and_then(|&at| routines.get(usize::from(at)))
        && u32::from(routine.code) == code
    {
        return Some(routine.body);
    }
    let index = routines.binary_search_by_key(&code, |routine| routine.code.into()).ok()?;
    Some(routines.get(index)?.body)
}

macro_rules! instruction_routines {
    ($($name:ident)*) => { &[$(Routine::of::<instructions::$name>()),*] };
}

macro_rules! function_routines {
    ($($name:ident)*) => {
        &[$(Routine {
            code: function_code(FunctionId::$name),
            body: Body::Function(functions::$name::apply),
        }),*]
    };
}

const INSTRUCTIONS: &[Routine] = qmote_format::with_instructions!(instruction_routines);
const FUNCTIONS: &[Routine] = qmote_kernels::with_functions!(function_routines);
const COUNT: usize = INSTRUCTIONS.len() + FUNCTIONS.len() + Layout::ALL.len();

/// Every routine, in the order of their codes.
pub const ALL: &[Routine] = &{
    let mut all = [INSTRUCTIONS[0]; COUNT];
    let mut index = 1;
    while index < COUNT {
        let routine = match index.checked_sub(INSTRUCTIONS.len()) {
            None => INSTRUCTIONS[index],
            Some(function) if function < FUNCTIONS.len() => FUNCTIONS[function],
            Some(rest) => Routine {
                code: layout_code(Layout::ALL[rest - FUNCTIONS.len()]),
                body: Body::Layout,
            },
        };
        let mut place = index;
        while place > 0 && all[place - 1].code > routine.code {
            all[place] = all[place - 1];
            place -= 1;
        }
        all[place] = routine;
        index += 1;
    }
    all
};

/// Where each instruction's code lies in [`ALL`].
#[cfg(not(target_os = "none"))]
static PLACES: [u8; 160] = {
    let (mut places, mut index) = ([0; _], 0);
    while index < INSTRUCTIONS.len() {
        places[ALL[index].code as usize] = index as u8;
        index += 1;
    }
    places
};

/// The routine with this feature code, for a table that is built at compile time.
pub const fn routine(code: u16) -> Option<Routine> {
    routine_among(ALL, code)
}

/// The same, if it is one of `routines`.
pub const fn routine_among(mut routines: &[Routine], code: u16) -> Option<Routine> {
    while let [first, rest @ ..] = routines {
        if first.code == code {
            return Some(*first);
        }
        routines = rest;
    }
    None
}

/// The routines of a list of feature codes, each of five digits and a comma.
pub const fn listed<const N: usize>(list: &str) -> [Routine; N] {
    let (mut routines, mut index, mut code) = ([ALL[0]; N], 0, 0);
    while index < list.len() {
        match list.as_bytes()[index] {
            b',' => (routines[index / 6], code) = (routine(code).unwrap(), 0),
            digit => code = code * 10 + (digit - b'0') as u16,
        }
        index += 1;
    }
    routines
}

/// The routines that the `qmote` command has chosen for this build, or else all.
#[doc(hidden)]
#[macro_export]
macro_rules! chosen_routines {
    () => {{
        const LIST: Option<&str> = option_env!("QMOTE_ROUTINES");
        const CODES: &str = if let Some(codes) = LIST { codes } else { "" };
        const LISTED: &[$crate::ops::Routine] = &$crate::ops::listed::<{ CODES.len() / 6 }>(CODES);
        if LIST.is_some() { LISTED } else { $crate::ops::ALL }
    }};
}
