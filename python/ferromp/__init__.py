"""Runs the OpenMP code of this process, and of its children, on Ferromp.

Import it before any package that uses OpenMP. `print(ferromp.status())` shows whether it worked.
"""

from __future__ import annotations

import ctypes
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

__all__ = ["ImportedTooLateWarning", "status"]

_AUDITOR = "switch/$PLATFORM/audit.so"
_LONGEST_AUDITOR_PATH = 254
_LOADER_SYNTAX = re.compile(r":|\$(\{|LIB|ORIGIN|PLATFORM)")
_USUAL_NAMES = {"libgomp.so.1", "libomp.so", "libiomp5.so"}
_RUNTIME_NAME = re.compile(r"(libgomp(?!-plugin)|libomp5?|libiomp5)(-[\w-]+)?\.so[.\d]*")
# The name that the library which stands in front of the runtime has in its file.
_BLANK_NAME = re.compile(rb"libferromp-front-_+")
_LIBC = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1
_PR_SET_PTRACER = 0x59616D61


class ImportedTooLateWarning(RuntimeWarning):
    """A package has loaded its own OpenMP runtime before `import ferromp`."""


def _find_prefix() -> Path:
    """The folder in which the installer has put `bin/ferromp` and `libexec/ferromp`."""
    for folder in Path(__file__).resolve().parents:
        if (folder / "libexec/ferromp/lib/libomp.so").exists():
            if syntax := _LOADER_SYNTAX.search(str(folder)):
                raise ImportError(f"the loader cannot use {folder}, whose path has `{syntax[0]}`")
            return folder
    raise ImportError("ferromp cannot find its libraries; install it with pip")


_PREFIX = _find_prefix()
_LIBRARIES = _PREFIX / "libexec/ferromp/lib"


def _mapped_files() -> set[Path]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {Path(line[line.index("/") : -1]) for line in maps if "/" in line}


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


def _bundled_names() -> set[str]:
    """The names of the runtimes that installed wheels bring, such as `libgomp-a34b3233.so.1`."""
    patterns = ["*.libs/lib*omp*", "*/.libs/lib*omp*", "*/lib/lib*omp*"]
    folders = [Path(folder) for folder in sys.path if folder]
    names = {file.name for folder in folders for pattern in patterns for file in folder.glob(pattern)}
    return {name for name in names if _RUNTIME_NAME.fullmatch(name)}


def _switch_this_process(scope: int) -> None:
    """Loads the runtime, and a small library under each name that a package may ask for, which is then not sought."""
    ctypes.CDLL(str(_LIBRARIES / "libomp.so"), scope)
    front = _LIBRARIES / "switch/libgomp.so.1"
    ctypes.CDLL(str(front))
    template = front.read_bytes()
    blank = _BLANK_NAME.findall(template)[0]
    for name in sorted(_USUAL_NAMES | _bundled_names()):
        # The descriptor stays open: the loader tells libraries apart by their paths, and debuggers read them there.
        copy = _LIBC.memfd_create(b"ferromp", _MFD_CLOEXEC)  # conda's Python has no os.memfd_create.
        if copy < 0:
            raise ImportError(f"ferromp cannot make a file in memory: {os.strerror(ctypes.get_errno())}")
        os.write(copy, template.replace(blank, name.encode().ljust(len(blank), b"\0")))
        # With the dot, no library has this path that a program loads after it has closed our descriptor.
        ctypes.CDLL(f"/proc/{os.readlink('/proc/self')}/fd/./{copy}")


def _switch_children() -> None:
    auditor = str(_LIBRARIES / _AUDITOR)
    if len(os.fsencode(auditor)) > _LONGEST_AUDITOR_PATH:
        raise ImportError(f"the loader cannot use {auditor}, whose path has more than {_LONGEST_AUDITOR_PATH} bytes")
    os.environ["LD_AUDIT"] = ":".join(filter(None, [auditor, os.environ.get("LD_AUDIT")]))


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
    if os.environ.get("FERROMP_OFF", "").strip(" \t\r\n\"'").lower() in {"1", "true", "yes", "on"}:
        return
    files = _mapped_files()
    if any(file.match("switch/*/audit.so") for file in files):
        return  # This process has started under `ferromp run`, or is the child of one that has imported us.
    _switch_children()
    others = {file for file in files if _RUNTIME_NAME.fullmatch(file.name) and not file.is_relative_to(_LIBRARIES)}
    if not others:
        _switch_this_process(os.RTLD_GLOBAL)
        return
    _warn_of_early_packages(files, others)
    # Out of the global scope, we take no calls from a package that is already on another runtime. The small libraries
    # find ours as libomp.so.5, which they cannot if LLVM's has that name already.
    if all(file.name != "libomp.so.5" for file in others):
        _switch_this_process(os.RTLD_LOCAL)


_switch()
