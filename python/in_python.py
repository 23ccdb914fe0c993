"""Switches the running Python and its children to Ferromp.

It lies in the prefix's `lib/switch`. Both `import ferromp` and the `.pth` file of `ferromp switch` run it, the second
at each start of Python, so it imports little.
"""

import os

AUDITOR = "$PLATFORM/audit.so"
LONGEST_AUDITOR_PATH = 254
LOADER_SYNTAX = [":", "${", "$LIB", "$ORIGIN", "$PLATFORM"]
SKIP_GLIBC_CLEANUP = "--run-libc-freeres=no"


def mapped_files() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        return {os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/" in line}


def is_runtime(path: str) -> bool:
    name = os.path.basename(path)
    stem = name.split(".")[0].split("-")[0]
    return stem in {"libgomp", "libomp", "libomp5", "libiomp5"} and ".so" in name and "-plugin" not in name


def prepend(variable: str, first: str, separator: str) -> None:
    others = [item for item in os.environ.get(variable, "").split(separator) if item and item != first]
    os.environ[variable] = separator.join([first, *others])


def switch() -> set[str]:
    """Gives the runtimes that were loaded too early to be switched."""
    if os.environ.get("FERROMP_OFF", "").strip(" \t\r\n\"'").lower() in {"1", "true", "yes", "on"}:
        return set()
    files = mapped_files()
    if any("/switch/" in file and file.endswith(("/audit.so", "/preload.so")) for file in files):
        return set()  # The process has started switched, or has been here before.

    folder = os.path.dirname(os.path.realpath(__file__))
    auditor = os.path.join(folder, AUDITOR)
    for part in LOADER_SYNTAX:
        if part in folder:
            raise ImportError(f"the loader cannot use {folder}, whose path has `{part}`")
    if len(os.fsencode(auditor)) > LONGEST_AUDITOR_PATH:
        raise ImportError(f"the loader cannot use {auditor}, whose path has more than {LONGEST_AUDITOR_PATH} bytes")
    prepend("LD_AUDIT", auditor, ":")
    prepend("VALGRIND_OPTS", SKIP_GLIBC_CLEANUP, " ")

    import ctypes

    others = {file for file in files if is_runtime(file) and not file.startswith(os.path.dirname(folder) + "/")}
    # Out of the global scope, we take no calls from a package that is already on another runtime. `PyDLL` keeps other
    # threads from changing the environment meanwhile.
    ctypes.PyDLL(os.path.join(folder, "preload.so")).ferromp_switch(ctypes.c_bool(not others))
    return others


if __name__ == "__main__":
    switch()
