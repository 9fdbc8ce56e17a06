"""Keeps gunicorn and the trainers running, and stops them together.

Children are forked after the kernels are loaded and before any thread or connection exists, so
they are ready at once and share that memory.
"""

import gc
import logging
import multiprocessing
import os
import secrets
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from service.config import Config
from service.logs import log_crash
from service.worker import run_trainer

log = logging.getLogger(__name__)

_STOP_SECONDS = 35
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def supervise(config: Config, web: Callable[[], None] | None = None) -> int:
    """Run until a signal comes or the web server ends, and return the exit code."""
    signals: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, frame: signals.append(number))
    gc.freeze()
    names = [secrets.token_hex(8) for _ in range(config.trainers)]
    server = [_start(web)] if web else []
    trainers = {name: _start(partial(run_trainer, config, name)) for name in names}
    while not signals and all(process.is_alive() for process in server):
        for name, trainer in trainers.items():
            if not trainer.is_alive():
                log.warning("A trainer ended with code %s. Starting another.", trainer.exitcode)
                time.sleep(0.2)
                trainers[name] = _start(partial(run_trainer, config, name))
        wait([process.sentinel for process in (*server, *trainers.values())], timeout=0.2)
    _stop([*server, *trainers.values()])
    return 0 if signals else 1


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
