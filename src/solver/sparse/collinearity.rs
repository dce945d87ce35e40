//! The columns that earlier ones span, by elimination on the rows themselves.

use taufit_linalg::Runtime;
use taufit_linalg::hash::{stratified, uniform};

use super::basis::Basis;
use super::design::Design;
use super::echelon::{Echelon, Pivot};
use crate::Result;

/// A direction is null if it leaves every row less than this share of the terms that cancel.
pub(super) const ALIASED: f64 = 1e-10;
/// The same after a solve has failed. Such a direction can make the coefficients so large that
/// their rounding hides the sides of the rows.
pub(super) const NEARLY_ALIASED: f64 = 1e-7;
/// A row from the first sample is taken if this share of it is new, which keeps the factors tame.
const WELL_SPREAD: f64 = 1e-2;
/// Columns are in units of their typical entry. One this large calls for a second look.
const HUGE: f64 = 1e6;
/// Finding the *latest* aliased columns takes a null vector for each. Past this many entries in
/// all, the elimination's own choice stands.
const NULL_ENTRIES: usize = 1 << 24;

/// Drops the aliased columns, and returns the reduced columns that are kept.
///
/// The first `labelled` of them are effects, which are never dropped in favour of a column of X.
pub(super) fn drop_aliased(
    design: &mut Design,
    labelled: usize,
    share: f64,
    runtime: Runtime<'_>,
) -> Result<Vec<usize>> {
    let width = design.reduced_width();
    let (mut kept, in_order) = independent(design, share, runtime)?;
    if !in_order && 0 < labelled && labelled < width {
        let mut effects = design.clone();
        effects.retain_columns(&Vec::from_iter(0..labelled));
        let mut left = independent(&effects, share, runtime)?.0;
        left.extend(labelled..width);
        design.retain_columns(&left);
        kept = independent(design, share, runtime)?.0;
        design.retain_columns(&kept);
        return Ok(kept.iter().map(|&place| left[place]).collect());
    }
    if kept.len() < width {
        design.retain_columns(&kept);
    }
    Ok(kept)
}

/// Columns that span the rest, and whether they are the earliest that do.
fn independent(design: &Design, share: f64, runtime: Runtime<'_>) -> Result<(Vec<usize>, bool)> {
    let (rows, width) = (design.rows(), design.reduced_width());
    let mut basis = Basis::of_keys(design, design.starts[..design.groups()].to_vec());
    let count = rows.min(2 * width + 16);
    // Rows with one entry, such as penalties, settle their column without any fill.
    let lone = |&row: &usize| design.sparse.span(row..row + 1).len() + design.dense_width() == 1;
    basis.extend(&Vec::from_iter((design.group.len()..rows).filter(lone)), WELL_SPREAD, runtime)?;
    let sample = Vec::from_iter((0..count).map(|stratum| stratified(stratum, count, rows, 0)));
    basis.extend(&sample, WELL_SPREAD, runtime)?;
    basis.complete(|row| 1.0 + uniform(row as u64), share, runtime)?;
    if basis.missing() == 0 {
        return Ok((Vec::from_iter(0..width), true));
    }

    // A huge entry hides what else is new in its row. Rank does not depend on the units.
    if design.largest().iter().any(|&size| size > HUGE) {
        let mut scaled = design.clone();
        scaled.scale_by_largest();
        let other = independent(&scaled, share, runtime)?;
        if other.0.len() > basis.echelon.rank() {
            return Ok(other);
        }
    }

    // A column that is constant in every group is a null vector of its own.
    let mut varies = vec![false; width];
    for row in &basis.rows[design.groups()..] {
        let key = design.group_of(*row).map(|group| basis.rows[group]);
        let entries =
            design.entries(*row).chain(key.into_iter().flat_map(|key| design.entries(key)));
        entries.for_each(|(column, value)| varies[column] |= value != 0.0);
    }
    let is_free = |column: usize| basis.echelon.is_free(column);
    let tangled = Vec::from_iter((0..width).filter(|&column| is_free(column) && varies[column]));
    if tangled.len() * design.width() > NULL_ENTRIES || tangled.len().pow(2) > NULL_ENTRIES / 16 {
        return Ok(((0..width).filter(|&column| !is_free(column)).collect(), false));
    }
    let mut nulls = Echelon::new(width);
    for &free in &tangled {
        runtime.check()?;
        let null = basis.null_vector(|column| f64::from(column == free));
        let entries = null[design.groups()..].iter().copied().enumerate();
        nulls.offer(entries.filter(|&(_, value)| value != 0.0), 0.0, Pivot::Last);
    }
    Ok(((0..width).filter(|&column| varies[column] && nulls.is_free(column)).collect(), true))
}
