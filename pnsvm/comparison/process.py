"""Calling backends in a subprocess, so that the caller survives one that hangs, crashes or prints."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from pnsvm.backends.registry import THIS_PROGRAM, get_registry
from pnsvm.comparison.worker import forward_messages, kill_descendants
from pnsvm.errors import BackendError

POLL_SECONDS = 0.02  # also the sampling interval of memory use
EXIT_TIMEOUT_SECONDS = 1.0
MAX_OUTPUT_BYTES = 1 << 26  # protects the disk from a solver that prints in an endless loop
OUTPUT_EXCERPT_BYTES = 200
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


class ProcessFailure(Exception):
    """The subprocess exited or must be stopped. The message is a complete sentence."""


def serialize_local_backend(backend_name: str) -> bytes | None:
    """Pickle a backend from `register_backend`. Return None for an installed one, which the subprocess can load."""
    name, registry = backend_name.partition(":")[0], get_registry()
    try:
        return cloudpickle.dumps(registry.backends[name]) if registry.origins.get(name) == THIS_PROGRAM else None
    except (TypeError, pickle.PicklingError) as error:
        raise BackendError(
            f"Backend {name!r} cannot be sent to a worker process ({error}). Create that object inside its solver "
            "function, or install the backend as a plugin."
        ) from None


class IsolatedProcess:
    """A subprocess that runs generator functions. It starts on the first call, and again after `close`."""

    def __init__(self, thread_count: int | None = None) -> None:
        self._thread_limits = dict.fromkeys(THREAD_VARIABLES, str(thread_count)) if thread_count else {}
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        self._directory = tempfile.TemporaryDirectory(prefix="pnsvm-", ignore_cleanup_errors=True)
        self._output_path = Path(self._directory.name, "output")
        self._context: object = None
        paths = {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": self._directory.name}
        with self._output_path.open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-u", "-P", "-m", "pnsvm.comparison.worker", self._directory.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | self._thread_limits | paths,
                start_new_session=True,  # only the parent receives Ctrl-C, and it kills the process group
            )
        self._monitor = psutil.Process(process.pid)
        self._responses: queue.Queue[Any] = queue.Queue()
        self._reader = threading.Thread(target=forward_messages, args=(process.stdout, self._responses), daemon=True)
        self._reader.start()
        return process

    def close(self) -> None:
        """Kill the subprocess and its descendants, and delete their temporary files."""
        if self._process is None:
            return
        kill_descendants(self._monitor)
        with suppress(OSError, AttributeError):  # the group includes the orphans of a crashed subprocess
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._reader.join(EXIT_TIMEOUT_SECONDS)
        with suppress(OSError), self._process:  # closes the pipes and collects the exit status
            self._process = None
        self._directory.cleanup()

    def call[Context, Argument, Value](
        self,
        function: Callable[[Context, Argument], Iterator[Value]],
        context: Context,
        argument: Argument,
        serialized_backend: bytes | None,
    ) -> Iterator[Value | None]:
        """Yield the values of `function(context, argument)`, and None at each poll so that the caller can time out.

        `context` may be large: it is sent only if it is not the object of the previous call. A caller that stops
        iterating early, or gets `ProcessFailure`, must call `close`.
        """
        process = self._process = self._process or self._start()
        assert process.stdin
        os.truncate(self._output_path, 0)
        new_context = None if context is self._context else context
        with suppress(OSError):  # the loop below detects a subprocess that has exited
            pickle.dump((serialized_backend, function, new_context, argument), process.stdin)
            process.stdin.flush()
        self._context = context
        while True:
            try:
                response = self._responses.get(timeout=POLL_SECONDS)
            except queue.Empty:
                response = False, None
            if response is None:
                raise ProcessFailure(f"The process ended with {_describe_exit(process)}.")
            if self._output_path.stat().st_size > MAX_OUTPUT_BYTES:
                raise ProcessFailure(f"The process was stopped after printing {MAX_OUTPUT_BYTES >> 20} MB.")
            is_finished, value = response
            if is_finished:
                return
            yield value

    def read_output(self) -> str:
        """Return the beginning of what the current call printed, as one line."""
        with self._output_path.open("rb") as output:
            return " ".join(output.read(OUTPUT_EXCERPT_BYTES).decode(errors="replace").split())

    def measure_memory_mb(self) -> float:
        """Return the resident memory of the subprocess and its descendants."""
        byte_count = 0
        with suppress(psutil.Error):
            for process in (self._monitor, *self._monitor.children(recursive=True)):
                byte_count += process.memory_info().rss
        return byte_count / 2**20


def _describe_exit(process: subprocess.Popen[bytes]) -> str:
    with suppress(subprocess.TimeoutExpired):
        code = process.wait(EXIT_TIMEOUT_SECONDS)
        return f"exit status {code}" if code >= 0 else f"the signal '{signal.strsignal(-code)}'"
    return "a closed pipe"
