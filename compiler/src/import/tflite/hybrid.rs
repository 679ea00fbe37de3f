//! TensorFlow 1 stored the signed weights of a hybrid operator in a tensor typed `UINT8`.

use std::collections::HashMap;

use qmote_format::DType::{F32, U8};

use super::schema::{Subgraph, Tensor};

/// The inputs that hold weights, if the operator has a hybrid form.
fn weight_inputs(operator: &str) -> std::ops::Range<usize> {
    match operator {
        "FULLY_CONNECTED" | "BATCH_MATMUL" | "CONV_2D" | "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV"
        | "EMBEDDING_LOOKUP" => 1..2,
        "SVDF" => 1..3,
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => 1..9,
        _ => 0..0,
    }
}

/// Gives each such operator a signed, symmetric twin of its weights. To any other operator, such
/// as a `DEQUANTIZE`, the same tensor stays unsigned.
pub fn sign_weights(Subgraph { tensors, operators, .. }: &mut Subgraph) {
    let mut twins = HashMap::new();
    for operator in operators {
        if operator.outputs.first().is_none_or(|&at| tensors[at].element() != Some(F32)) {
            continue;
        }
        let inputs = weight_inputs(&operator.name);
        for weights in operator.inputs.iter_mut().take(inputs.end).skip(inputs.start).flatten() {
            if tensors[*weights].element() == Some(U8) {
                *weights = *twins.entry(*weights).or_insert_with(|| {
                    tensors.push(signed(&tensors[*weights]));
                    tensors.len() - 1
                });
            }
        }
    }
}

fn signed(weights: &Tensor) -> Tensor {
    let varies = weights.data.is_empty().then_some("hybrid UINT8 weights that are not constant");
    Tensor {
        name: format!("{} (signed)", weights.name),
        kind: Tensor::INT8,
        zero_points: Vec::new(),
        oddity: weights.oddity.or(varies),
        ..weights.clone()
    }
}
