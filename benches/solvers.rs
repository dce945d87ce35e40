//! Each solver on the synthetic problem: normal columns, and t(3) noise of unequal spread.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rand_distr::{StandardNormal, StudentT};
use taufit::linalg::Runtime;
use taufit::quantile::bootstrap::{Kind, Scheme, bootstrap};
use taufit::quantile::process::process;
use taufit::quantile::{Dense, Method, Preprocessing, fit};

/// `width` counts the intercept, which is not stored.
fn synthetic(rows: usize, width: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = StdRng::seed_from_u64(0);
    let noise = StudentT::new(3.0).expect("three degrees of freedom are valid");
    let x =
        Array2::from_shape_simple_fn((rows, width - 1), || rng.sample::<f64, _>(StandardNormal));
    let y =
        x.rows().into_iter().map(|row| row.sum() + (1.0 + 0.5 * row[0].abs()) * rng.sample(noise));
    let y = y.collect();
    (x, y)
}

fn solvers(criterion: &mut Criterion) {
    let methods = [
        ("br", Method::Simplex, 100_000),
        ("fn", Method::InteriorPoint, 100_000),
        ("pfn", Method::Preprocessing(Preprocessing::default()), usize::MAX),
        ("auto", Method::Auto, usize::MAX),
    ];
    let mut group = criterion.benchmark_group("median");
    group.sample_size(20);
    for (rows, width) in
        [(235, 2), (1000, 5), (5000, 10), (100_000, 10), (1_000_000, 10), (1_000_000, 50)]
    {
        let (x, y) = synthetic(rows, width);
        let data =
            Dense::new(x.view().into(), y.view().into(), None, true).expect("the lengths match");
        let runtime = if rows < 100_000 { Runtime::SERIAL } else { Runtime::PARALLEL };
        group.throughput(Throughput::Elements(rows as u64));
        for (name, method, _) in methods.into_iter().filter(|&(.., most_rows)| rows <= most_rows) {
            group.bench_function(BenchmarkId::new(name, format!("{rows}x{width}")), |bencher| {
                bencher.iter(|| fit(&data, &[0.5], method, runtime).expect("the fit succeeds"))
            });
        }
    }
}

fn whole_process(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("process");
    group.sample_size(10);
    for (rows, width) in [(235, 2), (2000, 5), (5000, 20), (100_000, 5)] {
        let (x, y) = synthetic(rows, width);
        let data =
            Dense::new(x.view().into(), y.view().into(), None, true).expect("the lengths match");
        group.throughput(Throughput::Elements(rows as u64));
        group.bench_function(format!("{rows}x{width}"), |bencher| {
            bencher.iter(|| process(&data, Runtime::PARALLEL).expect("the fit succeeds"))
        });
    }
}

fn bootstraps(criterion: &mut Criterion) {
    const DRAWS: usize = 200;
    let mut group = criterion.benchmark_group("bootstrap");
    group.sample_size(10).throughput(Throughput::Elements(DRAWS as u64));
    for (rows, width) in [(235, 2), (1000, 5), (50_000, 20)] {
        let (x, y) = synthetic(rows, width);
        let data =
            Dense::new(x.view().into(), y.view().into(), None, true).expect("the lengths match");
        let fit = fit(&data, &[0.5], Method::Auto, Runtime::SERIAL).expect("the fit succeeds");
        let mut coef = vec![0.0; DRAWS * width];
        for kind in [Kind::Exponential, Kind::Pairs, Kind::Wild, Kind::Gradient, Kind::Multiplier] {
            let id = BenchmarkId::new(format!("{kind:?}"), format!("{rows}x{width}"));
            let scheme = Scheme::by_row(kind, 0, rows);
            group.bench_function(id, |bencher| {
                bencher.iter(|| {
                    bootstrap(&data, &fit.proof, &scheme, &mut coef, Runtime::PARALLEL)
                        .expect("the draws succeed")
                })
            });
        }
    }
}

criterion_group!(benches, solvers, whole_process, bootstraps);
criterion_main!(benches);
