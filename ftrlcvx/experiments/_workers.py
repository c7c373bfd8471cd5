"""Spreading jobs over an executor, and leaving nothing running when interrupted."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future, as_completed
from typing import Any, TypeVar

import loky
from threadpoolctl import threadpool_limits

_Key = TypeVar("_Key")
_Result = TypeVar("_Result")

# Workers whose parent was killed outright would otherwise wait for a job for ever.
_IDLE_SECONDS = 30


def run_jobs(
    jobs: Mapping[_Key, Callable[[], _Result]],
    executor: Executor | None,
    on_result: Callable[[_Key, _Result], object],
) -> None:
    """Run jobs, by default in a process per core, and report each as it ends.

    An error or Ctrl-C stops the jobs that remain. Those that had ended are still reported.
    """
    if not jobs:
        return
    pool: Any = executor or loky.ProcessPoolExecutor(
        min(len(jobs), loky.cpu_count()), timeout=_IDLE_SECONDS
    )
    waiting: dict[Future[_Result], _Key] = {}
    # The limit is per process: jobs in threads would otherwise undo one another's.
    with threadpool_limits(1):
        try:
            for key, job in jobs.items():
                # The wrapper lets lambdas and notebook classes reach any pool of processes.
                portable = loky.wrap_non_picklable_objects(job, keep_wrapper=False)
                waiting[pool.submit(_on_one_thread, portable)] = key
            for future in as_completed(waiting):
                on_result(waiting.pop(future), future.result())
        finally:
            if executor is None:
                # Cancelling first would crash loky's shutdown, and leave the workers running.
                pool.shutdown(kill_workers=bool(waiting))
            uncancelled = [future for future in waiting if not future.cancel()]
            for future in uncancelled:
                if future.done() and future.exception() is None:
                    on_result(waiting[future], future.result())


def _on_one_thread(job: Callable[[], _Result]) -> _Result:
    """Keep BLAS to one thread: the cores are taken, and its sums depend on its thread count."""
    with threadpool_limits(1):
        return job()


def check_executor(executor: Executor | None) -> None:
    """Refuse what is not an executor."""
    if not (executor is None or isinstance(executor, Executor)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__} "
            "(for a Dask client, pass client.get_executor())"
        )
