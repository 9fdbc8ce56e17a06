"""Ten million texts in one call, beside small calls and beside each other."""

import gzip
import http.client
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import print_table
from benchmarks.soak import predictions
from tests.processes.test_limits import MB, memory
from tests.samples import texts
from tests.server import Server

ROWS, SMALL_ROWS, AT_ONCE = 10_000_000, 1000, 8


def body_of(rows: int) -> bytes:
    lines = "".join(" ".join(text.split()[:2]) + "\n" for text in texts(SMALL_ROWS, 1)["texts"])
    return gzip.compress(b"text\n" + lines.encode() * (rows // SMALL_ROWS), 1)


def post(url: str, model: str, body: bytes, times: int = 1) -> tuple[int, float]:
    """The last status, and the seconds until each reply was read to its end."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        start = time.perf_counter()
        for _ in range(times):
            connection.request("POST", f"{model}/predict", body)
            reply = connection.getresponse()
            while reply.read(MB):
                pass
        return reply.status, (time.perf_counter() - start) / times


def run(folder: Path) -> None:
    """One web process. The data is made up, so `folder` is not read."""
    with TemporaryDirectory() as own, Server(f"{own}/db", "--workers", "1") as server:
        model, body, (web,) = server.trained(texts(900)), body_of(ROWS), server.web_processes()
        call = server.url, model
        post(*call, body_of(SMALL_ROWS), 50)
        small_rate = SMALL_ROWS / post(*call, body_of(SMALL_ROWS), 500)[1]
        idle, before = predictions(server, model, 5), memory(web, "VmRSS")
        status, seconds = post(*call, body)
        figures = {"Status": status, "Rows a second": ROWS / seconds}
        figures |= {"Share of a small call's": ROWS / seconds / small_rate}
        figures |= {"Peak growth, MB": (memory(web, "VmHWM") - before) / MB}
        print_table(f"{ROWS:,} texts in one call", [figures])
        with ProcessPoolExecutor(1, get_context("fork")) as other:
            other.submit(post, *call, body)
            busy = predictions(server, model, 0.8 * seconds)
        print_table("Small calls", [{"When": "idle"} | idle, {"When": "beside it"} | busy])
        with ThreadPoolExecutor(AT_ONCE) as pool:
            replies = list(pool.map(lambda _: post(*call, body), range(AT_ONCE)))
        statuses = sorted(status for status, _ in replies)
        growth = (memory(web, "VmHWM") - before) / MB
        time.sleep(12)
        figures = {"Statuses": statuses, "Peak growth, MB": growth}
        figures |= {"At rest, MB": (memory(web, "VmRSS") - before) / MB}
        print_table(f"{AT_ONCE} at once", [figures])
