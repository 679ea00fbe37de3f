//! Descriptions of a model's inputs and outputs.

use core::fmt;

use qmote_format::{File, Formula, Port, Size, Term};

use crate::{ElementType, Name, Quantization};

/// What is known of one dimension before a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Dimension<'a> {
    /// Always this size.
    Fixed(usize),
    /// Any size from 0 up to a bound.
    #[non_exhaustive]
    Variable {
        /// The model's name for it; empty if it is computed from other dimensions.
        name: &'a str,
        /// The largest size.
        bound: usize,
    },
}

impl Dimension<'_> {
    /// The largest size.
    pub fn bound(self) -> usize {
        match self {
            Self::Fixed(bound) | Self::Variable { bound, .. } => bound,
        }
    }
}

/// As `64` or `batch=..8`.
impl fmt::Display for Dimension<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Fixed(size) => write!(formatter, "{size}"),
            Self::Variable { name: "", bound } => write!(formatter, "..{bound}"),
            Self::Variable { name, bound } => write!(formatter, "{name}=..{bound}"),
        }
    }
}

/// An input or an output of a [`Model`](crate::Model).
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// let pixels = qmote::Model::new(&packed)?.input("pixels")?;
/// assert_eq!((pixels.index(), pixels.element_type()), (0, qmote::ElementType::F32));
/// assert_eq!(pixels.dimensions().map(|size| size.bound()).product::<usize>(), 64);
/// assert_eq!(pixels.to_string(), "pixels: f32[1, 64]");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct TensorInfo<'a> {
    pub(crate) file: File<'a>,
    pub(crate) port: &'a Port,
    pub(crate) index: usize,
}

impl<'a> TensorInfo<'a> {
    /// Its position among the inputs or the outputs, which is the quickest [`Key`](crate::Key).
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name in the source model.
    pub fn name(&self) -> &'a str {
        self.file.text(self.port.name)
    }

    /// A second name that picks it: for a TFLite model, that in its signature.
    pub fn alias(&self) -> Option<&'a str> {
        Some(self.file.text(self.port.alias)).filter(|alias| !alias.is_empty())
    }

    /// What its elements stand for, if they are the values of a statically quantized model.
    pub fn quantization(&self) -> Option<Quantization> {
        Quantization::of(self.port)
    }

    /// The type of its elements.
    pub fn element_type(&self) -> ElementType {
        ElementType::from_code(self.port.element).unwrap_or(ElementType::U8)
    }

    /// Its dimensions, outermost first.
    pub fn dimensions(&self) -> impl ExactSizeIterator<Item = Dimension<'a>> + use<'a> {
        let file = self.file;
        let formulas = file.table::<Formula>(file.header.formulas);
        self.sizes().iter().map(move |size| match size.term() {
            Term::Literal(size) => Dimension::Fixed(size as usize),
            Term::Formula(index) => formulas.get(index).map_or(Dimension::Fixed(0), |formula| {
                Dimension::Variable { name: file.text(formula.name), bound: formula.bound as usize }
            }),
        })
    }

    pub(crate) fn sizes(&self) -> &'a [Size] {
        self.file.table(self.port.shape)
    }

    pub(crate) fn error_name(&self) -> Name {
        Name::new(self.file.table(self.port.name))
    }
}

/// As `pixels: f32[batch=..8, 64]`.
impl fmt::Display for TensorInfo<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}[", self.name(), self.element_type())?;
        for (axis, dimension) in self.dimensions().enumerate() {
            write!(formatter, "{}{dimension}", if axis == 0 { "" } else { ", " })?;
        }
        formatter.write_str("]")
    }
}

impl fmt::Debug for TensorInfo<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for TensorInfo<'_> {
    fn format(&self, formatter: defmt::Formatter) {
        defmt::write!(formatter, "{=str}: {}", self.name(), self.element_type());
        self.dimensions().for_each(|dimension| defmt::write!(formatter, " {}", dimension));
    }
}
