//! Finds an input or an output by its name or its position.

use qmote_format::{File, Port, Span};

use crate::{Error, Name};

/// Picks an input or an output: a `usize` by its position, and any borrowed string by its name or
/// else its [alias](crate::TensorInfo::alias). It is sealed.
///
/// ```
/// # let packed = std::fs::read("models/digits.qmote")?;
/// let (model, name) = (qmote::Model::new(&packed)?, String::from("scores"));
/// assert_eq!(model.output(&name)?.index(), 0);
/// assert_eq!(model.output(0)?.name(), "scores");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Key: Find {}

impl Key for usize {}
impl<T: AsRef<str> + ?Sized> Key for &T {}

/// No other crate can name this, which seals [`Key`].
pub trait Find {
    /// The position of the port, and the port.
    fn find<'a>(self, file: File<'a>, ports: &'a [Port]) -> Result<(usize, &'a Port), Error>;
}

impl Find for usize {
    fn find<'a>(self, _: File<'a>, ports: &'a [Port]) -> Result<(usize, &'a Port), Error> {
        let port = ports.get(self).ok_or(Error::NoSuchIndex { index: self, count: ports.len() })?;
        Ok((self, port))
    }
}

impl<T: AsRef<str> + ?Sized> Find for &T {
    fn find<'a>(self, file: File<'a>, ports: &'a [Port]) -> Result<(usize, &'a Port), Error> {
        named(self.as_ref().as_bytes(), file, ports)
    }
}

fn named<'a>(name: &[u8], file: File, ports: &'a [Port]) -> Result<(usize, &'a Port), Error> {
    let by = |field: fn(&Port) -> Span| {
        ports.iter().enumerate().find(|(_, port)| file.table::<u8>(field(port)) == name)
    };
    // An empty alias is none.
    let found = by(|port| port.name).or_else(|| by(|port| port.alias).filter(|_| !name.is_empty()));
    found.ok_or_else(|| Error::NoSuchName { name: Name::new(name) })
}
