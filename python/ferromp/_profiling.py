"""Profiling one block of a script, or one cell of a notebook."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_PR_SET_PTRACER = 0x59616D61
# What the command says once it takes samples.
_READY = "ferromp: sampling process"


@dataclass
class Profile:
    """What `profile` has measured."""

    #: The report, once the block has ended.
    text: str = ""


def _allow_reading_by(pid: int) -> None:
    """Many systems let a child read its parent's memory only with this consent."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid))


@contextmanager
def profile(
    *, json: str | os.PathLike[str] | None = None, html: str | os.PathLike[str] | None = None, show: bool = True
) -> Iterator[Profile]:
    """Samples this process and its children while a `with` block runs, as `ferromp profile --pid` does.

    At the end of the block it writes the files `json` and `html`, and prints the report unless `show` is false.
    """
    from . import _PREFIX

    files = [f"--{name}={os.fspath(path)}" for name, path in (("json", json), ("html", html)) if path is not None]
    command = [str(_PREFIX / "bin/ferromp"), "profile", f"--pid={os.getpid()}", *files]
    result, owner = Profile(), os.getpid()
    _allow_reading_by(owner)
    # In a session of its own, the command outlasts a Ctrl-C that interrupts the block.
    sampler = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    )
    assert sampler.stderr is not None
    complaints = ""
    try:
        for line in sampler.stderr:
            if line.startswith(_READY):
                break
            complaints += line
        else:
            raise RuntimeError(complaints.strip())
        yield result
    finally:
        # A forked child may leave the block too.
        if os.getpid() == owner:
            sampler.send_signal(signal.SIGTERM)
            result.text, complaints = sampler.communicate()
            _allow_reading_by(0)
            if show:
                sys.stdout.write(result.text)
    if sampler.returncode:
        raise RuntimeError(complaints.strip())
