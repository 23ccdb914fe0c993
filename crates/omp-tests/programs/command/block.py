"""Profiles one block, which has only one of the script's two regions."""

import ctypes
import importlib
import sys

ferromp = importlib.import_module("ferromp")
library = ctypes.CDLL(sys.argv[1])
library.short_kernel()
with ferromp.profile(json="block.json") as profile:
    library.kernel(600_000)  # in_block
library.short_kernel()
assert "kernel.c" in profile.text
