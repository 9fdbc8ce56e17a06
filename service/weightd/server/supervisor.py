"""Keeps gunicorn and the trainers running, and stops them together.

Children are forked after the kernels are loaded and before any thread or connection exists, so
they are ready at once and share that memory.
"""

import logging
import multiprocessing
import os
import secrets
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import weightd.formats.sheet_extent  # noqa: F401  Compiled before the fork, as the kinds are.
from weightd.config import Config
from weightd.core.kinds import KINDS
from weightd.server.heap import prepare_to_fork
from weightd.server.host import prepare_host
from weightd.server.logs import log_crash
from weightd.server.memory_guard import GUARD_SECONDS, MemoryGuard
from weightd.server.trainer import run_trainer

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_STOP_SECONDS = 35


def supervise(config: Config, web: Callable[[], None] | None = None) -> int:
    """Run until a signal comes or the web server ends, and return the exit code."""
    signals: list[int] = []
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        # As under nohup. gunicorn sets its own handlers, but a blocked signal stays blocked.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    else:
        signal.signal(signal.SIGHUP, lambda number, frame: signals.append(number))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, frame: signals.append(number))
    prepare_host()
    KINDS.load_all()
    prepare_to_fork()
    spares = [False] * config.trainers + [True] * bool(config.trainers and config.short_run_seconds)
    server = [_start(web)] if web else []
    trainers = [
        _Trainer(config, spare, place == len(spares)) for place, spare in enumerate(spares, 1)
    ]
    guard = MemoryGuard()
    pause = GUARD_SECONDS if guard.memory and trainers else _POLL_SECONDS
    while not signals and all(process.is_alive() for process in server):
        culprit = guard.culprit([trainer.process.pid or 0 for trainer in trainers])
        for trainer in trainers:
            if guard.memory and trainer.process.pid == culprit:
                trainer.stop_for_memory(guard.memory.limit)
            trainer.restart_if_needed()
        processes = [*server, *(trainer.process for trainer in trainers)]
        wait([process.sentinel for process in processes], timeout=pause)
    _stop([*server, *(trainer.process for trainer in trainers)])
    return 0 if signals else 1


class _Trainer:
    """One trainer's place, which a new process takes when the last one has ended."""

    def __init__(self, config: Config, spare: bool, maintains: bool) -> None:
        self._work = partial(run_trainer, config, secrets.token_hex(8), spare, maintains)
        self._timeout = config.lease_seconds
        self._last_seen_running = time.monotonic()
        self.process = _start(self._work)

    def stop_for_memory(self, limit: int) -> None:
        """The next process fails the run, instead of starting it again."""
        log.warning("A trainer is stopped, because memory is nearly used up.")
        self.process.kill()
        self.process.join()
        self.process = _start(partial(self._work, memory_limit=limit))

    def restart_if_needed(self) -> None:
        # A frozen trainer can be inside a transaction, and in SQLite that stops every writer.
        if not self._is_stopped():
            self._last_seen_running = time.monotonic()
        elif time.monotonic() - self._last_seen_running > self._timeout:
            self.process.kill()
        if not self.process.is_alive():
            if code := self.process.exitcode:
                log.warning("A trainer ended with code %s. Starting another.", code)
                time.sleep(_POLL_SECONDS)
            self.process = _start(self._work)

    def _is_stopped(self) -> bool:
        # macOS has `waitid` only from Python 3.13 on.
        with suppress(ChildProcessError, AttributeError):
            flags = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
            return os.waitid(os.P_PID, self.process.pid or 0, flags) is not None
        return False


def _start(work: Callable[[], None]) -> BaseProcess:
    process = multiprocessing.get_context("fork").Process(target=_child, args=(work, os.getpid()))
    process.start()
    return process


def _child(work: Callable[[], None], parent: int) -> None:
    # Ctrl-C reaches every process of the terminal. The supervisor stops them in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    try:
        work()
    except Exception as error:
        # multiprocessing would print its message.
        log_crash(error)
        raise SystemExit(1) from None


def _end_with(parent: int) -> None:
    """Leave no orphan holding the port when the supervisor is killed."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)


def _stop(processes: list[BaseProcess]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
