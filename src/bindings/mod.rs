//! The Python module `taufit._core`. Its signatures are documented in `_core.pyi`.

mod allocator;
mod arrays;
mod bayes;
mod bootstrap;
mod censored;
mod centered;
mod distribution;
mod errors;
mod estimable;
mod forest;
mod inference;
mod isotonic;
mod lasso;
mod many;
mod partial;
mod predict;
mod process;
mod quantile;
mod rank_scores;
mod records;
mod remote;
mod restricted;
mod rolling;
mod run;
mod sample_quantile;
mod scores;
mod smoothed;
mod sparse;
mod sparse_gram;
mod spline;
mod system;
mod venn_abers;

#[pyo3::pymodule(gil_used = true)]
mod _core {
    #[pymodule_export]
    use super::arrays::is_finite;
    #[pymodule_export]
    use super::bayes::Posterior;
    #[pymodule_export]
    use super::bootstrap::{bootstrap, bootstrap_multipliers, gradient_draws, sparse_bootstrap};
    #[pymodule_export]
    use super::censored::{Censored, bootstrap_censored, fit_censored};
    #[pymodule_export]
    use super::centered::{Trial, centered_knots, event_rates, is_binomial};
    #[pymodule_export]
    use super::distribution::Distribution;
    #[pymodule_export]
    use super::errors::{BadValue, SolverError};
    #[pymodule_export]
    use super::estimable::null_keys;
    #[pymodule_export]
    use super::forest::{ForestSample, forest_apply, forest_quantiles};
    #[pymodule_export]
    use super::inference::{
        bandwidth, bread, cluster_sums, prediction_errors, sandwich, symmetric_eigen,
    };
    #[pymodule_export]
    use super::isotonic::{
        distinct_means, interpolate, invert, isotonic, isotonic_band, isotonic_knots,
    };
    #[pymodule_export]
    use super::lasso::{Traced, largest_penalty, lasso_path, steered_lassos, steered_levels};
    #[pymodule_export]
    use super::many::fit_many;
    #[pymodule_export]
    use super::partial::{Surface, isotonic_corners, isotonic_dag, isotonic_grid, isotonic_points};
    #[pymodule_export]
    use super::predict::{predict, predict_groups, rearrange};
    #[pymodule_export]
    use super::process::{Steps, process, process_distribution, process_scores};
    #[pymodule_export]
    use super::quantile::{Proof, fit};
    #[pymodule_export]
    use super::rank_scores::{rank_intervals, rank_test};
    #[pymodule_export]
    use super::records::{Fitted, Vertex};
    #[pymodule_export]
    use super::remote::{Remote, answer_requests, merge_answers};
    #[pymodule_export]
    use super::restricted::{
        Multipliers, Touch, fit_noncrossing, fit_restricted, fit_restricted_noncrossing,
    };
    #[pymodule_export]
    use super::rolling::fit_windows;
    #[pymodule_export]
    use super::sample_quantile::sample_quantiles;
    #[pymodule_export]
    use super::scores::{coverage_sums, pinball_rows, pinball_sums, positions, shifted_quantiles};
    #[pymodule_export]
    use super::smoothed::{near_rows, pool_scores, pool_shares, smoothed, smoothed_within};
    #[pymodule_export]
    use super::sparse::{SparseProof, partial_out, sparse_checksum, sparse_fit};
    #[pymodule_export]
    use super::sparse_gram::SparseGram;
    #[pymodule_export]
    use super::spline::{Spline, quantile_spline};
    #[pymodule_export]
    use super::system::{available_bytes, limit_threads, thread_count};
    #[pymodule_export]
    use super::venn_abers::venn_abers;

    #[pymodule_export]
    const KEY_PRIME: u64 = taufit_quantile::sparse::estimable::PRIME;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_COLUMNS: usize = taufit_quantile::MAX_COLUMNS;
    #[pymodule_export]
    const PROCESS_PARTS: usize = taufit_quantile::process::PARTS;
    #[pymodule_export]
    const PROCESS_RESOLUTION: f64 = taufit_quantile::process::RESOLUTION;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::run::prepare();
        Ok(())
    }
}
