//! Windows over volumes of `[batch, depth, height, width, channels]`, from those over images.

use super::{
    Border, Bounds, Dim, Form, Gives, Graph, Id, Operands, Pooling, Window, WindowAxis, volume,
};
use crate::error::Result;
use crate::limits;

impl Graph {
    /// A float convolution with weights of `[filters, down, across, deep, channels]`. The slices that a
    /// window reaches become the channels of an image.
    pub fn convolve_volumes(
        &mut self,
        ([x, weights], bias): ([Id; 2], Option<Id>),
        [deep, down, across]: [WindowAxis; 3],
        (groups, bounds): (usize, Bounds),
    ) -> Result<Id> {
        limits::check_nodes(deep.taps)?;
        let (zero, mut shape) = (Border::Constant(self.scalar(0_f32)?), self[x].shape.clone());
        let channels = self[weights].shape[4].clone();
        shape.splice(4.., [groups.into(), channels.clone()]);
        let padded = self
            .reshape(x, shape.clone())
            .and_then(|it| self.pad(it, 1, deep.padding.clone(), zero))?;
        let slices = (0..deep.taps).map(|tap| {
            self.stride(
                padded,
                1,
                [(tap * deep.dilation).into(), deep.output.clone()],
                deep.stride as i64,
            )
        });
        let slices = slices.collect::<Result<Vec<_>>>()?;
        let joined = self.concat_in((0..6).collect(), &slices, 5)?;
        let x = self.reshape(
            joined,
            vec![
                &shape[0] * &deep.output,
                shape[2].clone(),
                shape[3].clone(),
                channels * deep.taps * groups,
            ],
        )?;

        let (form, weights) =
            (Form::Windows(Window([down, across]), groups), self.filter_matrix(weights)?);
        let y = self.linear(
            form,
            Operands { x, weights, channels: None, bias, bounds, gives: Gives::Floats },
        )?;
        self.reshape(y, [&[shape[0].clone(), deep.output], &self[y].shape[1..]].concat())
    }

    /// It pools each slice, and then the slices.
    pub fn pool_volumes(
        &mut self,
        x: Id,
        pooling: Pooling,
        [deep, down, across]: [WindowAxis; 3],
    ) -> Result<Id> {
        let (outer, image) = self[x].shape.split_at(2);
        let (outer, images): (Vec<Dim>, _) = (outer.into(), [&[volume(outer)], image].concat());
        let slices = self
            .reshape(x, images)
            .and_then(|it| self.pool(it, pooling, Window([down, across])))?;
        let pooled = self[slices].shape[1..].to_vec();
        let columns = self.reshape(slices, [&outer[..], &[1.into(), volume(&pooled)]].concat())?;
        let shape = [&[outer[0].clone(), deep.output.clone()], &pooled[..]].concat();
        let y = self.pool(columns, pooling, Window([deep, WindowAxis::none(1.into())]))?;
        self.reshape(y, shape)
    }
}
