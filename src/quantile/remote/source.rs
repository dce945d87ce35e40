//! Rows that other processes hold, as a row source.

use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use taufit_linalg::{Interrupted, Runtime};
use taufit_solver::RowSource;
use taufit_solver::data::field;
use taufit_solver::data::pass::Pass;
use taufit_solver::data::rows::Rows;
use taufit_solver::data::units::View;
use taufit_solver::data::wire::{decode, encode};

use super::request::{Order, Request};
use crate::{Error, Result};

/// There is room for this many rows a column at least, or a thinned band would gain too little.
const LEAST_ROOM: usize = 400;
/// Jobs that share reads may together bring back this many times the room, and are at most this many.
const SHARED_ROOM: usize = 8;
const MOST_ABREAST: usize = 128;

/// Reads every partition once, and returns the merged answer to each request; see [`super::Partition`].
///
/// If rows are listed, only the partitions that hold them need be read. A partition that differs
/// from an earlier read of it must be an error. It is called on the thread that began the work.
pub type Transport<'a> =
    dyn Fn(Vec<Vec<u8>>, Option<Vec<usize>>) -> Result<Vec<Vec<u8>>> + Sync + 'a;

pub struct Remote<'a> {
    rows: usize,
    width: usize,
    room: usize,
    transport: &'a Transport<'a>,
    /// Where requests wait for each other while jobs run abreast.
    queue: Mutex<Option<Sender<Message>>>,
    /// The last sample with its size and seed. A survey asks again for each rare column.
    drawn: Mutex<Option<((usize, u64), Rows)>>,
}

enum Message {
    Ask(Request, Sender<Result<Vec<u8>>>),
    Done,
}

/// Reports the end of a job, even one that panics.
struct Running(Sender<Message>);

impl Drop for Running {
    fn drop(&mut self) {
        drop(self.0.send(Message::Done));
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl<'a> Remote<'a> {
    /// A read aims to bring back no more than `bytes` of rows.
    pub fn new(rows: usize, width: usize, bytes: usize, transport: &'a Transport<'a>) -> Self {
        let room = (bytes / (8 * (width + field::COUNT))).max(LEAST_ROOM * width);
        Self { rows, width, room, transport, queue: Mutex::default(), drawn: Mutex::default() }
    }

    fn read(&self, requests: &[Request]) -> Result<Vec<Vec<u8>>> {
        let listed = requests.iter().map(|request| match request {
            Request::Gather(ids) => Some(&ids[..]),
            _ => None,
        });
        let listed = listed.collect::<Option<Vec<_>>>().map(|lists| lists.concat());
        (self.transport)(requests.iter().map(encode).collect(), listed)
    }

    fn ask(&self, request: Request) -> Result<Vec<u8>> {
        let Some(queue) = locked(&self.queue).clone() else {
            return Ok(self.read(&[request])?.pop().unwrap_or_default());
        };
        let (sender, answer) = channel();
        queue.send(Message::Ask(request, sender)).map_err(|_| Interrupted)?;
        answer.recv().map_err(|_| Interrupted)?
    }

    /// Runs each job on a thread, and reads the rows whenever all that are unfinished wait for that.
    fn wave<T: Send>(
        &self,
        jobs: std::ops::Range<usize>,
        job: &(impl Fn(usize) -> Result<T> + Sync),
    ) -> Result<Vec<T>> {
        let (sender, messages) = channel();
        *locked(&self.queue) = Some(sender.clone());
        let outcome = std::thread::scope(|scope| {
            let spawn = |place| {
                let running = Running(sender.clone());
                scope.spawn(move || (job(place), running).0)
            };
            let threads: Vec<_> = jobs.map(spawn).collect();
            let (mut running, mut waiting) = (threads.len(), (Vec::new(), Vec::new()));
            while running > 0 {
                match messages.recv() {
                    Ok(Message::Ask(request, reply)) => waiting.extend([(request, reply)]),
                    _ => running -= 1,
                }
                if running > 0 && waiting.0.len() == running {
                    let (requests, replies) = std::mem::take(&mut waiting);
                    let mut answers = self.read(&requests).map(Vec::into_iter);
                    for reply in replies {
                        let answer = answers.as_mut().map(|all| all.next().unwrap_or_default());
                        drop(reply.send(answer.map_err(|error| error.clone())));
                    }
                }
            }
            let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });
        *locked(&self.queue) = None;
        outcome
    }
}

impl RowSource for Remote<'_> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn width(&self) -> usize {
        self.width
    }

    fn room(&self) -> Option<usize> {
        Some(self.room)
    }

    fn draw(&self, size: usize, seed: u64, _: Runtime<'_>) -> Result<Rows> {
        self.require_room(size.min(self.rows))?;
        if let Some((_, rows)) = locked(&self.drawn).as_ref().filter(|own| own.0 == (size, seed)) {
            return Ok(rows.clone());
        }
        let share = (size as f64 / self.rows as f64).min(1.0);
        let rows: Rows = decode(&self.ask(Request::Draw { share, seed })?)?;
        *locked(&self.drawn) = Some(((size, seed), rows.clone()));
        Ok(rows)
    }

    fn gather(&self, ids: &[usize], _: Runtime<'_>) -> Result<Rows> {
        if ids.is_empty() {
            return Ok(Rows::new(self.width));
        }
        decode(&self.ask(Request::Gather(ids.to_vec()))?)
    }

    fn scan<P: Pass>(&self, view: View<'_>, pass: &P, _: Runtime<'_>) -> Result<(P::Summary, u64)> {
        let wire = pass.wire().ok_or(Error::Unproved("it would take all the rows in memory"))?;
        let (frame, order) =
            (view.frame.clone(), Order { name: wire.name.into(), pass: wire.pass });
        // The transport compares the checksums, so that it can name the partition that changed.
        Ok(((wire.read)(&self.ask(Request::Scan { frame, tau: view.tau, order })?)?, 0))
    }

    fn abreast<T: Send>(
        &self,
        (count, rows): (usize, usize),
        job: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        if count == 1 || locked(&self.queue).is_some() {
            return (0..count).map(job).collect();
        }
        let most = (SHARED_ROOM * self.room / rows.max(1)).clamp(1, MOST_ABREAST);
        let (size, mut all) = (count.div_ceil(count.div_ceil(most).max(1)).max(1), Vec::new());
        for first in (0..count).step_by(size) {
            all.extend(self.wave(first..count.min(first + size), &job)?);
        }
        Ok(all)
    }
}
