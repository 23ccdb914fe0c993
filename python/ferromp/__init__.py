"""Runs the OpenMP code of this process, and of its children, on Ferromp.

Import it before any package that uses OpenMP. `print(ferromp.status())` shows whether it worked.
"""

from __future__ import annotations

import ctypes
import os
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

from ._profiling import profile

__all__ = ["ImportedTooLateWarning", "profile", "status"]

_LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PTRACER = 0x59616D61


class ImportedTooLateWarning(RuntimeWarning):
    """A package has loaded its own OpenMP runtime before `import ferromp`."""


def _find_prefix() -> Path:
    """The folder in which the installer has put `bin/ferromp` and `libexec/ferromp`."""
    for folder in Path(__file__).resolve().parents:
        if (folder / "libexec/ferromp/lib/libomp.so").exists():
            return folder
    raise ImportError("ferromp cannot find its libraries; install it with pip")


_PREFIX = _find_prefix()
_LIBRARIES = _PREFIX / "libexec/ferromp/lib"


def _warn_of_early_packages(files: set[Path], others: set[Path]) -> None:
    packages = set()
    for name, module in list(sys.modules.items()):
        folders = [] if "." in name else getattr(module, "__dict__", {}).get("__path__", [])
        own_files = (file for folder in map(os.path.realpath, folders) for file in files if file.is_relative_to(folder))
        if any(_starts_regions(file) for file in own_files):
            packages.add(name)
    warnings.warn(
        f"{', '.join(sorted(packages)) or 'a library'} loaded {', '.join(sorted(map(str, others)))} too early to be "
        "switched to Ferromp; put `import ferromp` first, or start Python with `ferromp run`",
        ImportedTooLateWarning,
        stacklevel=4,
    )


def _starts_regions(library: Path) -> bool:
    try:
        loaded = ctypes.CDLL(str(library), os.RTLD_NOLOAD | os.RTLD_LAZY)
    except OSError:  # It is mapped as data.
        return False
    return hasattr(loaded, "GOMP_parallel")


def status() -> str:
    """Which OpenMP runtimes this process has loaded and which does the work, with the team size and the binding."""
    # Many systems let a child read its parent's memory only with this consent.
    _LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()))
    try:
        command = [str(_PREFIX / "bin/ferromp"), "status", str(os.getpid())]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        _LIBC.prctl(_PR_SET_PTRACER, ctypes.c_ulong(0))
    if not answer.stdout:
        raise RuntimeError(answer.stderr.strip())
    return answer.stdout.rstrip()


def _switch() -> None:
    script = runpy.run_path(str(_LIBRARIES / "switch/in_python.py"))
    if others := script["switch"]():
        _warn_of_early_packages(set(map(Path, script["mapped_files"]())), set(map(Path, others)))


_switch()
