"""Calls one region of a library from two lines, with a slow import between them, and then a short region."""

import ctypes
import importlib
import sys

library = ctypes.CDLL(sys.argv[1])
library.kernel(600_000)  # first_call
importlib.import_module("slow_module")
library.kernel(600_000)  # second_call
for _ in range(100):
    library.short_kernel()  # short_call
