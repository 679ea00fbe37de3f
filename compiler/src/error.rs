//! Errors: a kind for programs, and a message for people.

use std::fmt::{self, Display};
use std::io;

/// What kind of thing went wrong, for a program to match on.
///
/// ```
/// use qmote_compiler::{ErrorKind, Options, compile};
///
/// let error = compile("absent.onnx", &Options::default()).unwrap_err();
/// assert!(matches!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file cannot be read or written.
    Io(io::ErrorKind),
    /// The bytes are not an ONNX or TFLite model, or the model contradicts its own shapes.
    InvalidModel,
    /// The model needs an operator, an attribute or a tensor type that qmote lacks, or a value at
    /// pack time that is known only in a run.
    Unsupported,
    /// The options are malformed, do not fit the model, or leave one of its sizes open.
    InvalidOptions,
    /// The model is past one of qmote's limits, or does not fit the board.
    TooLarge,
    /// The system refused memory.
    OutOfMemory,
    /// The model cannot be packed for another reason, such as a shape that one of
    /// its nodes cannot have. A later release may give some of these errors a more exact kind.
    Compile,
    /// [`embed`](crate::embed()) was called outside a build script, or with a name or a path that
    /// it cannot use.
    Embed,
    /// A slice has more or fewer values than the input that it is for.
    WrongLength,
    /// The runtime refused a packed file, an input or a run.
    Runtime(qmote::Error),
}

/// Why a model cannot be packed or run. The message names the file, the node, the cause and the
/// remedy. It is meant for people, and its wording may change; programs match on the
/// [`kind`](Self::kind).
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    kind: Box<ErrorKind>,
    /// It says only that a layer cannot run in integers, where floats would serve.
    needs_floats: bool,
}

/// The message, since that is what `unwrap` and a build script's `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<qmote::Error> for Error {
    fn from(error: qmote::Error) -> Self {
        Self::new(&error).or_kind(ErrorKind::Runtime(error))
    }
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: printable(message), kind: ErrorKind::Compile.into(), needs_floats: false }
    }

    pub(crate) fn io(error: io::Error) -> Self {
        Self::new(&error).or_kind(ErrorKind::Io(error.kind()))
    }

    /// Gives the error this kind, unless it has one that is more exact than `Compile`.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        if *self.kind == ErrorKind::Compile {
            *self.kind = kind;
        }
        self
    }

    /// The reason why a layer cannot run in integers.
    pub(crate) fn declined(reason: impl Display) -> Self {
        Self { needs_floats: true, ..Self::new(reason) }
    }

    /// Says where the error arose.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self { message: printable(format_args!("{place}: {self}")), ..self }
    }
}

/// Text from a model with its control characters escaped, so that it cannot steer a terminal or
/// add a line to a build script's output.
pub fn printable(text: impl Display) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.to_string().chars().map(escape).collect()
}

pub(crate) trait Within {
    /// Says where the error arose, if there is one.
    fn within(self, place: impl Display) -> Self;
}

impl<T> Within for Result<T> {
    fn within(self, place: impl Display) -> Self {
        self.map_err(|error| error.within(place))
    }
}

pub(crate) trait OrDecline<T> {
    /// The value, or else this reason why a layer cannot run in integers.
    fn or_decline(self, reason: &str) -> Result<T>;
}

impl<T> OrDecline<T> for Option<T> {
    fn or_decline(self, reason: &str) -> Result<T> {
        self.ok_or_else(|| Error::declined(reason))
    }
}

/// `None` for a layer that cannot run in integers. Any other error stays one.
pub(crate) fn unless_declined<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error { needs_floats: true, .. }) => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error`] with a formatted message. Here and in `bail!` and `ensure!`, the name of an
/// [`ErrorKind`] may come before the message.
macro_rules! error {
    ($kind:ident, $($message:tt)*) => {
        $crate::Error::new(format_args!($($message)*)).or_kind($crate::ErrorKind::$kind)
    };
    ($($message:tt)*) => { $crate::Error::new(format_args!($($message)*)) };
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::error!($($message)*)) };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            $crate::error::bail!($($message)*);
        }
    };
}

/// Returns the reason why a layer cannot run in integers, unless the condition holds.
macro_rules! decline_unless {
    ($condition:expr, $($reason:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::declined(format_args!($($reason)*)));
        }
    }};
}

pub(crate) use {bail, decline_unless, ensure, error};

/// Joins items with commas.
pub(crate) fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A name as messages that list many show it. Converters join the names of all that they fuse.
pub(crate) fn shortened(name: &str) -> String {
    const MOST: usize = 48;
    match name.char_indices().nth_back(MOST) {
        Some((at, _)) => format!("...{}", &name[at..]),
        None => name.into(),
    }
}
