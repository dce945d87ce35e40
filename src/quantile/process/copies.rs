//! The rank scores of the caller's rows, from those of their distinct rows.

use taufit_linalg::Runtime;
use taufit_solver::data::distinct::{Distinct, Member};

use super::scores::Scores;
use crate::Result;

/// The copies of one distinct row. Their scores are 1 up to one of them, and 0 after it.
#[derive(Clone, Default)]
struct Queue {
    /// Each copy of positive weight, and the weight of those before it.
    rows: Vec<(usize, f64)>,
    weight: f64,
    /// The place of the copy whose score is between, once there are scores.
    between: Option<usize>,
}

/// Shares out each score so that a change of it touches only as many copies as it must.
pub(super) fn share_scores(
    merged: &Scores,
    distinct: &Distinct,
    members: &[Member],
    runtime: Runtime<'_>,
) -> Result<Scores> {
    let mut queues = vec![Queue::default(); distinct.weights.len()];
    for (row, member) in members.iter().enumerate().filter(|(_, member)| member.weight > 0.0) {
        let queue = &mut queues[member.place as usize];
        queue.rows.push((row, queue.weight));
        queue.weight += member.weight;
    }
    let (mut scores, mut done) = (Scores::default(), 0);
    for &end in &merged.ends {
        runtime.check()?;
        for at in done..end as usize {
            let (queue, score) = (&mut queues[merged.rows[at] as usize], merged.values[at]);
            let raised = if score < 1.0 { score * queue.weight } else { f64::INFINITY };
            let between = queue.rows.partition_point(|&(_, before)| before < raised).max(1) - 1;
            let changed = match queue.between.replace(between) {
                Some(last) => &queue.rows[last.min(between)..=last.max(between)],
                None => &queue.rows,
            };
            for &(row, before) in changed {
                scores.set(row, (raised - before) / members[row].weight);
            }
        }
        scores.ends.push(scores.rows.len() as u64);
        done = end as usize;
    }
    Ok(scores)
}
