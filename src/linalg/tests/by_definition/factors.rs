//! Each factorisation, by multiplying it out.

use ndarray::{Array1, Array2, Axis};
use taufit_linalg::elimination::{Candidate, independent_rows};
use taufit_linalg::gram_schmidt::{GramSchmidt, Remainder};
use taufit_linalg::hash::uniform;
use taufit_linalg::single::SingleRows;
use taufit_linalg::sparse_cholesky::{Analysis, Pattern};
use taufit_linalg::{Runtime, Square, Triangle, kernels, symmetric};

use crate::{block_of, matrix};

/// A symmetric matrix with about this `share` of its entries, made definite by its diagonal.
fn definite(side: usize, share: f64) -> Array2<f64> {
    Array2::from_shape_fn((side, side), |(i, j)| {
        match uniform((1000 * i.min(j) + i.max(j)) as u64) {
            _ if i == j => (side + i) as f64,
            draw if draw < share => draw / share - 0.5,
            _ => 0.0,
        }
    })
}

fn square(matrix: &Array2<f64>) -> Square {
    let mut square = Square::zeros(matrix.ncols());
    matrix.indexed_iter().for_each(|((i, j), &entry)| square.column_mut(j)[i] = entry);
    square
}

fn entries<'a>(side: usize, column: impl Fn(usize) -> &'a [f64]) -> Array2<f64> {
    Array2::from_shape_fn((side, side), |(i, j)| column(j)[i])
}

fn dense(triangle: &Triangle) -> Array2<f64> {
    entries(triangle.side(), |j| triangle.column(j))
}

#[track_caller]
fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
) {
    let (found, expected) = (Vec::from_iter(found), Vec::from_iter(expected));
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.into_iter().zip(expected) {
        assert!((a - b).abs() <= 1e-9 * b.abs().max(1.0), "{a} is not {b}");
    }
}

#[test]
fn dense_factors_multiply_out() {
    for side in [1, 2, 7, 70] {
        let (matrix, vector) = (definite(side, 1.0), Array1::linspace(-1.0, 2.0, side));
        let (factor, root) =
            (square(&matrix).cholesky().unwrap(), square(&matrix).root_of_square());
        let (upper, inverse) = (dense(&factor), square(&matrix).inverse());
        assert_close(&upper.t().dot(&upper), &matrix);
        assert_close(&dense(&root).t().dot(&dense(&root)), &matrix.dot(&matrix));
        assert_close(&entries(side, |j| inverse.column(j)).dot(&matrix), &Array2::eye(side));
        assert_close(&dense(&root.divided_by(&factor)).dot(&upper), &dense(&root));
        let congruent = factor.congruent(&square(&matrix));
        assert_close(&entries(side, |j| congruent.column(j)), &upper.t().dot(&matrix).dot(&upper));

        assert_close(&factor.times(&vector.to_vec()), &upper.dot(&vector));
        assert_close(&factor.transposed_times(&vector.to_vec()), &upper.t().dot(&vector));
        let [mut once, mut twice] = [upper.dot(&vector).to_vec(), matrix.dot(&vector).to_vec()];
        factor.solve(&mut once);
        factor.solve_normal(&mut twice);
        assert_close(&once, &vector);
        assert_close(&twice, &vector);

        let (values, vectors) = symmetric::eigen(matrix.view()).unwrap();
        assert!(values.is_sorted());
        assert_close(
            &symmetric::product((&vectors * &Array1::from(values)).view(), vectors.t()),
            &matrix,
        );
    }
}

#[test]
fn a_singular_matrix_gets_a_ridge_and_a_zero_one_no_factor() {
    let ones = Array2::ones((3, 3));
    let upper = dense(&square(&ones).cholesky().unwrap());
    assert_close(&upper.t().dot(&upper), &ones);
    assert!(Square::zeros(3).cholesky().is_none());
}

fn sparse_solution(matrix: &Array2<f64>, right: &Array1<f64>) -> Array1<f64> {
    let mut pattern = Pattern { starts: vec![0], rows: Vec::new() };
    for j in 0..matrix.ncols() {
        pattern.rows.extend((0..=j).filter(|&i| i == j || matrix[[i, j]] != 0.0));
        pattern.starts.push(pattern.rows.len());
    }
    let mut values = vec![0.0; pattern.rows.len()];
    for ((i, j), &entry) in matrix.indexed_iter().filter(|&((i, j), &entry)| i <= j && entry != 0.0)
    {
        values[pattern.place(i, j)] = entry;
    }
    let (analysis, mut solution) = (Analysis::new(pattern).unwrap(), right.to_vec());
    analysis.factor(values, &matrix.diag().to_vec()).unwrap().solve(&mut solution);
    solution.into()
}

#[test]
fn a_sparse_factor_solves_in_any_units() {
    for (side, share) in [(1, 1.0), (9, 0.0), (9, 1.0), (60, 0.05), (200, 0.3)] {
        let units = Array1::from_shape_fn(side, |j| 1e20f64.powi(j as i32 % 3 - 1));
        let matrix = definite(side, share) * &units * units.view().insert_axis(Axis(1));
        let expected = Array1::linspace(-1.0, 2.0, side);
        assert_close(
            &(sparse_solution(&matrix, &matrix.dot(&(&expected / &units))) * units),
            &expected,
        );
    }
}

#[test]
fn a_sparse_factor_solves_a_singular_system_that_has_a_solution() {
    // The second column repeats the first, and the last is empty.
    let mut matrix =
        definite(6, 1.0).select(Axis(0), &[0, 0, 2, 3, 4, 5]).select(Axis(1), &[0, 0, 2, 3, 4, 5]);
    matrix.row_mut(5).fill(0.0);
    matrix.column_mut(5).fill(0.0);
    let right = matrix.dot(&Array1::linspace(-1.0, 2.0, 6));
    assert_close(&matrix.dot(&sparse_solution(&matrix, &right)), &right);
}

#[test]
fn a_wide_gram_matrix_is_the_weighted_product() {
    let x = matrix(70, 261);
    let (block, mut gram) = (block_of(&x), Square::zeros(261));
    kernels::add_gram(&block, block.column(0), &mut gram);
    gram.mirror();
    let weighted = &x * &x.column(0).insert_axis(Axis(1));
    assert_eq!(entries(261, |j| gram.column(j)), x.t().dot(&weighted));
}

#[test]
fn gram_schmidt_makes_the_kept_columns_orthonormal() {
    let (side, matrix) = (110, definite(110, 1.0));
    let (gram, mut kept) = (square(&matrix), Array2::zeros((side, 0)));
    let mut process = GramSchmidt::new(&gram);
    for column in 0..side {
        let Remainder { mut combination, square } = process.remainder(column);
        if column % 7 != 3 {
            combination.iter_mut().for_each(|entry| *entry /= square.sqrt());
            process.keep(&combination);
            combination.resize(side, 0.0);
            kept.push_column(Array1::from(combination).view()).unwrap();
        }
    }
    assert_close(&kept.t().dot(&matrix).dot(&kept), &Array2::eye(kept.ncols()));
}

#[test]
fn a_factor_in_single_precision_solves_to_several_digits() {
    let (x, ridge) = (matrix(250, 150), 300.0);
    let rows = SingleRows::new(&[block_of(&x)], None, Runtime::SERIAL).unwrap();
    let chosen = Vec::from_iter(20..230);
    let weights = Array1::linspace(0.5, 2.0, chosen.len());
    let factor = rows.factor(&chosen, &weights.to_vec(), ridge, Runtime::PARALLEL);
    let vector = Array1::linspace(-1.0, 2.0, 150);
    let solution = Array1::from(factor.unwrap().unwrap().solve(&vector.to_vec()));
    let picked = x.select(Axis(0), &chosen);
    let product = picked.t().dot(&(picked.dot(&solution) * weights)) + ridge * solution;
    assert!((product - vector).iter().all(|error| error.abs() < 1e-3));
}

#[test]
fn elimination_prefers_heavy_rows_and_leaves_out_dependent_ones() {
    let x = ndarray::array![[1.0, 1.0, 0.0], [2.0, 2.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]];
    let choose = |weights: &[f64]| {
        let candidates = weights.iter().enumerate().map(|(row, &weight)| Candidate { row, weight });
        independent_rows(&[block_of(&x)], 3, &Vec::from_iter(candidates), 1e-10)
    };
    assert_eq!(choose(&[1.0, 0.1, 0.1, 0.1]), [Some(0), Some(3), Some(2)]);
    assert_eq!(choose(&[1.0, 1.0, 1.0]), [Some(1), None, Some(2)]);
}
