"""A child process whose every line of output has a time limit."""

import os
import queue
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self


class Child:
    def __init__(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        pipe = subprocess.PIPE
        self.name = Path(command[0]).name
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, env=env, text=True, errors="replace", bufsize=1, process_group=0
        )
        self.lines: queue.Queue[str | None] = queue.Queue()
        threading.Thread(target=self.collect, daemon=True).start()

    def collect(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self.lines.put(line.rstrip())
        self.lines.put(None)

    def send(self, line: str) -> None:
        assert self.process.stdin
        # If the child has gone, the next `receive` says why.
        with suppress(BrokenPipeError):
            print(line, file=self.process.stdin)

    def receive(self, timeout: float) -> str | None:
        """The next line, or None after a clean exit. Silence or any other exit is a ChildProcessError."""
        try:
            line = self.lines.get(timeout=timeout)
            if line is None and self.process.wait(timeout):
                raise ChildProcessError(f"{self.name} ended with status {self.process.returncode}")
        except (queue.Empty, subprocess.TimeoutExpired):
            raise ChildProcessError(f"{self.name} was silent for {timeout:.0f} s") from None
        return line

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends the child and its own children, so that the next measurement has the GPU to itself."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(30)
