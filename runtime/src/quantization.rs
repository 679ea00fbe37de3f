//! What the values at the edges of a statically quantized model stand for.

use qmote_format::Port;

use crate::ElementType;

/// A quantized value `q` stands for `scale * (q - zero_point)`.
///
/// ```
/// let packed = std::fs::read("models/digits_int8.qmote")?;
/// let model = qmote::Model::new(&packed)?;
/// let ink = model.input(0)?.quantization().expect("this model is quantized");
/// let q = ink.quantize(0.5) as i8;
/// assert!((ink.dequantize(q) - 0.5).abs() <= ink.scale());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Quantization {
    scale: f32,
    zero_point: i32,
    /// The lowest and the highest value of the tensor's type.
    range: [i16; 2],
}

impl Quantization {
    pub(crate) fn of(port: &Port) -> Option<Self> {
        let range = match ElementType::from_code(port.element) {
            Some(ElementType::U8) => [0, 255],
            Some(ElementType::I16) => [i16::MIN, i16::MAX],
            _ => [-128, 127],
        };
        let zero_point = port.zero_point.max(range[0].into()).min(range[1].into());
        (port.scale > 0.0).then_some(Self { scale: port.scale, zero_point, range })
    }

    /// The value of one quantization step, which is positive.
    pub fn scale(self) -> f32 {
        self.scale
    }

    /// The quantized value of 0.
    pub fn zero_point(self) -> i32 {
        self.zero_point
    }

    /// The nearest quantized value that the tensor's type has, so a cast to that loses nothing.
    /// Halves round away from 0, as in TFLite, and NaN gives the zero point.
    pub fn quantize(self, value: f32) -> i32 {
        let steps = qmote_kernels::Quantization::ties_away::<65536>(value / self.scale);
        (steps + self.zero_point).max(self.range[0].into()).min(self.range[1].into())
    }

    /// What a quantized value stands for.
    pub fn dequantize(self, code: impl Into<i32>) -> f32 {
        code.into().wrapping_sub(self.zero_point) as f32 * self.scale
    }
}
