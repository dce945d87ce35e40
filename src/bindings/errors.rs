//! The core's errors as Python exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::{PyErr, create_exception};
use taufit_linalg::{Argument, Error};

create_exception!(taufit._core, BadValue, PyValueError, "A NaN, an infinity or a negative weight.");
create_exception!(
    taufit._core,
    SolverError,
    PyRuntimeError,
    "A solve could not prove its answer optimal."
);

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::BadValue { argument, row, value } => BadValue::new_err(match argument {
            Argument::Column(column) => ("X", row, Some(column), value),
            Argument::Response => ("y", row, None, value),
            Argument::Weights => ("weights", row, None, value),
        }),
        Error::BadInput(_) | Error::DataChanged | Error::Overflow => {
            PyValueError::new_err(error.to_string())
        }
        Error::Unproved(_) => SolverError::new_err(error.to_string()),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Interrupted(_) => PyKeyboardInterrupt::new_err(()),
    }
}
