"""OpenMP commands for gdb, through libompd.so. Load with `source ferromp.py`.

info omp threads | teams | tasks | icvs
omp backtrace
"""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_uint64, c_void_p
from typing import Any

import gdb

API_VERSION = 202011
OK, UNAVAILABLE, ERROR = 0, 1, 4
KERNEL_ID, KERNEL_ID_SIZE = 1, 8
SPACE, THREAD, PARALLEL, TASK = 2, 3, 4, 6
SCOPE_NAMES = {SPACE: "address space", THREAD: "thread", PARALLEL: "parallel", TASK: "task"}
UNDEFINED_STATE = 0x102

Address = c_uint64 * 2
LIBC = ctypes.CDLL(None)
LIBC.malloc.restype = c_void_p


def callback(*types: Any) -> Callable[[Callable[..., None]], Any]:
    """Makes a function callable from C, with gdb's errors as its return code."""

    def wrap(function: Callable[..., None]) -> Any:
        def call(*arguments: Any) -> int:
            try:
                function(*arguments)
            except gdb.error:
                return ERROR
            return OK

        return CFUNCTYPE(c_int, *types)(call)

    return wrap


def address_of(symbol: str) -> int:
    # The program's language may be Fortran, whose expressions differ.
    with gdb.with_parameter("language", "c"):
        return int(gdb.parse_and_eval(f"&{symbol}"))


@callback(c_uint64, POINTER(c_void_p))
def allocate(size: int, block: Any) -> None:
    block[0] = LIBC.malloc(ctypes.c_size_t(size))


@callback(c_void_p)
def free(block: int) -> None:
    LIBC.free(c_void_p(block))


@callback(c_void_p, c_void_p)
def type_sizes(_space: int, sizes: int) -> None:
    pointer = gdb.lookup_type("char").pointer().sizeof
    ctypes.memmove(sizes, bytes([1, 2, 4, pointer, 8, pointer]), 6)


@callback(c_void_p, c_void_p, c_char_p, POINTER(Address), c_char_p)
def look_up(_space: int, _thread: int, name: bytes, found: Any, _file: bytes) -> None:
    found[0][1] = address_of(name.decode())


@callback(c_void_p, c_void_p, POINTER(Address), c_uint64, c_void_p)
def read(_space: int, _thread: int, address: Any, size: int, buffer: int) -> None:
    ctypes.memmove(buffer, bytes(gdb.selected_inferior().read_memory(address[0][1], size)), size)


CALLBACKS = (c_void_p * 11)(
    *(ctypes.cast(function, c_void_p) for function in (allocate, free, c_void_p(), type_sizes, look_up, read))
)


class Runtime:
    """The inferior's runtime for the length of one command, and the handles that the command has got."""

    def __init__(self) -> None:
        try:
            with gdb.with_parameter("language", "c"):
                paths = gdb.parse_and_eval(f"*(char ***){address_of('ompd_dll_locations')}")
                path = paths[0].string() if paths else None
        except gdb.error as error:
            raise gdb.GdbError("The program is not running on Ferromp.") from error
        if path is None:
            raise gdb.GdbError("The program has not used OpenMP yet.")
        self.library = ctypes.CDLL(path)
        self.handles: list[tuple[str, c_void_p]] = []
        self.call("initialize", c_int64(API_VERSION), CALLBACKS)
        self.space = self.get("address_space", "process_initialize", c_void_p(1))
        self.variables = dict(self.enumerate_variables())
        self.states = dict(self.enumerate_states())

    def close(self) -> None:
        for kind, handle in reversed(self.handles):
            self.call(f"rel_{kind}_handle", handle)
        self.call("finalize")

    def call(self, name: str, *arguments: Any) -> bool:
        """False if what is asked for does not exist."""
        code: int = getattr(self.library, f"ompd_{name}")(*arguments)
        if code not in (OK, UNAVAILABLE):
            raise gdb.GdbError(f"ompd_{name} failed with code {code}: the runtime's records cannot be read.")
        return code == OK

    def get(self, kind: str, name: str, *arguments: Any) -> c_void_p:
        """A handle, which is null if there is none."""
        handle = c_void_p()
        if self.call(name, *arguments, byref(handle)):
            self.handles.append((kind, handle))
        return handle

    @staticmethod
    def take_text(pointer: c_void_p) -> str:
        text = ctypes.string_at(pointer).decode(errors="replace")
        LIBC.free(pointer)
        return text

    def enumerate_variables(self) -> Iterator[tuple[str, tuple[int, int]]]:
        number, name, scope, more = c_uint64(0), c_void_p(), c_int(), c_int(1)
        while more:
            self.call("enumerate_icvs", self.space, number, byref(number), byref(name), byref(scope), byref(more))
            yield self.take_text(name), (number.value, scope.value)

    def enumerate_states(self) -> Iterator[tuple[int, str]]:
        state, name, more = c_int64(UNDEFINED_STATE), c_void_p(), c_int64(1)
        while more:
            self.call("enumerate_states", self.space, state, byref(state), byref(name), byref(more))
            yield state.value, self.take_text(name).removeprefix("ompt_state_")

    def value(self, handle: c_void_p, name: str) -> str:
        number, scope = self.variables[name]
        text = c_void_p()
        is_known = handle and self.call("get_icv_string_from_scope", handle, scope, c_uint64(number), byref(text))
        return self.take_text(text) if is_known else "-"

    def thread(self, thread: gdb.InferiorThread) -> c_void_p:
        kernel_id = c_uint64(thread.ptid[1])
        return self.get(
            "thread", "get_thread_handle", self.space, c_uint64(KERNEL_ID), c_uint64(KERNEL_ID_SIZE), byref(kernel_id)
        )

    def threads(self) -> Iterator[tuple[gdb.InferiorThread, c_void_p]]:
        for thread in sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num):
            if handle := self.thread(thread):
                yield thread, handle

    def kernel_id(self, thread: c_void_p) -> int:
        kernel_id = c_uint64()
        self.call("get_thread_id", thread, c_uint64(KERNEL_ID), c_uint64(KERNEL_ID_SIZE), byref(kernel_id))
        return kernel_id.value

    def chain(self, kind: str, first: c_void_p, step: str) -> Iterator[c_void_p]:
        while first:
            yield first
            first = self.get(kind, step, first)

    def function(self, task: c_void_p) -> str:
        """Where a task's code is, as well as the program's symbols tell."""
        address = Address()
        if not self.call("get_task_function", task, byref(address)):
            return "the program's own code"
        line = gdb.find_pc_line(address[1])
        symbol = gdb.format_address(address[1]).partition(" ")[2].strip("<>") or hex(address[1])
        return f"{symbol} at {line.symtab.filename}:{line.line}" if line.symtab else symbol


def show_threads(runtime: Runtime) -> None:
    """Show each OpenMP thread: its number in its team, its nesting level, and what it is doing."""
    print(f"{'Id':>5} {'LWP':>8} {'Number':>6} {'Team':>5} {'Level':>5}  State")
    for thread, handle in runtime.threads():
        state, wait_id = c_int64(), c_uint64()
        runtime.call("get_state", handle, byref(state), byref(wait_id))
        team = runtime.get("parallel", "get_curr_parallel_handle", handle)
        print(
            f"{thread.num:>5} {thread.ptid[1]:>8} {runtime.value(handle, 'thread-num-var'):>6}",
            f"{runtime.value(team, 'team-size-var'):>5} {runtime.value(team, 'levels-var'):>5} ",
            runtime.states[state.value] + (f" on {wait_id.value:#x}" if wait_id else ""),
        )


def show_teams(runtime: Runtime) -> None:
    """Show each OpenMP team, with gdb's numbers for its threads."""
    numbers = {thread.ptid[1]: thread.num for thread in gdb.selected_inferior().threads()}
    for _, thread in runtime.threads():
        innermost = runtime.get("parallel", "get_curr_parallel_handle", thread)
        led = []
        for team in runtime.chain("parallel", innermost, "get_enclosing_parallel_handle"):
            # A team is shown with its primary thread, and so only once.
            if runtime.kernel_id(runtime.get("thread", "get_thread_in_parallel", team, 0)) != runtime.kernel_id(thread):
                break
            led.append(team)
        for team in reversed(led):
            size, level = int(runtime.value(team, "team-size-var")), int(runtime.value(team, "levels-var"))
            members = (runtime.get("thread", "get_thread_in_parallel", team, number) for number in range(size))
            listed = " ".join(str(numbers.get(runtime.kernel_id(member), "?")) for member in members)
            code = runtime.function(runtime.get("task", "get_task_in_parallel", team, 0))
            print(f"{'  ' * level}Level {level}, size {size}, threads {listed}: {code}")


def show_tasks(runtime: Runtime) -> None:
    """Show each OpenMP thread's current task, and the tasks that generated it."""
    for thread, handle in runtime.threads():
        print(f"Thread {thread.num}:")
        current = runtime.get("task", "get_curr_task_handle", handle)
        for depth, task in enumerate(runtime.chain("task", current, "get_generating_task_handle")):
            kind = "implicit" if runtime.value(task, "implicit-task-var") == "1" else "explicit"
            print(f"  #{depth} {kind} task in {runtime.function(task)}")


def show_icvs(runtime: Runtime) -> None:
    """Show the OpenMP control variables of the selected thread."""
    thread = runtime.thread(gdb.selected_thread())
    handles = {SPACE: runtime.space, THREAD: thread, PARALLEL: thread, TASK: thread}
    if thread:
        handles[PARALLEL] = runtime.get("parallel", "get_curr_parallel_handle", thread)
        handles[TASK] = runtime.get("task", "get_curr_task_handle", thread)
    for name, (_, scope) in runtime.variables.items():
        # The prefixed names are older spellings of the others.
        if not name.startswith("ompd-") or name == "ompd-state-var":
            print(f"{name:<26} {SCOPE_NAMES[scope]:<14} {runtime.value(handles[scope], name)}")


def show_backtrace(runtime: Runtime) -> None:
    """Show the selected thread's frames without the OpenMP runtime's, and then the tasks that led to them."""
    library = gdb.solib_name(address_of("ompd_dll_locations_valid"))
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame:
        if gdb.solib_name(frame.pc()) != library:
            line = frame.find_sal()
            place = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
            print(f"#{frame.level():<3} {frame.name() or hex(frame.pc())}{place}")
        frame = frame.older()
    if thread := runtime.thread(gdb.selected_thread()):
        current = runtime.get("task", "get_curr_task_handle", thread)
        for task in list(runtime.chain("task", current, "get_generating_task_handle"))[1:]:
            print(f"     generated in {runtime.function(task)}")


class Command(gdb.Command):
    def __init__(self, name: str, show: Callable[[Runtime], None]) -> None:
        self.__doc__, self.show = show.__doc__, show
        super().__init__(name, gdb.COMMAND_STATUS)

    def invoke(self, argument: str, from_tty: bool) -> None:
        runtime = Runtime()
        try:
            self.show(runtime)
        finally:
            runtime.close()


class Prefix(gdb.Command):
    """Commands for OpenMP programs."""

    def __init__(self, name: str) -> None:
        super().__init__(name, gdb.COMMAND_STATUS, prefix=True)


Prefix("info omp")
Prefix("omp")
Command("info omp threads", show_threads)
Command("info omp teams", show_teams)
Command("info omp tasks", show_tasks)
Command("info omp icvs", show_icvs)
Command("omp backtrace", show_backtrace)
