//! What lowering makes of a node, before its result has a place.

use bytemuck::NoUninit;
use qmote::operators::Operator;
use qmote_kernels::functions::FunctionId;

use super::Place;
use crate::graph::Epilogue;

/// A step in the making.
pub struct Call {
    pub operator: Operator,
    pub parameters: Vec<u8>,
    pub inputs: Vec<Place>,
    pub second: Place,
    pub function: Option<FunctionId>,
    pub in_place: bool,
}

impl Call {
    pub fn new(operator: Operator, record: impl NoUninit, inputs: Vec<Place>) -> Self {
        let parameters = bytemuck::bytes_of(&record).to_vec();
        Self {
            operator,
            parameters,
            inputs,
            second: Place::ABSENT,
            function: None,
            in_place: false,
        }
    }

    /// Appends records to the parameters.
    pub fn then(mut self, records: &[impl NoUninit]) -> Self {
        self.parameters.extend(bytemuck::cast_slice(records));
        self
    }

    /// With the function of this epilogue.
    pub fn finished_by(self, epilogue: &Epilogue) -> Self {
        Self { function: epilogue.function.map(|function| function.id), ..self }
    }

    pub fn in_place(self) -> Self {
        Self { in_place: true, ..self }
    }
}
