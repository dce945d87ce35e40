//! NumPy arrays as views, without a copy.

use std::ops::Deref;

use ndarray::{Dimension, Ix1, Ix2};
use numpy::{
    Element, PyArray, PyArrayMethods, PyReadonlyArray, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use taufit_linalg::{Table, Values};

use super::quantile::reading;
use super::run::run;

/// A borrowed array of one of the types that the core reads in place.
pub enum Array<'py, D: Dimension = Ix1> {
    F64(PyReadonlyArray<'py, f64, D>),
    F32(PyReadonlyArray<'py, f32, D>),
    I64(PyReadonlyArray<'py, i64, D>),
    Bool(PyReadonlyArray<'py, bool, D>),
}

/// The array as `T`, if it is one. An unaligned array would be misread, so it is not one.
fn borrow<'py, T: Element, D: Dimension>(
    object: &Bound<'py, PyAny>,
) -> Option<PyReadonlyArray<'py, T, D>> {
    object.cast::<PyArray<T, D>>().ok().filter(|array| array.is_aligned())?.try_readonly().ok()
}

impl<'py, D: Dimension> FromPyObject<'_, 'py> for Array<'py, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        (borrow(&object).map(Self::F64))
            .or_else(|| borrow(&object).map(Self::F32))
            .or_else(|| borrow(&object).map(Self::I64))
            .or_else(|| borrow(&object).map(Self::Bool))
            .ok_or_else(|| {
                PyTypeError::new_err("expected an aligned array of float64, float32, int64 or bool")
            })
    }
}

impl<D: Dimension> Array<'_, D> {
    pub fn view(&self) -> Values<'_, D> {
        match self {
            Self::F64(array) => array.as_array().into(),
            Self::F32(array) => array.as_array().into(),
            Self::I64(array) => array.as_array().into(),
            Self::Bool(array) => array.as_array().into(),
        }
    }
}

/// A two-dimensional array, or a list of columns.
pub enum Matrix<'py> {
    Whole(Array<'py, Ix2>),
    Columns(Vec<Array<'py>>),
}

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyList>() {
            object.extract().map(Self::Columns)
        } else {
            object.extract().map(Self::Whole)
        }
    }
}

impl Matrix<'_> {
    pub fn view(&self) -> Table<'_> {
        match self {
            Self::Whole(array) => Table::Matrix(array.view()),
            Self::Columns(columns) => Table::Columns(columns.iter().map(Array::view).collect()),
        }
    }
}

/// A copy of a small matrix, such as a fit's `start`, row after row.
pub struct Flattened(Vec<f64>);

impl<'py> FromPyObject<'_, 'py> for Flattened {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let matrix: PyReadonlyArray2<'py, f64> = object.extract()?;
        Ok(Self(matrix.as_array().iter().copied().collect()))
    }
}

impl Deref for Flattened {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}

#[pyfunction]
pub fn is_finite(py: Python<'_>, column: Array<'_>, threads: Option<usize>) -> PyResult<bool> {
    let column = column.view();
    run(py, threads, reading(column.shape()[0], 0, 1), |runtime| {
        taufit_quantile::is_finite(column, runtime)
    })
}
