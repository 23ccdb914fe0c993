//! Giving every run the same standard input.

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::process::Stdio;

pub enum Input {
    /// Nobody would type the same for each run.
    Terminal,
    File {
        file: File,
        start: u64,
    },
    Stream(Recording),
}

/// A stream is recorded only as runs ask for it. It may be endless, or stay open and empty, as under `ssh`.
pub struct Recording {
    source: File,
    so_far: File,
    has_ended: bool,
}

impl Input {
    pub fn open() -> Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok(if file.is_terminal() {
            Self::Terminal
        } else if file.metadata()?.is_file() {
            Self::File { start: file.stream_position()?, file }
        } else {
            Self::Stream(Recording { source: file, so_far: tempfile::tempfile()?, has_ended: false })
        })
    }

    /// Whether the runs have been offered anything to read.
    pub fn has_data(&self) -> bool {
        match self {
            Self::Terminal => false,
            Self::File { file, .. } | Self::Stream(Recording { so_far: file, .. }) => {
                file.metadata().is_ok_and(|metadata| metadata.len() > 0)
            }
        }
    }

    /// Gives `run` the input from its start. No process may still hold it when `run` returns.
    pub fn serve<T>(&mut self, run: impl FnOnce(Stdio) -> Result<T>) -> Result<T> {
        match self {
            Self::Terminal => run(Stdio::null()),
            Self::File { file, start } => {
                file.seek(SeekFrom::Start(*start))?;
                run(file.try_clone()?.into())
            }
            Self::Stream(recording) => std::thread::scope(|scope| {
                let (reader, writer) = io::pipe()?;
                let feeder = scope.spawn(|| recording.feed(writer));
                let result = run(reader.into());
                match feeder.join().expect("feeding does not panic") {
                    // A job need not read all of its input.
                    Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                        Err(error).context("cannot keep standard input for the next run")
                    }
                    _ => result,
                }
            }),
        }
    }
}

impl Recording {
    fn feed(&mut self, mut job: PipeWriter) -> io::Result<()> {
        self.so_far.rewind()?;
        io::copy(&mut self.so_far, &mut job)?;
        let mut buffer = vec![0; 1 << 16];
        while !self.has_ended {
            // A pipe whose readers are gone reports an error, whatever is asked of it.
            let mut ends =
                [PollFd::new(job.as_fd(), PollFlags::empty()), PollFd::new(self.source.as_fd(), PollFlags::POLLIN)];
            match poll(&mut ends, PollTimeout::NONE) {
                Err(nix::Error::EINTR) => continue,
                result => result?,
            };
            if ends[0].any() == Some(true) {
                break;
            }
            // `nohup` leaves an input that cannot be read, which to a job is an empty one.
            let length = self.source.read(&mut buffer).unwrap_or(0);
            self.has_ended = length == 0;
            self.so_far.write_all(&buffer[..length])?;
            job.write_all(&buffer[..length])?;
        }
        Ok(())
    }
}
