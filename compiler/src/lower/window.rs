//! Convolutions and pooling.

use qmote::format::parameters::{self, Depthwise, Pool};
use qmote::operators::{Operator, SUM_BLOCK};

use super::product::activation;
use super::{Call, Lowering, Place};
use crate::error::{Result, error};
use crate::graph::{Epilogue, Node, Pooling, Window};

/// A host lays out about this many bytes of windows at a time, which stay in its level 2 cache.
const UNFOLDED_BYTES: usize = 128 * 1024;
/// It takes windows in multiples of this, which are whole tiles for every kernel.
const WINDOW_BLOCK: usize = 48;
/// A board has little memory, and gains nothing from more windows than a kernel's tile.
const BOARD_WINDOWS: usize = 4;

impl Lowering<'_> {
    pub(super) fn window(&mut self, node: &Node, window: &Window) -> Result<parameters::Window> {
        let image = &self.graph[node.inputs[0]].shape;
        let mut slide = |axis: usize| -> Result<_> {
            let slide = &window.0[axis];
            // The runtime takes positions on the padded image to be sizes.
            self.size(&(&slide.output * slide.stride + slide.taps * slide.dilation))?;
            Ok(parameters::WindowAxis {
                input: self.size(&image[axis + 1])?,
                output: self.size(&slide.output)?,
                taps: slide.taps as u32,
                stride: slide.stride as u32,
                dilation: slide.dilation as u32,
                padding: [self.size(&slide.padding[0])?, self.size(&slide.padding[1])?],
            })
        };
        let axes = [slide(0)?, slide(1)?];
        Ok(parameters::Window {
            batch: self.size(&image[0])?,
            axes,
            channels: self.size(&image[3])?,
        })
    }

    /// The room for as many windows as a convolution lays out at a time, in whole words.
    pub(super) fn unfolded_bytes(&self, node: &Node, window: &Window) -> usize {
        let image = &self.graph[node.inputs[0]];
        let bytes =
            (image.shape[3].largest() * image.element.bytes()).saturating_mul(window.taps());
        let windows = match self.target.is_board() {
            true => BOARD_WINDOWS,
            false => (UNFOLDED_BYTES / bytes.max(1) / WINDOW_BLOCK).clamp(1, 4) * WINDOW_BLOCK,
        };
        let pixels = node.shape[1].largest() * node.shape[2].largest();
        bytes.saturating_mul(windows.min(pixels)).saturating_add(3) & !3
    }

    /// Turns the call of a product into that of a convolution, if it has a window that needs one.
    pub(super) fn convolution(
        &mut self,
        node: &Node,
        window: Option<&Window>,
        product: Call,
    ) -> Result<Call> {
        let image = &self.graph[node.inputs[0]];
        let Some(window) = window.filter(|window| !window.is_pointwise(&image.shape)) else {
            return Ok(product);
        };
        let second = self.workspace(self.unfolded_bytes(node, window))?;
        let operator = if product.operator == Operator::DynamicGemm {
            Operator::DynamicConv
        } else {
            Operator::Conv
        };
        let call = Call::new(operator, self.window(node, window)?, product.inputs);
        Ok(Call { second, function: product.function, ..call.then(&product.parameters) })
    }

    pub(super) fn depthwise(
        &mut self,
        node: &Node,
        window: &Window,
        epilogue: &Epilogue,
    ) -> Result<Call> {
        let channels = node.shape[3].fixed().ok_or_else(|| error!("its channels must be fixed"))?;
        let record =
            Depthwise { window: self.window(node, window)?, activation: activation(epilogue) };
        let mut inputs = self.places(node);
        inputs.push(Place::constant(epilogue.bias.as_deref().unwrap_or(&vec![0.0; channels])));
        Ok(Call::new(Operator::Depthwise, record, inputs).finished_by(epilogue))
    }

    pub(super) fn pool(&mut self, node: &Node, window: &Window, pooling: Pooling) -> Result<Call> {
        let kind = match pooling {
            Pooling::Maximum => Pool::MAXIMUM,
            Pooling::Mean => Pool::MEAN,
            Pooling::MeanWithPadding => Pool::MEAN_WITH_PADDING,
        };
        let record = Pool { window: self.window(node, window)?, kind };
        if pooling == Pooling::Maximum || window.taps() <= SUM_BLOCK {
            return Ok(Call::new(Operator::Pool, record, self.places(node)));
        }
        let second = self.workspace(2 * node.shape[3].largest() * size_of::<f32>())?;
        Ok(Call { second, ..Call::new(Operator::LongPool, record, self.places(node)) })
    }
}
