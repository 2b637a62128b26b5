"""The main program of an `IsolatedProcess`. It exchanges pickles with its parent over private pipes."""

import os
import pickle
import queue
import shutil
import sys
import threading
from contextlib import suppress
from typing import IO, Any

import psutil

from pnsvm.backends.registry import register_backend


def forward_messages(pipe: IO[bytes], messages: queue.Queue[Any]) -> None:
    """Put each message from `pipe` on `messages`, and None when the other process has exited."""
    with suppress(Exception):  # a closed pipe, a truncated message, or a class that this process cannot import
        while True:
            messages.put(pickle.load(pipe))
    messages.put(None)


def kill_descendants(process: Any) -> None:
    with suppress(psutil.Error):
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def main(temporary_directory: str) -> None:
    # Move the pipes off the standard descriptors, which a solver may read or write.
    request_pipe, response_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.Queue[Any] = queue.Queue()

    def receive_requests() -> None:
        forward_messages(request_pipe, requests)
        kill_descendants(psutil.Process())  # the parent has exited, possibly during a request
        shutil.rmtree(temporary_directory, ignore_errors=True)
        os._exit(0)

    def send_response(is_finished: bool, value: object) -> None:
        pickle.dump((is_finished, value), response_pipe)
        response_pipe.flush()

    threading.Thread(target=receive_requests, daemon=True).start()
    context = None
    while request := requests.get():
        serialized_backend, function, new_context, argument = request
        context = context if new_context is None else new_context
        if serialized_backend:
            register_backend(pickle.loads(serialized_backend))
        for value in function(context, argument):
            send_response(False, value)
        send_response(True, None)
    threading.Event().wait()  # until receive_requests has cleaned up


if __name__ == "__main__":
    main(sys.argv[1])
