"""Waits for workers, and raises their failures as warpwalk's errors."""

from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from .._errors import Advice, Error


class MissingShardError(Error):
    """A shard's workers did not answer in time. Its cause is the last failure, if there was one."""

    advice = Advice.RETRY


def result(reference: Any) -> Any:
    """As `ray.get`, but a worker's warpwalk error is raised as itself, and so is the loss of a worker."""
    try:
        return ray.get(reference)
    except RayTaskError as error:
        if isinstance(error.cause, Error):
            raise error.cause from None
        raise
    except RayError as error:
        raise MissingShardError(f"a worker was lost: {error}") from error


def persistent(method: Any) -> Any:
    """Ray makes such a call again until its worker is there to answer."""
    return method.options(max_task_retries=-1)


def wait_for(workers: Sequence[Any], timeout: float) -> None:
    pings = [persistent(worker.__ray_ready__).remote() for worker in workers]
    answered, late = ray.wait(pings, num_returns=len(pings), timeout=timeout)
    for ping in late:
        ray.cancel(ping)
    if late:
        raise MissingShardError(
            f"{len(late)} of {len(pings)} workers did not start or answer in {timeout:g} s: "
            f"each takes a whole GPU or CPU, and the cluster has {ray.cluster_resources()}"
        )
    for ping in answered:
        result(ping)


def call_all(method: str, calls: Sequence[tuple[Any, ...]], timeout: float) -> list[Any]:
    """Makes each call, a worker and its arguments. They may take any time, while their workers answer."""
    # A call that kills its worker must not be repeated for ever.
    workers = {
        getattr(worker, method).options(max_task_retries=2).remote(*arguments): worker
        for worker, *arguments in calls
    }
    answers, pending = {}, list(workers)
    while pending:
        ended, pending = ray.wait(pending, timeout=timeout)
        if ended:
            answers[ended[0]] = result(ended[0])
        else:
            wait_for([workers[reference] for reference in pending], timeout)
    return [answers[reference] for reference in workers]
