"""A server under nohup, and under the limits of a control group whose files the test writes."""

import os
import signal
import sys
import threading
from contextlib import suppress

import pytest

from tests.faults import slow
from tests.processes.test_limits import MB, memory, noise
from tests.samples import texts
from tests.server import COMMAND, Server, eventually
from weightd import container


@slow
def test_a_hang_up_under_nohup_stops_nothing(tmp_path):
    with Server(tmp_path / "db", command=("nohup", *COMMAND)) as server:
        model = server.trained(texts())
        eventually(lambda: len(server.web_processes()) == 2)
        processes = server.children(), server.web_processes()
        os.killpg(server.process.pid, signal.SIGHUP)
        server.train(model, texts())
        assert (server.children(), server.web_processes()) == processes
        server.process.terminate()
        assert server.process.wait(60) == 0


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "next").write_text(content)
        (folder / "next").rename(folder / name)


VERSION_1 = {
    "groups": "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/",
    "cpu/cpu.cfs_quota_us": "250000",
    "cpu/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "1000",
    "memory/memory.stat": "total_cache 500\ntotal_rss 30\ntotal_shmem 4",
}
VERSION_2 = {
    "groups": "0::/pod/a",
    "pod/cpu.max": "250000 100000",
    "pod/a/cpu.max": "max 100000",
    "pod/memory.max": "1000",
    "pod/a/memory.max": "max",
    "pod/memory.stat": "anon 30\nfile 500\nshmem 4\nkernel 70\nslab_reclaimable 70",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_tightest_limits_count(files, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64))
    monkeypatch.setattr(container, "_GROUPS", tmp_path / "groups")
    monkeypatch.setattr(container, "_MOUNT", tmp_path)
    assert (container.cores(), container.memory_limit()) == (64, None)
    write(tmp_path, files)
    limit = container.memory_limit()
    assert (container.cores(), limit.limit, limit.used()) == (3, 1000, 34)


IN_GROUP = """
import pathlib, sys
from weightd import container
container._MOUNT = pathlib.Path(sys.argv.pop(1))
container._GROUPS = container._MOUNT / "groups"
from weightd.cli import main
sys.exit(main())
"""


@slow
def test_a_run_fails_by_itself_before_its_container_is_full(tmp_path):
    limit, sizes, done = 600 * MB, [0], threading.Event()
    write(tmp_path, {"groups": "0::/", "memory.max": str(limit), "cpu.max": "100000 100000"})

    def account(trainers):
        while not done.wait(0.002):
            with suppress(OSError, TypeError):
                sizes.append(sum(memory(trainer, "RssAnon") - idle for trainer, idle in trainers))
                write(tmp_path, {"memory.stat": f"anon {sizes[-1]}"})
                continue
            write(tmp_path, {"memory.stat": "anon 0"})

    command = (sys.executable, "-c", IN_GROUP, str(tmp_path))
    with Server(tmp_path / "db", command=command) as server:
        eventually(lambda: len(server.web_processes()) == 2)
        web, model = server.web_processes(), server.trained(texts())
        trainers = [(trainer, memory(trainer, "RssAnon")) for trainer in server.trainers()]
        threading.Thread(target=account, args=(trainers,), daemon=True).start()
        problem = server.train(server.create("som", rows=100, cols=100), noise(4, 20_000), 413)
        done.set()
        assert "600 MB" in problem["detail"]
        assert server.train(model, texts())["state"] == "succeeded"
        assert server.web_processes() == web
