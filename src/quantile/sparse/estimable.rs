//! Which sums of fixed effects the rows determine.
//!
//! Let `D` hold a dummy for every label. A new row's sum of effects is estimable exactly when its
//! dummies are orthogonal to the null space of `D`, and one random vector of that space tests it.
//! The vector comes from sparse elimination modulo a prime, so there is no rounding and no
//! tolerance. A sum that is not estimable passes the test with a chance of 1 in [`PRIME`].

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use taufit_linalg::hash::{GOLDEN, mix};
use taufit_linalg::memory::ensure_room;
use taufit_linalg::{Runtime, require};

use crate::Result;

/// The largest prime below 2^53, so that any reader of JSON holds its residues exactly.
pub const PRIME: u64 = (1 << 53) - 111;

#[derive(Clone, Copy)]
struct Term {
    label: usize,
    factor: u64,
}

/// Terms that sum to zero, by increasing label.
type Equation = Vec<Term>;

/// Returns a key below [`PRIME`] for each label. A combination of labels is estimable exactly when
/// its keys sum to a multiple of that.
///
/// `rows` holds `sets` increasing labels for each row; the labels of all sets are numbered together.
pub fn null_keys(
    rows: &[usize],
    sets: usize,
    labels: usize,
    runtime: Runtime<'_>,
) -> Result<Vec<u64>> {
    let is_row = |row: &[usize]| row.is_sorted_by(|a, b| a < b) && row[row.len() - 1] < labels;
    require(sets > 0 && rows.chunks(sets).all(is_row), || "a row's labels must rise".into())?;
    ensure_room(8.0 * (rows.len() as f64 + labels as f64))?;
    let equation = |row: &[usize]| row.iter().map(|&label| Term { label, factor: 1 }).collect();
    let solved = eliminate(rows.chunks(sets).map(equation).collect(), labels, runtime)?;

    let random = |label: u64| mix(mix(label.wrapping_add(GOLDEN))) % PRIME;
    let mut keys = Vec::from_iter((0..labels as u64).map(random));
    for (label, equation) in solved.iter().rev() {
        let others = equation.iter().filter(|term| term.label != *label);
        keys[*label] =
            others.fold(0, |sum, term| (sum + times(term.factor, keys[term.label])) % PRIME);
    }
    Ok(keys)
}

/// Returns the labels in the order of their elimination, each with an equation in which its factor
/// is -1 and no earlier one appears.
///
/// The label in the fewest equations goes first, so that a tree of labels causes no fill. Among
/// equals, the one that has waited longest does, so that a chain is merged in pairs.
fn eliminate(
    mut equations: Vec<Equation>,
    labels: usize,
    runtime: Runtime<'_>,
) -> Result<Vec<(usize, Equation)>> {
    // The equations that each label has ever been in, and the number that it is in now.
    let mut holders = vec![Vec::new(); labels];
    for (row, equation) in equations.iter().enumerate() {
        equation.iter().for_each(|term| holders[term.label].push(row));
    }
    let mut counts = Vec::from_iter(holders.iter().map(Vec::len));
    // The step at which each label last changed. Older entries of the queue are stale.
    let mut changed = vec![0; labels];
    let mut queue = BinaryHeap::from_iter((0..labels).map(|j| Reverse((counts[j], 0, j))));
    let mut solved = Vec::new();

    while let Some(Reverse((_, step, label))) = queue.pop() {
        if step != changed[label] {
            continue;
        }
        let mut rows = std::mem::take(&mut holders[label]);
        rows.retain(|&row| factor_of(&equations[row], label) != 0);
        let Some(&shortest) = rows.iter().min_by_key(|&&row| equations[row].len()) else {
            continue;
        };
        let mut pivot = std::mem::take(&mut equations[shortest]);
        let scale = PRIME - inverse(factor_of(&pivot, label));
        pivot.iter_mut().for_each(|term| term.factor = times(term.factor, scale));

        for row in rows {
            runtime.check()?;
            let (old, multiple) = (&equations[row], factor_of(&equations[row], label));
            if multiple == 0 {
                continue;
            }
            equations[row] = add_multiple(old, multiple, &pivot, |label, enters| {
                if enters {
                    counts[label] += 1;
                    holders[label].push(row);
                } else {
                    counts[label] -= 1;
                }
            });
        }
        for term in pivot.iter().filter(|term| term.label != label) {
            counts[term.label] -= 1;
            changed[term.label] = solved.len() + 1;
            queue.push(Reverse((counts[term.label], changed[term.label], term.label)));
        }
        solved.push((label, pivot));
    }
    Ok(solved)
}

/// Returns `equation + multiple * pivot`, and reports each label that enters or leaves it.
fn add_multiple(
    equation: &[Term],
    multiple: u64,
    pivot: &[Term],
    mut report: impl FnMut(usize, bool),
) -> Equation {
    let (mut sum, mut own) = (Vec::with_capacity(equation.len() + pivot.len()), equation);
    for &Term { label, factor } in pivot {
        let mut before = 0;
        while let [term, rest @ ..] = own {
            match term.label.cmp(&label) {
                Ordering::Less => sum.push(*term),
                Ordering::Equal => before = term.factor,
                Ordering::Greater => break,
            }
            own = rest;
        }
        let factor = (before + times(multiple, factor)) % PRIME;
        if factor != 0 {
            sum.push(Term { label, factor });
        }
        if before == 0 || factor == 0 {
            report(label, before == 0);
        }
    }
    sum.extend(own);
    sum
}

fn factor_of(equation: &[Term], label: usize) -> u64 {
    equation.binary_search_by_key(&label, |term| term.label).map_or(0, |at| equation[at].factor)
}

fn times(a: u64, b: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(PRIME)) as u64
}

/// By Euclid's algorithm, which takes a step or two for the usual factors of 1 and -1.
fn inverse(value: u64) -> u64 {
    // Each remainder is its factor times `value`, modulo the prime.
    let (mut remainders, mut factors) = ([PRIME as i64, value as i64], [0, 1]);
    while remainders[1] > 1 {
        let quotient = remainders[0] / remainders[1];
        remainders = [remainders[1], remainders[0] - quotient * remainders[1]];
        factors = [factors[1], factors[0] - quotient * factors[1]];
    }
    factors[1].rem_euclid(PRIME as i64) as u64
}
