//! Each kernel on one block in cache, and reading blocks from memory. Throughput is in rows.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array2, ShapeBuilder};
use taufit::linalg::hash::uniform;
use taufit::linalg::select::{self, Weighted};
use taufit::linalg::{BLOCK_ROWS, Block, Square, Strip, Table, Triangle, kernels};

const WIDTHS: [usize; 4] = [2, 10, 50, 200];

fn random_block(width: usize) -> Block {
    let mut block = Block::zeros(BLOCK_ROWS, width, 0);
    for column in 0..width {
        for (row, value) in block.column_mut(column).iter_mut().enumerate() {
            *value = uniform((column * BLOCK_ROWS + row) as u64);
        }
    }
    block
}

fn on_a_block(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("block");
    group.throughput(Throughput::Elements(BLOCK_ROWS as u64));
    for width in WIDTHS {
        let (block, mut other) = (random_block(width), random_block(width));
        let (coef, per_row) = (vec![0.5; width], block.column(0));
        let triangle = Triangle::new(Square::identity(width));
        let (mut strip, mut sums, mut gram) =
            (Strip::default(), coef.clone(), Square::zeros(width));
        let mut time = |name: &str, kernel: &mut dyn FnMut(&Block)| {
            let id = BenchmarkId::new(name, width);
            group.bench_function(id, |bencher| bencher.iter(|| kernel(black_box(&block))));
        };
        time("product", &mut |x| kernels::product(x, &coef, &mut strip));
        time("absolute_product", &mut |x| kernels::absolute_product(x, &coef, &mut strip));
        time("precise_residuals", &mut |x| {
            kernels::precise_residuals(x, per_row, &coef, &mut strip)
        });
        time("transposed_product", &mut |x| kernels::add_transposed_product(x, per_row, &mut sums));
        time("gram", &mut |x| kernels::add_gram(x, per_row, &mut gram));
        time("transform", &mut |x| kernels::transform(x, &triangle, &mut other));
        time("row_lengths", &mut |x| kernels::row_lengths(x, &triangle, 0.0, &mut strip));
    }
}

fn reading(criterion: &mut Criterion) {
    const ROWS: usize = 4096 * BLOCK_ROWS;
    let mut group = criterion.benchmark_group("read");
    group.throughput(Throughput::Elements(ROWS as u64)).sample_size(20);
    for (order, fortran) in [("C", false), ("Fortran", true)] {
        for width in [10, 50] {
            let x = Array2::from_elem((ROWS, width).set_f(fortran), 1.0);
            let (table, mut block) = (Table::from(x.view()), random_block(width));
            group.bench_function(BenchmarkId::new(order, width), |bencher| {
                bencher.iter(|| {
                    for start in (0..ROWS).step_by(BLOCK_ROWS) {
                        black_box(table.read_checked(
                            &[],
                            start..start + BLOCK_ROWS,
                            &mut block,
                            0,
                        ));
                    }
                })
            });
        }
    }
}

fn selection(criterion: &mut Criterion) {
    let item = |index| Weighted { key: uniform(index as u64).to_bits(), weight: 1.0, index };
    let items: Vec<Weighted> = (0..1000).map(item).collect();
    criterion.bench_function("weighted_selection/1000", |bencher| {
        bencher.iter(|| select::weighted(&mut items.clone(), 300.0))
    });
}

criterion_group!(benches, on_a_block, reading, selection);
criterion_main!(benches);
