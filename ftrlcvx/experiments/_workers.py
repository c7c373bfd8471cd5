"""Spreading jobs over an executor, and leaving nothing running when interrupted."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import loky
from threadpoolctl import threadpool_limits

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")


@contextmanager
def process_pool(most_workers: int) -> Iterator[Executor]:
    """Start a process per core, which an error or Ctrl-C ends at once."""
    pool = loky.ProcessPoolExecutor(min(most_workers, loky.cpu_count()))
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def run_jobs(
    jobs: Mapping[_Key, Callable[[], _Result]],
    executor: Executor,
    on_result: Callable[[_Key, _Result], object],
) -> None:
    """Run jobs, and report each as it ends. The first error is raised, and cancels the rest."""
    futures: dict[Future[_Result], _Key] = {}
    # The limit is per process: jobs in threads would otherwise undo one another's.
    with threadpool_limits(1):
        try:
            for key, job in jobs.items():
                # The wrapper lets lambdas and notebook classes reach any pool of processes.
                portable = loky.wrap_non_picklable_objects(partial(_on_one_thread, job), False)
                futures[executor.submit(_call, portable)] = key
            for future in as_completed(futures):
                on_result(futures[future], future.result())
        finally:
            for future in futures:
                future.cancel()


def _call(job: Callable[[], _Result]) -> _Result:
    return job()


def _on_one_thread(job: Callable[[], _Result]) -> _Result:
    """Keep BLAS to one thread: the cores are taken, and its sums depend on its thread count."""
    with threadpool_limits(1):
        return job()
