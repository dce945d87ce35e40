//! The records that every fit takes, and the one that an exact fit returns.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use taufit_linalg::Runtime;
use taufit_quantile::{Dense, Effort, Level, Method, Preprocessing};

use super::arrays::{Array, Flattened, Matrix};
use super::errors::to_python;
use super::run::run_reporting;

pub type Vector<T = f64> = Py<PyArray1<T>>;
pub type Grid = Py<PyArray2<f64>>;

pub fn vector<T: numpy::Element>(py: Python<'_>, values: Vec<T>) -> Vector<T> {
    values.into_pyarray(py).unbind()
}

/// The matrix that has these `rows` rows, one after another.
pub fn grid(py: Python<'_>, rows: usize, values: impl IntoIterator<Item = f64>) -> Grid {
    let values = Vec::from_iter(values);
    let matrix = Array2::from_shape_vec((rows, values.len() / rows.max(1)), values);
    PyArray2::from_array(py, &matrix.expect("the rows have one length")).unbind()
}

/// Python's `Table`.
#[derive(FromPyObject)]
pub struct Columns<'py> {
    pub values: Matrix<'py>,
}

/// Python's `Data`, with a dense X.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    pub x: Columns<'py>,
    pub y: Array<'py>,
    pub weights: Option<Array<'py>>,
}

impl Rows<'_> {
    pub fn dense(&self, intercept: bool) -> PyResult<Dense<'_>> {
        let weights = self.weights.as_ref().map(Array::view);
        Dense::new(self.x.values.view(), self.y.view(), weights, intercept).map_err(to_python)
    }
}

/// Python's `Options`.
#[derive(FromPyObject)]
pub struct Options {
    pub levels: Vec<f64>,
    pub intercept: bool,
    pub threads: Option<usize>,
    #[pyo3(from_py_with = method)]
    pub method: Method,
    pub start: Option<Flattened>,
    pub report: Option<Py<PyAny>>,
}

impl Options {
    /// Runs `job`, which takes about `work` multiply-adds.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: f64,
        job: impl FnOnce(Runtime<'_>) -> taufit_linalg::Result<T> + Send,
    ) -> PyResult<T> {
        let report = self.report.as_ref().map(|report| report.clone_ref(py));
        run_reporting(py, self.threads, work, report, job)
    }
}

/// Python's `PreprocessingSolver`.
#[derive(FromPyObject)]
struct PreprocessingSolver {
    mm_factor: f64,
    max_bad_fixups: usize,
    eps: f64,
}

fn method(given: &Bound<'_, PyAny>) -> PyResult<Method> {
    let Ok(name) = given.cast::<PyString>() else {
        let PreprocessingSolver { mm_factor, max_bad_fixups, eps } = given.extract()?;
        return Ok(Method::Preprocessing(Preprocessing { mm_factor, max_bad_fixups, eps }));
    };
    match name.to_str()? {
        "auto" => Ok(Method::Auto),
        "br" => Ok(Method::Simplex),
        "fn" => Ok(Method::InteriorPoint),
        "pfn" => Ok(Method::Preprocessing(Preprocessing::default())),
        other => Err(PyValueError::new_err(format!("unknown method {other:?}"))),
    }
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Vertex {
    loss: f64,
    unique: bool,
    basis: Vec<usize>,
    pivots: usize,
    iterations: usize,
    passes: usize,
    sample_size: usize,
    band_size: usize,
}

#[pyclass(frozen, get_all, module = "taufit._core")]
pub struct Fitted {
    coef: Grid,
    aliased: Vec<usize>,
    method: &'static str,
    levels: Vec<Py<Vertex>>,
    proof: Py<PyAny>,
}

#[pymethods]
impl Fitted {
    /// With this, the record has every field of a `Solution`.
    #[getter]
    fn l1(&self) -> Option<Vector> {
        None
    }
}

impl Fitted {
    pub fn new<'py>(
        py: Python<'py>,
        levels: Vec<Level>,
        aliased: Vec<usize>,
        method: Method,
        proof: impl IntoPyObject<'py>,
    ) -> PyResult<Self> {
        let coef = grid(py, levels.len(), levels.iter().flat_map(|level| &level.coef).copied());
        let vertex = |Level { loss, unique, basis, effort, .. }| {
            let Effort { pivots, iterations, passes, sample: sample_size, band: band_size } =
                effort;
            Py::new(
                py,
                Vertex { loss, unique, basis, pivots, iterations, passes, sample_size, band_size },
            )
        };
        let levels = levels.into_iter().map(vertex).collect::<PyResult<_>>()?;
        let method = match method {
            Method::Simplex => "br",
            Method::InteriorPoint => "fn",
            Method::Auto | Method::Preprocessing(_) => "pfn",
        };
        Ok(Self { coef, aliased, method, levels, proof: proof.into_py_any(py)? })
    }
}
