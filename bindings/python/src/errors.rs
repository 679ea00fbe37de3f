//! Chooses the exception for an error.

use std::io;

use clap::error::{ContextKind, ErrorKind as Usage};
use pyo3::exceptions::{PyMemoryError, PyTypeError};
use pyo3::{PyErr, import_exception};
use qmote_compiler::ErrorKind;

import_exception!(qmote._errors, Error);
import_exception!(qmote._errors, InputError);
import_exception!(qmote._errors, ModelError);
import_exception!(qmote._errors, OptionError);

pub fn raised(error: impl Into<anyhow::Error>) -> PyErr {
    let error = error.into();
    let kind = error.chain().find_map(|cause| {
        let own = cause.downcast_ref::<qmote_compiler::Error>().map(|it| it.kind().clone());
        own.or_else(|| cause.downcast_ref().cloned().map(ErrorKind::Runtime))
            .or_else(|| cause.downcast_ref::<io::Error>().map(|it| ErrorKind::Io(it.kind())))
    });
    let message = qmote_cli::command::message(&error);
    match kind {
        Some(ErrorKind::Io(kind)) => io::Error::new(kind, message).into(),
        Some(ErrorKind::OutOfMemory) => PyMemoryError::new_err(message),
        Some(ErrorKind::InvalidOptions) => OptionError::new_err(message),
        Some(ErrorKind::WrongLength) => InputError::new_err(message),
        Some(ErrorKind::Runtime(error)) => of_runtime(&error, message),
        Some(_) => ModelError::new_err(message),
        None => Error::new_err(message),
    }
}

fn of_runtime(error: &qmote::Error, message: String) -> PyErr {
    use qmote::Error::*;
    match error {
        NotAModel | Truncated { .. } | NewerFormat { .. } | Damaged | ChecksumMismatch => {
            ModelError::new_err(message)
        }
        Unsupported { .. } | NoFrontEnd => ModelError::new_err(message),
        KernelsUnavailable { .. } | ThreadsUnavailable { .. } => OptionError::new_err(message),
        StateInvalid => Error::new_err(message),
        _ => InputError::new_err(message),
    }
}

/// What the command's parser says of an option, in the names of keyword arguments.
pub fn usage(error: clap::Error) -> PyErr {
    let keyword = |kind| {
        let flags = error.get(kind).map(ToString::to_string).unwrap_or_default();
        let flag = flags.split([' ', '=']).next().unwrap_or_default();
        flag.trim_start_matches('-').replace('-', "_")
    };
    if error.kind() == Usage::UnknownArgument {
        let hint = match keyword(ContextKind::SuggestedArg) {
            similar if similar.is_empty() => similar,
            similar => format!("; did you mean '{similar}'?"),
        };
        let name = keyword(ContextKind::InvalidArg);
        return PyTypeError::new_err(format!("there is no option '{name}'{hint}"));
    }
    let text = error.render().to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    OptionError::new_err(Vec::from_iter(cause.lines().map(str::trim)).join(" "))
}
