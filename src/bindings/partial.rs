//! Isotonic regression on partial orders, for Python.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use taufit_isotonic::Model;
use taufit_isotonic::partial::{self as core, Choice, Corners, Problem};
use taufit_linalg::{Result, Runtime};

use super::arrays::{Array, Matrix};
use super::isotonic::{Floats, as_model};
use super::run::run;

/// Multiply-adds that take as long as taking a row through every cut, and as looking it up.
const CUTTING: f64 = 1500.0;
const SEARCHING: f64 = 1500.0;

/// The responses, the weights, the model and the threads: what every order takes.
#[derive(FromPyObject)]
pub struct Request<'py>(
    Array<'py>,
    Option<Array<'py>>,
    (String, String, f64, f64, f64),
    Option<usize>,
);

impl Request<'_> {
    fn solve<T: Send>(
        &self,
        py: Python<'_>,
        fit: impl FnOnce(&Problem<'_>, Runtime<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self(y, weights, (shape, loss, tau, low, high), threads) = self;
        let Model { loss, bounds, .. } = as_model((shape, loss, *tau, *low, *high))?;
        let problem =
            Problem { y: y.view(), weights: weights.as_ref().map(Array::view), loss, bounds };
        run(py, *threads, problem.y.shape()[0] as f64 * CUTTING, |runtime| fit(&problem, runtime))
    }
}

#[pyfunction]
pub fn isotonic_dag<'py>(
    py: Python<'py>,
    request: Request<'py>,
    edges: PyReadonlyArray2<'py, i64>,
) -> PyResult<Floats<'py>> {
    let edges = edges.as_array();
    Ok(request.solve(py, |problem, runtime| problem.on_dag(edges, runtime))?.into_pyarray(py))
}

#[pyfunction]
pub fn isotonic_grid<'py>(
    py: Python<'py>,
    request: Request<'py>,
    shape: Vec<usize>,
    increasing: Vec<bool>,
) -> PyResult<Floats<'py>> {
    let fitted =
        request.solve(py, |problem, runtime| problem.on_grid(&shape, &increasing, runtime))?;
    Ok(fitted.into_pyarray(py))
}

#[pyfunction]
pub fn isotonic_points<'py>(
    py: Python<'py>,
    request: Request<'py>,
    x: Matrix<'py>,
    increasing: Vec<bool>,
) -> PyResult<Floats<'py>> {
    let x = x.view();
    let fitted =
        request.solve(py, |problem, runtime| problem.on_points(&x, &increasing, runtime))?;
    Ok(fitted.into_pyarray(py))
}

#[pyfunction]
pub fn isotonic_corners<'py>(
    py: Python<'py>,
    request: Request<'py>,
    x: Matrix<'py>,
    increasing: Vec<bool>,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let x = x.view();
    let Corners { x, y } =
        request.solve(py, |problem, runtime| problem.corners(&x, &increasing, runtime))?;
    Ok((x.into_pyarray(py), y.into_pyarray(py)))
}

#[pyclass(frozen, module = "taufit._core")]
pub struct Surface(core::Surface);

#[pymethods]
impl Surface {
    #[new]
    fn new(
        py: Python<'_>,
        x: Matrix<'_>,
        y: PyReadonlyArray1<'_, f64>,
        increasing: Vec<bool>,
    ) -> PyResult<Self> {
        let (x, y) = (x.view(), y.as_slice()?);
        run(py, Some(1), 0.0, |_| core::Surface::new(&x, y, &increasing)).map(Self)
    }

    fn predict(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        choice: &str,
        mut out: PyReadwriteArray1<'_, f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let choice = match choice {
            "lower" => Choice::Lower,
            "middle" => Choice::Middle,
            "upper" => Choice::Upper,
            _ => return Err(PyValueError::new_err(format!("unknown choice {choice:?}"))),
        };
        let (x, out) = (x.view(), out.as_slice_mut()?);
        run(py, threads, out.len() as f64 * SEARCHING, |runtime| {
            self.0.predict(&x, choice, out, runtime)
        })
    }
}
