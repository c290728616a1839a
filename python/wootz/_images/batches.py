"""Prepares batches on other threads, a few ahead of their use, so that memory stays bounded."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

_CORES_PER_THREAD = 4  # The rest are for the model.
_MOST_THREADS = 4


def chunks(items: Sequence[Job], size: int) -> Iterator[Sequence[Job]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def ahead(prepare: Callable[[Job], Result], jobs: Iterable[Job]) -> Generator[Result, None, None]:
    """`map`, in order. Closing the generator drops the jobs that have not begun."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(max(cores // _CORES_PER_THREAD, 1), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads, "wootz-images")
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(prepare, job))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
