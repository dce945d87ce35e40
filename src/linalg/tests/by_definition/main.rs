//! Each fast routine against its definition, on shapes that leave partial vectors and tiles.

mod factors;
mod runtime;
mod selection;
mod vectors;

use ndarray::{Array2, Axis, ShapeBuilder, s};
use taufit_linalg::hash::{stratified, uniform};
use taufit_linalg::{BLOCK_ROWS, Block, Mask, Square, Strip, Table, Triangle, kernels};

/// Small whole numbers, so that every sum of products is exact in any order.
fn whole(key: usize) -> f64 {
    (uniform(key as u64) * 17.0).floor() - 8.0
}

fn matrix(rows: usize, width: usize) -> Array2<f64> {
    Array2::from_shape_fn((rows, width), |(i, j)| whole(1000 * i + j))
}

fn block_of(x: &Array2<f64>) -> Block {
    let mut block = Block::zeros(x.nrows(), x.ncols(), 0);
    Table::from(x.view()).read(0..x.nrows(), &mut block, 0);
    block
}

fn to_matrix(block: &Block) -> Array2<f64> {
    Array2::from_shape_fn((block.len(), block.width()), |(i, j)| block.column(j)[i])
}

fn shapes() -> impl Iterator<Item = (usize, usize)> {
    [1, 7, 33, BLOCK_ROWS]
        .into_iter()
        .flat_map(|rows| (1..=14).chain([19]).map(move |width| (rows, width)))
}

#[test]
fn products_match_their_definitions() {
    for (rows, width) in shapes() {
        let x = matrix(rows, width);
        let (block, mut out) = (block_of(&x), Strip::default());
        let coef = ndarray::Array1::from_shape_fn(width, whole);
        kernels::product(&block, coef.as_slice().unwrap(), &mut out);
        assert_eq!(out[..rows], x.dot(&coef).to_vec());
        kernels::absolute_product(&block, coef.as_slice().unwrap(), &mut out);
        assert_eq!(out[..rows], x.abs().dot(&coef.abs()).to_vec());

        let mut sums = vec![0.0; width];
        kernels::add_transposed_product(&block, block.column(0), &mut sums);
        assert_eq!(sums, x.t().dot(&x.column(0)).to_vec());

        let [mut first, mut last] = [vec![0.0; width], vec![0.0; width]];
        kernels::add_transposed_products(
            &block,
            [block.column(0), block.column(width - 1)],
            [&mut first, &mut last],
        );
        assert_eq!((first, last), (sums, x.t().dot(&x.column(width - 1)).to_vec()));

        let mut gram = Square::zeros(width);
        kernels::add_gram(&block, block.column(0), &mut gram);
        let expected = x.t().dot(&(&x * &x.slice(s![.., ..1])));
        for j in 0..width {
            assert_eq!(gram.column(j)[..=j], expected.slice(s![..=j, j]).to_vec());
        }
    }
}

#[test]
fn transforms_match_their_definitions() {
    for (rows, width) in shapes() {
        let x = matrix(rows, width);
        let upper =
            Array2::from_shape_fn(
                (width, width),
                |(i, j)| if i <= j { whole(i + 50 * j) } else { 0.0 },
            );
        let mut square = Square::zeros(width);
        (0..width).for_each(|j| square.column_mut(j).copy_from_slice(&upper.column(j).to_vec()));
        let (block, triangle, expected) = (block_of(&x), Triangle::new(square), x.dot(&upper));

        let (mut out, mut lengths) = (block.clone(), Strip::default());
        kernels::transform(&block, &triangle, &mut out);
        assert_eq!(to_matrix(&out), expected);
        let kept = |(i, j)| if i == 0 || i == j { upper[[i, j]] } else { 0.0 };
        let arrow = (triangle.arrow(), x.dot(&Array2::from_shape_fn(upper.dim(), kept)));
        for (triangle, expected) in [arrow, (triangle, expected)] {
            let expected = expected.map_axis(Axis(1), |row| row.dot(&row).sqrt().max(3.0)).to_vec();
            kernels::row_lengths(&block, &triangle, 3.0, &mut lengths);
            assert_eq!(lengths[..rows], expected);

            let (coef, [mut lengths, mut fitted]) =
                (upper.row(0).to_vec(), <[Strip; 2]>::default());
            let product = Some((&coef[..], &mut fitted[..]));
            kernels::lengths_and_product(&block, &triangle, 3.0, &mut lengths, product);
            assert_eq!(lengths[..rows], expected);
            assert_eq!(fitted[..rows], x.dot(&upper.row(0)).to_vec());
        }
    }
}

#[test]
fn a_block_takes_the_rows_of_a_mask() {
    let x = matrix(BLOCK_ROWS, 5);
    let source = block_of(&x);
    for count in (0..20).chain([100, BLOCK_ROWS - 1, BLOCK_ROWS]) {
        let mut listed = Vec::from_iter((0..count).map(|k| stratified(k, count, BLOCK_ROWS, 2)));
        let (mut mask, mut block) = (Mask::default(), Block::empty(5, 0));
        listed.iter().for_each(|&row| mask.insert(row, 1));
        block.extend(&source, mask.rows(&mut [0; BLOCK_ROWS]));
        if count < BLOCK_ROWS {
            block.extend(&source, &[7]);
            listed.push(7);
        }
        assert_eq!(to_matrix(&block), x.select(Axis(0), &listed));
        assert!((0..5).all(|j| block.column(j)[block.len()..].iter().all(|&pad| pad == 0.0)));
    }
}

#[test]
fn precise_residuals_survive_cancellation() {
    let block = block_of(&ndarray::array![[1e30, 1.0 + f64::EPSILON, -1e30]]);
    let (mut y, mut out) = (Strip::default(), Strip::default());
    y[0] = 1.0;
    kernels::precise_residuals(&block, &y, &[1.0, 0.5, 1.0], &mut out);
    assert!((out[0] - 0.5).abs() <= f64::EPSILON);
    kernels::precise_residuals(&block, &y, &[0.0, 1.0 - f64::EPSILON, 0.0], &mut out);
    assert_eq!(out[0], f64::EPSILON * f64::EPSILON);
}

#[test]
fn every_layout_reads_and_gathers_the_same() {
    for width in [1, 2, 3, 4, 7] {
        let x = matrix(300, width);
        let mut fortran = Array2::zeros(x.raw_dim().f());
        fortran.assign(&x);
        let (single, wide) = (x.mapv(|value| value as f32), matrix(300, width + 2));
        let reversed = x.slice(s![..;-1, ..]).to_owned();
        let columns = Table::Columns(x.columns().into_iter().map(Into::into).collect());
        let views =
            [x.view(), fortran.view(), wide.slice(s![.., ..width]), reversed.slice(s![..;-1, ..])];
        let picked: Vec<usize> = (0..70).map(|k| stratified(k, 70, 300, 1)).collect();
        for table in views.map(Table::from).into_iter().chain([single.view().into(), columns]) {
            let mut block = Block::zeros(70, width, 0);
            table.read(230..300, &mut block, 0);
            assert_eq!(to_matrix(&block), x.slice(s![230.., ..]));
            let sum = table.read_checked(&[], 230..300, &mut block, 0);
            assert_eq!(sum, Table::from(x.view()).read_checked(&[], 230..300, &mut block, 0));
            table.gather(&picked, &mut block, 0);
            assert_eq!(to_matrix(&block), x.select(Axis(0), &picked));
        }
    }
}

#[test]
fn checksum_sees_changes_swaps_and_bad_values() {
    let x = matrix(100, 3);
    let sum = |change: &dyn Fn(&mut Array2<f64>)| {
        let mut x = x.clone();
        change(&mut x);
        Table::from(x.view()).read_checked(&[], 0..100, &mut Block::zeros(100, 3, 0), 0)
    };
    let original = sum(&|_| ());
    assert!(original.is_some());
    assert_ne!(sum(&|x| x[[99, 2]] = x[[99, 2]].next_up()), original);
    assert_ne!(sum(&|x| x.mapv_inplace(|value| -value)), original);
    assert_ne!(sum(&|x| x.invert_axis(Axis(0))), original);
    assert_eq!(sum(&|x| x[[5, 1]] = f64::NAN), None);
    assert_eq!(sum(&|x| x[[0, 0]] = f64::NEG_INFINITY), None);
}

#[test]
fn ranges_see_every_place_of_a_partial_vector() {
    for len in 1..70 {
        for place in 0..len {
            let mut values = vec![2.0; len];
            for extreme in [-5.0, 7.0] {
                values[place] = extreme;
                let other = if len > 1 { 2.0 } else { extreme };
                let expected = (f64::min(extreme, other), f64::max(extreme, other));
                assert_eq!(kernels::finite_range(&values), Some(expected));
            }
            values[place] = f64::NAN;
            assert_eq!(kernels::finite_range(&values), None);
        }
    }
}

#[test]
fn a_total_keeps_small_terms_beside_a_huge_one() {
    let [mut first, mut second] = [taufit_linalg::Total::default(); 2];
    [1.0, 1e30, 2.0].into_iter().for_each(|term| first.add(term));
    [4.0, -1e30, 8.0].into_iter().for_each(|term| second.add(term));
    first.merge(second);
    assert_eq!(first.value(), 15.0);
}
