//! TFLite Micro's Signal operators that turn a frame into features.

use super::{Node, Operator, Outputs, one, operator};
use crate::error::{Result, ensure, error};
use crate::fold;
use crate::graph::{Graph, Smoothing};

pub const OPERATORS: &[Operator] = &[
    operator("SignalWindow", |graph, node| {
        let shift = node.custom_options().up_to("shift", 31)?;
        one(graph.integer_window(node.input(0)?, node.input(1)?, shift))
    }),
    operator("SignalFftAutoScale", |graph, node| {
        Ok(graph.auto_scale(node.input(0)?, false)?.into())
    }),
    operator("SignalEnergy", |graph, node| {
        let options = node.custom_options();
        one(graph.energy(node.input(0)?, options.size("start_index")?..options.size("end_index")?))
    })
    .limits("The bins outside its range are 0"),
    operator("SignalFilterBank", filter_bank).limits("Constant filters, with no negative weight"),
    operator("SignalFilterBankSquareRoot", |graph, node| {
        one(graph.integer_root(node.input(0)?, node.input(1)?))
    }),
    operator("SignalFilterBankSpectralSubtraction", subtract_noise),
    operator("SignalPCAN", |graph, node| {
        let shift = node.custom_options().up_to("snr_shift", 31)?;
        one(graph.pcan([node.input(0)?, node.input(1)?, node.input(2)?], shift))
    }),
    operator("SignalFilterBankLog", |graph, node| {
        let options = node.custom_options();
        let shift = options.up_to("input_correction_bits", 31)?;
        one(graph.integer_log(node.input(0)?, shift, options.size("output_scale")? as u32, None))
    }),
];

fn filter_bank(graph: &mut Graph, node: &Node) -> Outputs {
    let mut table = |input: usize| -> Result<Vec<i16>> {
        let values = fold::values(graph, node.input(input)?)?;
        values.ok_or_else(|| error!("its input {input} must be a constant of i16"))
    };
    let (ending, next, bins, starts, widths) =
        (table(1)?, table(2)?, table(3)?, table(4)?, table(5)?);
    let slope = |at: usize| {
        let [bin, start, width] =
            [&bins, &starts, &widths].map(|it| usize::try_from(*it.get(at)?).ok());
        let own = start?..start? + width?;
        let weights = ending.get(own.clone())?.iter().zip(next.get(own)?);
        Some((bin?, Vec::from_iter(weights.map(|(&ending, &next)| [ending, next]))))
    };
    graph.allowance.spend(widths.iter().map(|it| 4 * u64::from(it.unsigned_abs())).sum())?;
    let channels = node.custom_options().size("num_channels")?;
    let slopes = (0..=channels).map(slope).collect::<Option<Vec<_>>>();
    let slopes = slopes.ok_or_else(|| error!("its tables do not hold {channels} channels"))?;
    one(graph.filter_bank(node.input(0)?, &slopes))
}

fn subtract_noise(graph: &mut Graph, node: &Node) -> Outputs {
    let (x, options) = (node.input(0)?, node.custom_options());
    let (length, channels) = (graph.fixed_length(x)?, options.size("num_channels")?);
    ensure!(length == channels, "it has {channels} channels, but its input has {length}");
    graph.refuse_in_loop()?;
    let share = |key: &str| options.up_to(key, u32::MAX);
    let smoothing = Smoothing {
        shares: [
            [share("smoothing")?, share("one_minus_smoothing")?],
            [share("alternate_smoothing")?, share("alternate_one_minus_smoothing")?],
        ],
        least: share("min_signal_remaining")?,
        share_bits: options.up_to("spectral_subtraction_bits", 31)?,
        noise_bits: options.up_to("smoothing_bits", 31)?,
        clamps: options.flag("clamping")?,
    };
    Ok(graph.subtract_noise(x, smoothing)?.into())
}
