//! The converter writes "set item `i` of a tensor list" with two slices whose sizes depend on `i`.
//!
//! ```text
//! CONCATENATION(SLICE(list, 0, [i, -1..]), item, SLICE(list, [i + 1, 0..], -1))
//!     =>   TensorListSetItem(list, i, item)
//! ```

use qmote_format::DType::I32;

use super::options::OperatorOptions;
use super::schema::{Operator, Subgraph};

pub const SET_ITEM: &str = "TensorListSetItem";

pub fn find_updates(subgraph: &mut Subgraph) {
    for at in 0..subgraph.operators.len() {
        if let Some(inputs) = subgraph.update(&subgraph.operators[at]) {
            let operator = &mut subgraph.operators[at];
            (operator.name, operator.inputs) = (SET_ITEM.into(), inputs.map(Some).into());
        }
    }
}

/// The inputs of `operator`, if it has this name and its first option, an axis or an activation, is 0.
fn inputs<const N: usize>(operator: &Operator, name: &str) -> Option<[usize; N]> {
    let options = OperatorOptions(operator.options.map(|(_, table)| table));
    let is_plain = match name {
        "ADD" => options.get::<i8>(0).ok()? == 0,
        "CONCATENATION" => options.get::<i32>(0).ok()? == 0 && options.get::<i8>(1).ok()? == 0,
        _ => true,
    };
    let inputs = operator.inputs.iter().copied().collect::<Option<Vec<_>>>();
    inputs.filter(|_| operator.name == name && is_plain)?.try_into().ok()
}

impl Subgraph<'_> {
    fn made_by<const N: usize>(&self, tensor: usize, name: &str) -> Option<[usize; N]> {
        inputs(&self.operators[(*self.makers.get(tensor)?)?], name)
    }

    fn is_all(&self, tensor: usize, value: i32) -> bool {
        let tensor = &self.tensors[tensor];
        let is_constant = tensor.element() == Some(I32) && !tensor.data.is_empty();
        is_constant && tensor.data.chunks(4).all(|it| *it == value.to_le_bytes())
    }

    /// The `i32` that `tensor` is 1 above.
    pub fn incremented(&self, tensor: usize) -> Option<usize> {
        let [a, b] = self.made_by(tensor, "ADD")?;
        let is_one = |it: usize| self.is_all(it, 1) && self.tensors[it].shape.is_empty();
        [(a, b), (b, a)].into_iter().find(|&(_, one)| is_one(one)).map(|(counter, _)| counter)
    }

    /// The scalar that the vector `tensor` starts with, if all its other elements are `rest`.
    fn leading(&self, tensor: usize, rest: i32) -> Option<usize> {
        let joined =
            self.made_by(tensor, "CONCATENATION").filter(|&[_, others]| self.is_all(others, rest));
        let first = joined.map_or(tensor, |[first, _]| first);
        let [index, _] =
            self.made_by(first, "RESHAPE").or_else(|| self.made_by(first, "EXPAND_DIMS"))?;
        self.tensors[index].shape.is_empty().then_some(index)
    }

    fn update(&self, operator: &Operator) -> Option<[usize; 3]> {
        let [before, item, after] = inputs(operator, "CONCATENATION")?;
        let ([list, zeros, sizes], [same, starts, all]) =
            (self.made_by(before, "SLICE")?, self.made_by(after, "SLICE")?);
        let index = self.leading(sizes, -1)?;
        let is_around = self.is_all(zeros, 0)
            && self.is_all(all, -1)
            && self.incremented(self.leading(starts, 0)?)? == index;
        (is_around && list == same && self.tensors[item].shape.first() == Some(&1))
            .then_some([list, index, item])
    }
}
