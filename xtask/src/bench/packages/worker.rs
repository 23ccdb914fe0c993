//! A process that runs one package's jobs on one runtime. `benches/packages/worker.py` is the other end.

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    /// Each of `callers` threads takes steps for `seconds`, and at least one. The reply is a [`Run`].
    Run { size: &'static str, seconds: f64, callers: usize },
    /// Waits until the runtime's threads sleep.
    Settle,
}

#[derive(Deserialize)]
pub struct Run {
    pub steps: f64,
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// A summary of each caller's last result.
    pub results: Vec<Vec<f64>>,
}

pub struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    /// Starts `command` with `library` in the place of the runtime that the package brings.
    pub fn start(mut command: Command, library: &Path, threads: usize) -> Result<Self> {
        let settings = [
            // Only the OpenMP runtime may start threads, and it must serve all of the package.
            ("OPENBLAS_NUM_THREADS", "1"),
            ("NUMBA_THREADING_LAYER", "omp"),
            ("MKL_THREADING_LAYER", "GNU"),
            // Otherwise MKL takes no more threads than there are cores.
            ("MKL_DYNAMIC", "false"),
            ("PYTHONDONTWRITEBYTECODE", "1"),
        ];
        command.envs(settings).env("LD_PRELOAD", library);
        command.envs(["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"].map(|name| (name, threads.to_string())));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).context("both ends are pipes")?;
        Ok(Self { process, requests, replies: BufReader::new(replies) })
    }

    fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        if self.replies.read_line(&mut line)? == 0 {
            bail!("the process ended with {}", self.process.wait()?);
        }
        serde_json::from_str(&line).with_context(|| format!("the process replied {line:?}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Has all `workers` do the same at once.
pub fn ask<T: DeserializeOwned>(workers: &mut [Worker], request: Request) -> Result<Vec<T>> {
    let line = serde_json::to_string(&request)?;
    workers.iter_mut().try_for_each(|worker| writeln!(worker.requests, "{line}"))?;
    workers.iter_mut().map(Worker::reply).collect()
}
