//! Weights of 4 bits, and weights with a scale for each block.
//!
//! A matrix that multiplies floats, or that is looked up, stays in its blocks. Any other tensor of 4
//! bits becomes one of 8.

use std::rc::Rc;

use qmote_format::DType::{F16, F32};

use super::schema::{Subgraph, Tensor};
use crate::error::{Result, Within, ensure, error};
use crate::graph::{BlockWeights, unpacked};

const INT4: i8 = 17;

/// The `BlockwiseQuantization` of a tensor. The first two are tensors, or negative.
#[derive(Clone, Copy)]
pub struct Blockwise {
    pub scales: i32,
    pub zero_points: i32,
    pub size: i32,
}

pub fn read_weights(Subgraph { tensors, operators, .. }: &mut Subgraph) -> Result<()> {
    let mut twins = Vec::new();
    for tensor in tensors.iter_mut() {
        let is_narrow = tensor.kind == INT4 && !tensor.data.is_empty() && tensor.sparsity.is_none();
        if is_narrow {
            let count =
                tensor.shape.iter().fold(1, |count: usize, &size| count.saturating_mul(size));
            let values = unpacked(&tensor.data, 4, [1, count])
                .within(format_args!("tensor '{}'", tensor.name))?;
            let signed = values.into_iter().map(|it| ((it << 4) as i8 >> 4) as u8);
            (tensor.kind, tensor.data) = (Tensor::INT8, signed.collect());
        }
        let is_matrix =
            tensor.kind == Tensor::INT8 && tensor.shape.len() == 2 && !tensor.data.is_empty();
        twins.push((is_matrix && (is_narrow || tensor.blockwise.is_some())).then_some(None));
    }
    for operator in operators {
        let is_hybrid = matches!(&*operator.name, "FULLY_CONNECTED" | "EMBEDDING_LOOKUP")
            && operator.outputs.first().is_some_and(|&at| tensors[at].element() == Some(F32));
        let (true, Some(Some(weights))) = (is_hybrid, operator.inputs.get_mut(1)) else { continue };
        let (Some(twin), own) = (&mut twins[*weights], &tensors[*weights]) else { continue };
        if twin.is_none() {
            let blocks = blocks(own, tensors).within(format_args!("tensor '{}'", own.name))?;
            let (name, shape) = (format!("{} (in blocks)", own.name), own.shape.clone());
            *twin = Some(tensors.len());
            tensors.push(Tensor {
                name,
                shape,
                blocks: Some(Rc::new(blocks)),
                ..Tensor::default()
            });
        }
        *weights = twin.unwrap_or(*weights);
    }
    Ok(())
}

fn blocks(tensor: &Tensor, all: &[Tensor]) -> Result<BlockWeights> {
    let (columns, depth) = (tensor.shape[0], tensor.shape[1]);
    ensure!(
        Some(tensor.data.len()) == columns.checked_mul(depth),
        "it has too few or too many values"
    );
    let (block, scales) = match tensor.blockwise {
        Some(Blockwise { scales, zero_points, size }) => {
            ensure!(zero_points < 0, Unsupported, "zero points for blocks are not supported");
            ensure!(
                size > 0,
                Unsupported,
                "blocks along more than the last axis are not supported"
            );
            let scales = usize::try_from(scales).ok().and_then(|at| all.get(at));
            let scales = scales.ok_or_else(|| error!("it has no scales"))?;
            let floats = match scales.element() {
                Some(F16) => scales
                    .data
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&it| qmote::f16::from_le_bytes(it).to_f32())
                    .collect(),
                Some(F32) => {
                    scales.data.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect()
                }
                _ => Vec::new(),
            };
            (size as usize, floats)
        }
        None => {
            let is_symmetric = tensor.zero_points.iter().all(|&zero| zero == 0);
            let fits = tensor.scales.len() == 1
                || tensor.scales.len() == columns && tensor.quantized_axis == 0;
            ensure!(
                is_symmetric && fits,
                "it needs no zero points, and one scale or one for each row"
            );
            (depth, tensor.scales.iter().copied().cycle().take(columns).collect::<Vec<_>>())
        }
    };
    let (values, zeros) =
        (tensor.data.iter().map(|value| value ^ 128).collect(), vec![128; scales.len()]);
    Ok(BlockWeights { columns, depth, block, values, scales, zeros })
}
