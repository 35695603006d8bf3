"""Runs `builder.py` for one engine at a time, in the background."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread

from utt_ros.errors import BackendError
from utt_ros.runtime.graph import Graph

_log = logging.getLogger(__name__)

BUILDER_MODULE = "utt_ros.runtime.backends.tensorrt.builder"


class BuildQueue:
    """Its thread never touches the GPU. Any thread may read the counters."""

    def __init__(self) -> None:
        self.submitted_count = self.finished_count = 0
        self._jobs = SimpleQueue[tuple[Graph, bool, Future[bytes]] | None]()
        self._lock, self._is_stopped = Lock(), False
        self._process: subprocess.Popen[str] | None = None

    def submit_build(self, graph: Graph, *, force_rebuild: bool) -> Future[bytes]:
        """Return the future of a serialized engine. A failed build raises `BackendError` from it."""
        future = Future[bytes]()
        if self._is_stopped:
            future.set_exception(BackendError("the build was stopped"))
            return future
        self.submitted_count += 1
        self._jobs.put((graph, force_rebuild, future))
        if self.submitted_count == 1:
            _log.warning("Building TensorRT engines takes minutes. `utt export` does it ahead of time.")
            Thread(target=self._process_jobs, name="engine-builds", daemon=True).start()
        return future

    def stop_builds(self) -> None:
        """Kill the running build, and fail the others. Finished engines stay in the cache."""
        with self._lock:
            self._is_stopped = True
            if self._process is not None:
                self._process.kill()
        self._jobs.put(None)

    def run_builder(self, graph: Graph, *, force_rebuild: bool) -> bytes:
        """Run the builder's process to its end, and forward its messages to the log."""
        request = asdict(graph) | {"source": str(graph.source.absolute()), "force_rebuild": force_rebuild}
        import_path = os.pathsep.join(str(Path(directory).absolute()) for directory in sys.path)
        with tempfile.TemporaryFile() as output:
            with self._lock:
                if self._is_stopped:
                    raise BackendError("the build was stopped")
                self._process = process = subprocess.Popen(
                    [sys.executable, "-m", BUILDER_MODULE, json.dumps(request)],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    cwd="/",  # `-m` would import from the working directory
                    env=os.environ | {"PYTHONPATH": import_path},
                    errors="replace",
                    start_new_session=True,  # Ctrl-C reaches only this process, which then stops it
                )
            with process:
                last_line = ""
                for line in process.stderr or ():
                    _log.warning("%s", last_line := line.rstrip())
                status = process.wait()  # before its standard input is closed, which would end it
            if status < 0:
                raise BackendError(f"the builder was killed by {signal.Signals(-status).name}")
            if status > 0:
                raise BackendError(last_line)
            output.seek(0)
            return output.read()

    def _process_jobs(self) -> None:
        while job := self._jobs.get():
            self._process_job(*job)
            del job  # its future holds the engine

    def _process_job(self, graph: Graph, force_rebuild: bool, future: Future[bytes]) -> None:
        title, start_time = graph.format_title(), time.monotonic()
        try:
            plan = self.run_builder(graph, force_rebuild=force_rebuild)
        except Exception as error:  # the future's owner reports it
            self.finished_count += 1
            future.set_exception(BackendError(str(error)))
        else:
            self.finished_count += 1
            counts, duration = (self.finished_count, self.submitted_count), time.monotonic() - start_time
            _log.warning("Engine %d of %d is ready after %.0f s: %s.", *counts, duration, title)
            future.set_result(plan)
