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
_USUAL_NAMES = {"libgomp.so.1", "libomp.so", "libiomp5.so"}
_RUNTIME_NAME = re.compile(r"(libgomp(?!-plugin)|libomp5?|libiomp5)(-[\w-]+)?\.so[.\d]*")
# The name that the library which stands in front of the runtime has in its file.
_BLANK_NAME = re.compile(rb"libferromp-front-_+")
_PR_SET_PTRACER = 0x59616D61


class ImportedTooLateWarning(RuntimeWarning):
    """A package has loaded its own OpenMP runtime before `import ferromp`."""


def _find_prefix() -> Path:
    """The folder in which the installer has put `bin/ferromp` and `lib/ferromp`."""
    for folder in Path(__file__).resolve().parents:
        if (folder / "lib/ferromp/lib/libomp.so").exists():
            if ":" in str(folder):
                raise ImportError(f"the loader cannot use {folder}, whose path has a colon")
            return folder
    raise ImportError("ferromp cannot find its libraries; install it with pip")


_PREFIX = _find_prefix()
_LIBRARIES = _PREFIX / "lib/ferromp/lib"


def _warn_of_early_packages() -> None:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        files = {Path(line[line.index("/") : -1]) for line in maps if "/" in line}
    runtimes = {file for file in files if _RUNTIME_NAME.fullmatch(file.name)}
    others = {file for file in runtimes if not (file.parent / "switch").exists() and file.parent.name != "switch"}
    if not others:
        return
    packages = set()
    for name, module in list(sys.modules.items()):
        folders = [] if "." in name else getattr(module, "__dict__", {}).get("__path__", [])
        own_files = (file for folder in folders for file in files if file.is_relative_to(folder))
        if any(_starts_regions(file) for file in own_files):
            packages.add(name)
    warnings.warn(
        f"{', '.join(sorted(packages)) or 'a library'} loaded {', '.join(sorted(map(str, others)))} too early to be "
        "switched to Ferromp; put `import ferromp` first, or start Python with `ferromp run`",
        ImportedTooLateWarning,
        stacklevel=3,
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


def _switch_this_process() -> None:
    """Loads the runtime, and a small library under each name that a package may ask for, which is then not sought."""
    ctypes.CDLL(str(_LIBRARIES / "libomp.so"), os.RTLD_GLOBAL)
    front = _LIBRARIES / "switch/libgomp.so.1"
    ctypes.CDLL(str(front))
    template = front.read_bytes()
    for name in sorted(_USUAL_NAMES | _bundled_names()):
        # The descriptor stays open: the loader tells libraries apart by their paths, and debuggers read them there.
        copy = os.memfd_create(name)
        blank = _BLANK_NAME.findall(template)[0]
        os.write(copy, template.replace(blank, name.encode().ljust(len(blank), b"\0")))
        ctypes.CDLL(f"/proc/{os.readlink('/proc/self')}/fd/{copy}")


def _switch_children() -> None:
    auditor = str(_LIBRARIES / _AUDITOR)
    if len(os.fsencode(auditor)) > _LONGEST_AUDITOR_PATH:
        raise ImportError(f"the loader cannot use {auditor}, whose path has more than {_LONGEST_AUDITOR_PATH} bytes")
    os.environ["LD_AUDIT"] = ":".join(filter(None, [auditor, os.environ.get("LD_AUDIT")]))


def status() -> str:
    """Which OpenMP runtimes this process has loaded and which does the work, with the team size and the binding."""
    prctl = ctypes.CDLL(None).prctl
    # Many systems let a child read its parent's memory only with this consent.
    prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()))
    try:
        command = [str(_PREFIX / "bin/ferromp"), "status", str(os.getpid())]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
    finally:
        prctl(_PR_SET_PTRACER, ctypes.c_ulong(0))
    if not answer.stdout:
        raise RuntimeError(answer.stderr.strip())
    return answer.stdout.rstrip()


def _is_switched_by_the_loader() -> bool:
    """Whether this process has started under `ferromp run`, or as the child of one that has imported this."""
    with open("/proc/self/maps", "rb") as maps:
        return re.search(rb"/switch/\w+/audit\.so$", maps.read(), re.MULTILINE) is not None


if not _is_switched_by_the_loader():
    _switch_children()
    _warn_of_early_packages()
    _switch_this_process()
