"""Fitting the process to its machine, before it forks."""

import os
import resource
import sys
import urllib.request
from contextlib import suppress

from threadpoolctl import threadpool_info, threadpool_limits

from weightd.core.threads import CORES

# macOS starts with 256, fewer than a web process has connections, and allows no more than this.
_OPEN_FILES = 10_240


def prepare_host() -> None:
    # BLAS counts the machine's cores, whatever the container's quota.
    if any(library["num_threads"] > CORES for library in threadpool_info()):
        threadpool_limits(CORES)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    if sys.platform == "darwin":
        # Asking the system for its proxies crashes a forked process. Variables spare that call.
        for scheme, proxy in (urllib.request.getproxies() or {"no": "*"}).items():
            os.environ.setdefault(f"{scheme}_proxy", proxy)
