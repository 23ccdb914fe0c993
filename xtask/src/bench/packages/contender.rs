//! One column of the table: a runtime, with its processes for the package in hand.

use super::conditions::{CROWDED_THREADS_PER_CORE, Condition, beside_rivals};
use super::figures::Figures;
use super::worker::{Request, Run, Worker, ask};
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// How a column's processes are started.
pub struct Setup {
    pub name: &'static str,
    pub library: PathBuf,
    /// Teams have one thread, under every condition.
    pub is_serial: bool,
}

pub struct Contender {
    pub name: &'static str,
    cores: usize,
    /// Processes with a thread for each core, and with a crowd of them. A serial contender has no crowds.
    plain: Vec<Worker>,
    crowded: Vec<Worker>,
}

impl Contender {
    /// Starts the processes that `conditions` need.
    pub fn start(setup: &Setup, command: impl Fn() -> Command, conditions: &[&Condition]) -> Result<Self> {
        let cores = std::thread::available_parallelism()?.get();
        let start = |is_crowded: bool, threads: usize| {
            let served = conditions.iter().filter(|it| (it.is_crowded && !setup.is_serial) == is_crowded);
            let workers = (0..served.map(|it| it.copies).max().unwrap_or(0))
                .map(|_| Worker::start(command(), &setup.library, threads));
            workers.collect::<Result<_>>()
        };
        let plain = start(false, if setup.is_serial { 1 } else { cores })?;
        Ok(Self { name: setup.name, cores, plain, crowded: start(true, CROWDED_THREADS_PER_CORE * cores)? })
    }

    /// Waits until the processes have loaded the package, or have stopped spinning after their last run.
    pub fn settle(&mut self) -> Result<()> {
        ask::<()>(&mut self.plain, Request::Settle)?;
        ask::<()>(&mut self.crowded, Request::Settle).map(drop)
    }

    /// Has each process make its input and take a step, so that no figure includes that.
    pub fn warm_up(&mut self, size: &'static str, callers: usize) -> Result<()> {
        // One at a time: on some runtimes, processes that share the cores take a hundred times as long.
        for worker in self.plain.chunks_mut(1).chain(self.crowded.chunks_mut(1)) {
            ask::<Run>(worker, Request::Run { size, seconds: 0.0, callers: 1 })?;
        }
        if callers > 1 {
            ask::<Run>(&mut self.plain[..1], Request::Run { size, seconds: 0.0, callers })?;
        }
        self.settle()
    }

    /// Gives the figures of one run, and the summaries of the results that its callers got.
    pub fn run(&mut self, size: &'static str, condition: &Condition, seconds: f64) -> Result<(Figures, Vec<Vec<f64>>)> {
        let all = if condition.is_crowded && !self.crowded.is_empty() { &mut self.crowded } else { &mut self.plain };
        let workers = &mut all[..condition.copies];
        let request = Request::Run { size, seconds, callers: condition.callers };
        let rivals = if condition.has_rivals { self.cores } else { 0 };
        let (runs, rival_share) = beside_rivals(rivals, || ask::<Run>(workers, request));
        let runs = runs?;
        ask::<()>(workers, Request::Settle)?;
        Ok((Figures::of(&runs, rival_share), runs.into_iter().flat_map(|run| run.results).collect()))
    }
}
