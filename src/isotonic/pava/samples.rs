//! For the tests: series of the shapes that take different paths through the fit.

use crate::by_definition::Random;
use crate::observation::Observation;

/// Each shape with equal weights, and with unequal ones.
pub fn samples(len: usize, random: &mut Random) -> Vec<Vec<Observation>> {
    let shapes: [fn(f64, f64, f64) -> f64; 10] = [
        |place, _, noise| place + 3.0 * noise,
        |place, _, noise| 1e6 + place + noise,
        |place, _, _| place,
        |place, _, _| -place,
        |place, _, noise| f64::from(noise < place),
        |_, row, noise| row + 3.0 * noise,
        |_, row, noise| row + 1.1 * noise,
        |place, row, _| place + row % 10.0,
        |_, row, _| row % 1500.0,
        |place, _, _| if place < 0.999 { place } else { -100.0 },
    ];
    let mut series = |shape: fn(f64, f64, f64) -> f64, spread: f64| -> Vec<Observation> {
        let row = |row: usize| Observation {
            y: shape(row as f64 / len as f64, row as f64, random.uniform()),
            weight: spread.powf(random.uniform()),
        };
        (0..len).map(row).collect()
    };
    shapes.into_iter().flat_map(|shape| [series(shape, 1.0), series(shape, 100.0)]).collect()
}
