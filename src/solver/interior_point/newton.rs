//! The Newton equations `Z'QZ db = Z'd + c` of Frisch-Newton, and their direct solution.

use std::borrow::Cow;

use taufit_linalg::kernels::product;
use taufit_linalg::square::{add_scaled, dot};
use taufit_linalg::{Block, Runtime, Triangle};

use super::passes::{self, Equations};
use crate::Result;
use crate::data::pass::{block_cost, triangle_cost};
use crate::data::rows::Rows;
use crate::problem::{Context, Linear};

/// What the equations of one iteration are made from.
pub(super) struct Iteration<'a> {
    /// The rows' iterates, which have yet to take the last step.
    pub states: &'a mut [Block],
    pub last_step: f64,
    pub softness: f64,
    /// The coefficients are `start + transform moved`.
    pub start: &'a [f64],
    pub moved: &'a [f64],
}

/// A solution of the equations, in the coordinates of `Z`.
pub(super) struct Direction {
    pub change: Vec<f64>,
    /// How fast the barrier falls along it at first.
    pub decrement: f64,
    /// What the linear term adds to that rate.
    pub pull: f64,
    /// What pinned rows add to that rate, along the step and infinitely far on.
    pub pinned_pull: f64,
    pub pinned_final: f64,
}

/// A way to solve the equations.
pub(super) trait Newton: Sync {
    /// The error of a rise, as a share of the length of the direction, where that matters.
    const ROUNDING: f64;

    /// `Z = X transform`.
    fn transform(&self) -> &Triangle;

    /// Takes the last step, and finds the next direction. `None` if the equations are singular.
    fn direction(&mut self, context: &Context<'_>, at: Iteration<'_>) -> Result<Option<Direction>>;

    /// How fast the last direction raises the fitted values of one block.
    fn rises(&self, index: usize, out: &mut [f64]);
}

/// Forms `Z'QZ` from all the rows, and factors it.
pub(super) struct Direct<'a> {
    transform: Cow<'a, Triangle>,
    /// `Z` is these columns times these scales.
    design: Cow<'a, [Block]>,
    scales: Vec<f64>,
    /// `c`, in the coordinates of `Z`.
    linear: Vec<f64>,
    /// The last factor, and the last direction times the scales.
    factor: Option<Triangle>,
    scaled_direction: Vec<f64>,
}

impl<'a> Direct<'a> {
    pub fn new(context: &Context<'a>, rows: &'a Rows, linear: &Linear) -> Result<Self> {
        let whitening = context.whitening;
        let (transform, design, scales) = if whitening.is_ill_conditioned() {
            let whitened = rows.transformed(&whitening.transform, 0, context.runtime)?;
            (Cow::Borrowed(&whitening.transform), whitened.into(), vec![1.0; rows.width])
        } else {
            let scales: Vec<f64> = whitening.sizes.iter().map(|size| 1.0 / size).collect();
            (Cow::Owned(Triangle::diagonal(&scales)), Cow::from(&rows.blocks), scales)
        };
        let linear = transform.transposed_times(&linear.sum);
        Ok(Self { transform, design, scales, linear, factor: None, scaled_direction: Vec::new() })
    }

    /// The length of `x' metric` is how far a row's fitted value moves before the barrier objects.
    pub fn metric(self) -> Triangle {
        match self.factor {
            Some(factor) => self.transform.divided_by(&factor),
            None => self.transform.into_owned(),
        }
    }

    fn scaled(&self, vector: &[f64]) -> Vec<f64> {
        vector.iter().zip(&self.scales).map(|(entry, scale)| entry * scale).collect()
    }

    fn equations(&self, at: &mut Iteration<'_>, runtime: Runtime<'_>) -> Result<Equations> {
        let (step, softness, width) = (at.last_step, at.softness, self.scales.len());
        let visit = |sums: &mut Equations, index: usize, state: &mut Block| -> Result<()> {
            passes::advance(state, &self.design[index], step, softness, sums);
            Ok(())
        };
        let (cost, empty) = (block_cost(width, triangle_cost(width)), || Equations::new(width));
        let Equations { mut gram, gradient } =
            runtime.fold(at.states, cost, empty, visit, Equations::merge)?;
        gram.scale_both_sides(&self.scales);
        let mut gradient = self.scaled(&gradient);
        add_scaled(&mut gradient, 1.0, &self.linear);
        Ok(Equations { gram, gradient })
    }
}

impl Newton for Direct<'_> {
    const ROUNDING: f64 = 0.0;

    fn transform(&self) -> &Triangle {
        &self.transform
    }

    fn direction(
        &mut self,
        context: &Context<'_>,
        mut at: Iteration<'_>,
    ) -> Result<Option<Direction>> {
        let Equations { gram, mut gradient } = self.equations(&mut at, context.runtime)?;
        let Some(factor) = gram.cholesky() else { return Ok(None) };
        let (mut change, mut pinned_pull, mut pinned_final) = (gradient.clone(), 0.0, 0.0);
        if let Some(pinned) = context.pinned {
            let (transform, own) = (&*self.transform, change);
            let mut centre = transform.times(at.moved);
            add_scaled(&mut centre, 1.0, at.start);
            change =
                pinned.newton_step(&centre, transform, &gram, &mut gradient, context.runtime)?;
            pinned_pull = dot(&gradient, &change) - dot(&own, &change);
            pinned_final = pinned.final_descent(&transform.times(&change));
        } else {
            factor.solve_normal(&mut change);
        }
        (self.factor, self.scaled_direction) = (Some(factor), self.scaled(&change));
        let (decrement, pull) = (dot(&gradient, &change), dot(&self.linear, &change));
        Ok(Some(Direction { change, decrement, pull, pinned_pull, pinned_final }))
    }

    fn rises(&self, index: usize, out: &mut [f64]) {
        product(&self.design[index], &self.scaled_direction, out);
    }
}
