//! The base of `qmote.Session`. A run goes through no Python code.

use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::Parser;
use numpy::PyUntypedArrayMethods;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict, PyMapping, PyString, PyTuple};
use qmote::{Dimension, ElementType, MAX_RANK, TensorInfo};
use qmote_cli::model::ModelArgs;
use qmote_cli::options::Execution;
use qmote_cli::terminal::printable;

use crate::arrays;
use crate::errors::{self, InputError, raised};

#[derive(Parser)]
struct Open {
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    model: ModelArgs,
}

#[pyclass(frozen, subclass, module = "qmote._native")]
pub struct Session {
    /// Threads take turns, as the GIL does not make them during a run.
    inner: Mutex<qmote_compiler::Session>,
    outputs: Vec<(Py<PyString>, ElementType)>,
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python, arguments: Vec<OsString>) -> PyResult<Self> {
        let Open { execution, model } = Open::try_parse_from(arguments).map_err(errors::usage)?;
        let inner = py.detach(|| execution.apply(model.load()?.into_session()?)).map_err(raised)?;
        let output = |it: TensorInfo| (PyString::intern(py, it.name()).unbind(), it.element_type());
        Ok(Self { outputs: inner.model().outputs().map(output).collect(), inner: inner.into() })
    }

    /// Runs the model on an array for each input, and returns an array for each output, by name.
    fn run<'py>(&self, inputs: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
        let py = inputs.py();
        let inputs = as_dict(inputs)?;
        let session = &mut *self.lock(py);
        set_inputs(session, &inputs).inspect_err(|_| forget_inputs(session))?;
        py.detach(|| session.run().map(drop)).map_err(raised)?;
        self.results(py, session)
    }

    /// Takes the next int16 samples of a stream, and returns the outputs of each run of the network
    /// that they complete. How the stream is cut changes no value.
    fn listen<'py>(&self, samples: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let py = samples.py();
        let array = arrays::dense::<i16>(samples)?.map_err(|given| {
            let remedy = if numpy::PyArrayDescrMethods::kind(&given) == b'f' {
                "; scale them by 32767 and convert them"
            } else {
                ""
            };
            InputError::new_err(format!("samples are int16, not {given}{remedy}"))
        })?;
        // A sound card's blocks have an axis for their one channel.
        let ([_] | [_, 1]) = array.shape() else {
            let shape = array.shape();
            let message = format!("samples are one channel, with one axis, and not {shape:?}");
            return Err(InputError::new_err(message));
        };
        // Another thread could write to the array while the GIL is released.
        let (samples, session) = (array.as_slice()?.to_vec(), &mut *self.lock(py));
        let (mut rest, mut results) = (&samples[..], Vec::new());
        while py.detach(|| session.listen(&mut rest)).map_err(raised)? {
            results.push(self.results(py, session)?);
            py.check_signals()?;
        }
        Ok(results)
    }

    /// Restores the state that a new session has.
    fn reset(&self, py: Python) {
        self.lock(py).reset();
    }

    /// The packed file. Save it, and a later session need not pack the model again.
    #[getter]
    fn packed<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.lock(py).packed())
    }

    /// The name of the kernel set that runs the model.
    #[getter]
    fn kernels(&self, py: Python) -> &'static str {
        self.lock(py).model().kernels().name()
    }

    /// The number of threads that share a run, the caller included.
    #[getter]
    fn threads(&self, py: Python) -> usize {
        self.lock(py).threads()
    }

    /// The working memory of a run.
    #[getter]
    fn arena_bytes(&self, py: Python) -> usize {
        self.lock(py).model().arena_bytes()
    }

    /// The fields of an `AudioInfo`, if the model has a front end.
    fn _audio(&self, py: Python) -> Option<(u32, usize, usize, usize)> {
        let audio = self.lock(py).model().audio()?;
        Some((audio.sample_rate(), audio.first_result(), audio.interval(), audio.padding()))
    }

    /// The fields of a `TensorInfo`, for each output or else each input.
    fn _tensors<'py>(&self, py: Python<'py>, outputs: bool) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let session = self.lock(py);
        let describe = |tensor: TensorInfo| {
            let name = |dimension| match dimension {
                Dimension::Variable { name, .. } => Some(name),
                _ => None,
            };
            let (names, by) = (tensor.dimensions().map(name), tensor.quantization());
            (
                tensor.name(),
                tensor.alias(),
                arrays::dtype(py, tensor.element_type()),
                PyTuple::new(py, tensor.dimensions().map(Dimension::bound))?,
                PyTuple::new(py, names)?,
                by.map(|it| it.scale()),
                by.map(|it| it.zero_point()),
            )
                .into_pyobject(py)
        };
        match outputs {
            true => session.model().outputs().map(describe).collect(),
            false => session.model().inputs().map(describe).collect(),
        }
    }
}

impl Session {
    fn lock(&self, py: Python) -> MutexGuard<'_, qmote_compiler::Session> {
        self.inner.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn results<'py>(
        &self,
        py: Python<'py>,
        session: &qmote_compiler::Session,
    ) -> PyResult<Bound<'py, PyDict>> {
        let results = PyDict::new(py);
        for (index, (name, element)) in self.outputs.iter().enumerate() {
            results.set_item(name, arrays::output(py, session, index, *element)?)?;
        }
        Ok(results)
    }
}

/// A copy, which no other thread can change while this one waits for the session.
fn as_dict<'py>(inputs: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    if let Ok(dict) = inputs.cast_exact::<PyDict>() {
        return dict.copy();
    }
    let mapping = inputs.cast::<PyMapping>().map_err(|_| {
        PyTypeError::new_err("run takes a dict from each input's name to its array")
    })?;
    let dict = PyDict::new(inputs.py());
    dict.update(mapping).map(|()| dict)
}

fn set_inputs(session: &mut qmote_compiler::Session, inputs: &Bound<PyDict>) -> PyResult<()> {
    let mut seen = Vec::with_capacity(inputs.len());
    for (key, value) in inputs {
        let model = session.model();
        let input = match key.cast::<PyString>() {
            Ok(name) => model.input(name.to_str()?).ok(),
            Err(_) => key.extract::<usize>().ok().and_then(|index| model.input(index).ok()),
        };
        let index = input.map(|it| it.index()).ok_or_else(|| {
            let names = Vec::from_iter(model.inputs().map(|it| format!("'{}'", it.name())));
            let message = format!("the model has no input {key:?}; it has {}", names.join(", "));
            InputError::new_err(printable(message))
        })?;
        if seen.contains(&index) {
            return Err(InputError::new_err(format!("{key:?} names an input that is given twice")));
        }
        seen.push(index);
        arrays::set_input(session, index, &value)?;
    }
    match session.model().inputs().find(|input| !seen.contains(&input.index())) {
        Some(input) => {
            Err(InputError::new_err(format!("input '{}' is not given", printable(input.name()))))
        }
        None => Ok(()),
    }
}

/// Keeps the inputs of a call that failed out of the next. A refused shape unsets an input, and no
/// tensor has this one.
fn forget_inputs(session: &mut qmote_compiler::Session) {
    let elements = Vec::from_iter(session.model().inputs().map(|it| it.element_type()));
    for (index, element) in elements.into_iter().enumerate() {
        let _ = session.input_bytes(index, element, Some(&[0; MAX_RANK + 1]));
    }
}
