"""What this process holds, as Linux and glibc tell it, and what the engine has done in it."""

import ctypes
import os
import sys

_libc = ctypes.CDLL(None)


class _HeapStatistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in _NAMES.split()]


_libc.mallinfo2.restype = _HeapStatistics


def status_mb(field):
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 2**10


def holdings():
    """A leak shows in the heap at once, but in resident memory only when it has filled what was free."""
    heap = _libc.mallinfo2()
    return {
        "heap_mb": (heap.uordblks + heap.hblkhd) / 2**20,
        "resident_mb": status_mb("VmRSS"),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def release_free_memory():
    _libc.malloc_trim(0)


def forget_peak():
    with open("/proc/self/clear_refs", "w") as references:
        references.write("5")


def engine_total(key, device=None):
    """Sums a column of the report's programs. Gives 0 on stock TensorFlow."""
    programs = sys.modules["wootz"].report()["programs"] if "wootz" in sys.modules else []
    return sum(program[key] for program in programs if device in (None, program["device"]))
