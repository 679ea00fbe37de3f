//! Makes one program of a network and the two stages of its front end, once each has its plan.

use qmote_format::instructions::{Repeat, Test};

use crate::lower::{Call, Place, Port, Program};
use crate::schedule::Scheduled;

/// A program without instructions, whose plan leaves the same bytes to the state and to the runtime.
pub fn bookkeeping(program: &Program) -> Program {
    let inputs = program.inputs.iter().map(|port| Port { place: Place::ABSENT, ..port.clone() });
    Program {
        inputs: inputs.collect(),
        formulas: program.formulas.clone(),
        state_end: program.state_end,
        ..Program::default()
    }
}

/// `listen` is given the instruction after each stage, and the place of each one's result.
pub fn before(
    (mut program, mut plan): Scheduled,
    stages: [Scheduled; 2],
    listen: impl FnOnce([u32; 2], [Place; 2]) -> Call,
) -> Scheduled {
    let (mut network, mut front) = (std::mem::take(&mut program.instructions), Vec::new());
    let [first, second] = stages.map(|(mut stage, own)| {
        let places = stage.instructions.iter_mut().flat_map(|it| it.operands_mut());
        for place in places.chain([&mut stage.outputs[0].place]) {
            if let Place::Buffer { index, .. } = place {
                *index += program.buffers.len();
            }
        }
        program.buffers.extend(stage.buffers);
        program.features.extend(stage.features);
        plan.offsets.extend(own.offsets);
        plan.bytes = plan.bytes.max(own.bytes);
        front.extend(stage.instructions);
        (1 + front.len() as u32, stage.outputs.remove(0).place)
    });

    let start = second.0;
    for instruction in &mut network {
        instruction.parameters_mut::<Test>().into_iter().for_each(|test| test.end += start);
        instruction.parameters_mut::<Repeat>().into_iter().for_each(|repeat| repeat.start += start);
    }
    program.probes.iter_mut().for_each(|probe| probe.instruction += start as usize);
    let call = listen([first.0, second.0], [first.1, second.1]);
    program.push(call.writing([Place::ABSENT; 2], &"front end".into()));
    program.instructions.extend(front.into_iter().chain(network));
    (program, plan)
}
