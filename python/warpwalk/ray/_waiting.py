"""Waits for workers, and raises their failures as warpwalk's errors."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from .._errors import Error
from ._errors import MissingShardError, WriteInDoubtError
from ._manifest import Manifest

_KILL_SECONDS = 10
"""Ray gives a process 5 s to end, and then ends it by force."""

_TRIES = 3
"""A call that kills its worker must not be repeated for ever."""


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
            f"each takes a CPU or its share of a GPU, and the cluster has {ray.cluster_resources()}"
        )
    for ping in answered:
        result(ping)


def call_all(method: str, calls: Sequence[tuple[Any, ...]], timeout: float) -> list[Any]:
    """Makes each call, a worker and its arguments. They may take any time, while their workers answer."""

    def send(at: int) -> Any:
        worker, *arguments = calls[at]
        return getattr(worker, method).remote(*arguments)

    pending = {send(at): at for at in range(len(calls))}
    answers: list[Any] = [None] * len(calls)
    tries = [1] * len(calls)
    while pending:
        reference = _first_to_end({reference: calls[at][0] for reference, at in pending.items()}, timeout)
        at = pending.pop(reference)
        try:
            answers[at] = result(reference)
        except MissingShardError:
            if tries[at] == _TRIES:
                raise
            # Ray's own retries would be used up while the worker restarts.
            wait_for([calls[at][0]], timeout)
            tries[at] += 1
            pending[send(at)] = at
    return answers


def call_once(writer: Any, send: Callable[[], Any], timeout: float) -> Any:
    """Sends a write, which cannot be repeated if the writer is lost, since it may have been committed."""
    wait_for([writer], timeout)
    call = send()
    try:
        _first_to_end({call: writer}, timeout)
        with suppress(RayTaskError):  # That is the writer's own answer.
            return ray.get(call)
    except (MissingShardError, RayError) as error:
        raise WriteInDoubtError(
            f"the writer was lost, so the write may or may not be made: {error}"
        ) from error
    return result(call)


def _first_to_end(calls: Mapping[Any, Any], timeout: float) -> Any:
    """Waits for one of these calls, for as long as the worker of each answers."""
    while not (ended := ray.wait(list(calls), timeout=timeout)[0]):
        wait_for(list(calls.values()), timeout)
    return ended[0]


def confirm(workers: Sequence[Any], manifest: Manifest, timeout: float) -> None:
    """Has the workers follow `manifest`. One that fails stops serving by itself, and a silent one is restarted."""
    calls = {persistent(worker.follow).remote(manifest): worker for worker in workers}
    if calls and (late := ray.wait(list(calls), num_returns=len(calls), timeout=timeout)[1]):
        for call in late:
            ray.kill(calls[call], no_restart=False)
        # `ray.kill` returns before the process has ended.
        ray.wait(late, num_returns=len(late), timeout=max(timeout, _KILL_SECONDS))
