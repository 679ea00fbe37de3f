//! Instructions on each element, or on each pair of elements.

mod broadcast;
mod cast;
mod channel_table;
mod pairs;
mod quantized;
mod select;
mod unary;

pub(super) use self::quantized::in_full;
pub(super) use broadcast::each_run;
pub(super) use pairs::{of_integers, operation};
