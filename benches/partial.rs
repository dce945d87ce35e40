//! Isotonic regression on each kind of partial order, on one thread. Throughput is in nodes.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array1, Array2, Axis};
use taufit::isotonic::partial::{Choice, Problem, Surface};
use taufit::isotonic::{Loss, Model};
use taufit::linalg::Runtime;
use taufit::linalg::hash::uniform;

const SIDE: usize = 150;
const NODES: usize = SIDE * SIDE;
const RUNTIME: Runtime<'_> = Runtime::SERIAL;

fn points(width: usize) -> Array2<f64> {
    Array2::from_shape_fn((NODES, width), |(row, column)| uniform((column * NODES + row) as u64))
}

fn with_noise(trend: impl Fn(usize) -> f64) -> Array1<f64> {
    Array1::from_shape_fn(NODES, |node| trend(node) + uniform(!(node as u64)))
}

fn problem(y: &Array1<f64>, loss: Loss) -> Problem<'_> {
    Problem { y: y.view().into(), weights: None, loss, bounds: Model::default().bounds }
}

/// Five edges for each node, none longer than `reach`.
fn edges(reach: usize) -> Array2<i64> {
    Array2::from_shape_fn((5 * NODES, 2), |(edge, end)| {
        let length = 1 + (uniform(2 * edge as u64) * reach as f64) as usize;
        ((uniform(2 * edge as u64 + 1) * (NODES - length) as f64) as usize + end * length) as i64
    })
}

fn orders(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("partial");
    group.throughput(Throughput::Elements(NODES as u64)).sample_size(10);
    for (name, loss) in
        [("squared", Loss::Squared), ("median", Loss::Quantile(0.5)), ("max", Loss::Maximum)]
    {
        let mut time =
            |order: &str,
             y: Array1<f64>,
             fit: &dyn Fn(&Problem<'_>) -> taufit::linalg::Result<Vec<f64>>| {
                group.bench_function(BenchmarkId::new(order, name), |bencher| {
                    bencher.iter(|| fit(&problem(&y, loss)).expect("the fit succeeds"))
                });
            };
        let y = with_noise(|cell| (cell / SIDE + cell % SIDE) as f64 / SIDE as f64);
        time("grid", y, &|problem| problem.on_grid(&[SIDE; 2], &[true; 2], RUNTIME));
        for (order, edges) in [("band", edges(10)), ("random graph", edges(NODES - 1))] {
            let y = with_noise(|node| node as f64 / NODES as f64);
            time(order, y, &|problem| problem.on_dag(edges.view(), RUNTIME));
        }
        for (order, x) in [("plane", points(2)), ("space", points(3))] {
            let (y, increasing) = (with_noise(|row| x.row(row).sum()), vec![true; x.ncols()]);
            time(order, y, &|problem| problem.on_points(&x.view().into(), &increasing, RUNTIME));
        }
    }

    let (x, mut out) = (points(2), vec![0.0; NODES]);
    let y = x.sum_axis(Axis(1)).to_vec();
    let surface = Surface::new(&x.view().into(), &y, &[true; 2]).expect("the points are finite");
    let new = 1.0 - x;
    group.bench_function("predict", |bencher| {
        bencher.iter(|| surface.predict(&new.view().into(), Choice::Middle, &mut out, RUNTIME))
    });
}

criterion_group!(benches, orders);
criterion_main!(benches);
