//! Isotonic regression on a line: each loss and shape of data, sorting, and prediction.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array1;
use taufit::isotonic::{Curve, Loss, Model, Series, Shape, fit, knots};
use taufit::linalg::Runtime;
use taufit::linalg::hash::uniform;

const ROWS: usize = 1_000_000;

/// `make` is given each row's place in (0, 1) and a uniform number.
fn column(make: fn(f64, f64) -> f64) -> Array1<f64> {
    Array1::from_shape_fn(ROWS, |row| make(row as f64 / ROWS as f64, uniform(row as u64)))
}

fn in_order(criterion: &mut Criterion) {
    let noisy = column(|place, noise| place + 3.0 * noise);
    let others = [
        ("sorted", column(|place, _| place)),
        ("reversed", column(|place, _| -place)),
        ("sawtooth", column(|place, _| (1e4 * place).fract())),
        ("binary", column(|place, noise| f64::from(noise < place))),
    ];
    let squared = Model::default();
    let models = [
        ("noisy", squared),
        ("median", Model { loss: Loss::Quantile(0.5), ..squared }),
        ("maximum", Model { loss: Loss::Maximum, ..squared }),
        ("peak", Model { shape: Shape::Peak, ..squared }),
    ];
    let cases = models.map(|(name, model)| (name, &noisy, model));
    let (mut group, mut out) = (criterion.benchmark_group("isotonic"), vec![0.0; ROWS]);
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(20);
    for (name, y, model) in
        cases.into_iter().chain(others.iter().map(|(name, y)| (*name, y, squared)))
    {
        let series = Series::new(y.view().into(), None, None).expect("there are rows");
        group.bench_function(name, |bencher| {
            bencher.iter(|| fit(&series, model, &mut out, Runtime::PARALLEL))
        });
    }
}

fn on_scores(criterion: &mut Criterion) {
    let (mut group, mut out) = (criterion.benchmark_group("curve"), vec![0.0; ROWS]);
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(20);
    for (name, x) in
        [("uniform", column(|_, noise| noise)), ("skewed", column(|_, noise| noise.powi(12)))]
    {
        let y = Array1::from_shape_fn(ROWS, |row| uniform((ROWS + row) as u64) < x[row]);
        let series =
            Series::new(y.view().into(), Some(x.view().into()), None).expect("the lengths match");
        let fit =
            || knots(&series, Model::default(), Runtime::PARALLEL).expect("the data is valid");
        group.bench_function(BenchmarkId::new("fit", name), |bencher| bencher.iter(fit));
        let knots = fit();
        let curve = Curve::new(&knots.x, &knots.y, false).expect("a fit has knots");
        group.bench_function(BenchmarkId::new("predict", name), |bencher| {
            bencher.iter(|| curve.evaluate(&x.view().into(), &mut out, Runtime::PARALLEL))
        });
    }
}

criterion_group!(benches, in_order, on_scores);
criterion_main!(benches);
