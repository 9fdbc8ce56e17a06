import csv
import io
import json
import os
import pty
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from click.testing import CliRunner

from tests.postgres import free_port
from tests.samples import as_csv
from tests.server import COMMAND, ROOT, Client, Server, environment
from weightd.cli import main

TICKETS, PUMPS = ROOT / "examples/tickets.csv", ROOT / "examples/pumps.csv"
KEY = "a-key-that-only-these-tests-use-0123456789"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(f"{tmp_path_factory.mktemp('cli')}/weightd.db", api_key=KEY) as started:
        yield started


@pytest.fixture
def weightd(server):
    def run(*arguments, input=None, code=0, url=server.url, key=KEY):
        settings = {"WEIGHTD_URL": url, "WEIGHTD_API_KEY": key}
        ran = CliRunner().invoke(main, list(map(str, arguments)), input, settings, False, True)
        assert ran.exit_code == code, ran.output
        return json.loads(ran.stdout) if "--json" in arguments else ran.output

    return run


def test_train_predict_export_and_import(weightd, tmp_path):
    assert "succeeded" in weightd("train", "tickets", TICKETS)
    answers = weightd("predict", "tickets", "my invoice", "1,2", "--json")["results"]
    assert answers[0]["label"] == "billing"
    assert weightd("predict", "tickets", "--json", input="my invoice\n1,2\n")["results"] == answers
    assert len(weightd("predict", "tickets", "-f", TICKETS).splitlines()) == 37
    weightd("export", "tickets", file := tmp_path / "model.npz")
    assert "exists" in weightd("export", "tickets", file, code=1)
    weightd("export", "nobody", file, "--force", code=5)
    weightd("import", "copy", file)
    assert weightd("predict", "copy", "my invoice", "1,2", "--json")["results"] == answers
    assert "copy" in weightd("models")


def test_numbers_parameters_and_history(weightd, server):
    arguments = "train", "pumps", "-", "--kind", "som", "-p", "epochs=7", "--json"
    assert weightd(*arguments, input=PUMPS.read_bytes())["params"]["epochs"] == 7
    expected = server.results("/v1/models/pumps", vector=[35, None, 0.2])
    assert weightd("predict", "pumps", "35,,0.2", "--json")["results"] == expected
    assert weightd("history", "pumps", "--from", "2020-01-01", "--json")["total"] == 7
    assert len(weightd("history", "pumps", "--csv").splitlines()) == 8
    assert "of kind som" in weightd("train", "pumps", PUMPS, "--kind", "art", code=1)


def test_corrections_versions_and_rollback(weightd, tmp_path):
    weightd("train", "live", TICKETS)
    assert re.search(r"accuracy +1\n(.|\n)*billing", weightd("evaluate", "live", TICKETS))
    assert "no test set" in weightd("evaluate", "live", code=1)
    lesson = "--text", "late parcel", "--label", "shipping", "--id", "t-1"
    assert re.search(r"update +1", weightd("learn", "live", *lesson))
    assert weightd("learn", "live", TICKETS, "--json")["learned"] == 36
    assert weightd("undo", "live", "--json")["updates"] == 1
    assert "late parcel" in weightd("forget", "live", "t-1", "--dry-run")
    assert re.search(r"unknown_ids +t-2", weightd("forget", "live", "t-1", "t-2"))
    weightd("forget", "live", "t-1", code=5)
    assert "Name one" in weightd("rollback", "live", code=1)
    weightd("train", "live", "-o", "activate=false")
    assert "Did you mean" in weightd("relabel", "live", "biling=money", code=1)
    assert weightd("relabel", "live", "billing=money", "--json")["version"] == 3
    assert "money" in weightd("predict", "live", "my invoice")
    assert weightd("rollback", "live", "--json")["active_version"] == 1
    assert weightd("rollback", "live", 2, "--json")["active_version"] == 2
    rows = [line.split() for line in weightd("versions", "live").splitlines()]
    assert [row[1] for row in rows] == ["active", "false", "true", "false"]
    assert "cross_validation" in rows[1]
    weightd("rename", "live", "support")
    assert "Routes tickets" in weightd("describe", "support", "Routes tickets")
    assert [run["model"] for run in weightd("runs", "--limit", 2, "--json")["runs"]] == [
        "support"
    ] * 2


def test_predict_writes_the_same_plain_csv_from_the_service_and_an_export(weightd, tmp_path):
    rows = [row for n in range(9) for row in ([f"soup {n}", "=food|hot"], [f"goal {n}", "sport"])]
    weightd("train", "plain", "-", input=as_csv(["text", "labels"], rows))
    weightd("export", "plain", export := tmp_path / "plain.npz")
    asked = as_csv(["id", "text"], [["a\nb", "soup"], [2, ""]])
    served = weightd(
        "predict", "plain", "-f", "-", "-o", "format=csv", "-o", "top_k=1", input=asked
    )
    first, second = csv.DictReader(io.StringIO(served))
    assert (first["id"], set(first["labels"].lstrip("'").split("|"))) == ("a\nb", {"=food", "hot"})
    assert not any(cell.startswith(("=", "[", "{")) for cell in first.values())
    assert (second["top_1_probability"], "top" in second) == ("", False)
    offline = "predict", export, "-f", "-", "-o", "top_k=1", "--output", tmp_path / "out.csv"
    weightd(*offline, input=asked, url="no service")
    assert (tmp_path / "out.csv").read_text() == served
    assert "--force" in weightd(*offline, input=asked, code=1)
    answers = [weightd("predict", it, "goal", "--json")["results"] for it in ("plain", export)]
    assert answers[0] == answers[1]
    assert "no weightd export" in weightd("predict", TICKETS, "goal", code=1)


def test_predict_shows_progress_on_a_terminal(weightd, server, tmp_path):
    weightd("train", "many", TICKETS)
    (file := tmp_path / "many.csv").write_text("text\n" + "my invoice\n" * 40_000)
    screen, terminal = pty.openpty()
    command = [*COMMAND, "predict", "many", "-f", file, "--output", tmp_path / "out.csv"]
    settings, shown = environment("", url=server.url, api_key=KEY), b""
    with (
        subprocess.Popen(command, env=settings, stderr=terminal),
        os.fdopen(screen, "rb", 0) as output,
    ):
        os.close(terminal)
        with suppress(OSError):
            while piece := output.read(4096):
                shown += piece
    assert b"20000/40000" in shown
    assert (tmp_path / "out.csv").read_text().count("billing") == 40_000


def test_exit_codes_name_the_trouble(weightd, server):
    assert "Did you mean" in weightd("train", "new", TICKETS, "--label-column", "labl", code=1)
    server.get("/v1/models/new", 404)
    weightd("models", url="localhost", code=2)
    weightd("models", url=f"http://127.0.0.1:{free_port()}", code=3)
    weightd("models", key="wrong", code=4)
    weightd("predict", "nobody", "a", code=5)
    diverging = "-p", "rule=gradient", "-p", "learning_rate=1000000", "--target-column", "pressure"
    weightd("train", "wild", PUMPS, *diverging, code=6)


def test_control_characters_do_not_reach_the_terminal(weightd):
    rows = [["soup", "a\x1b[2J\x9b\u202eb"], ["goal", "c"]] * 5
    printed = weightd("train", "odd", "-", input=as_csv(["text", "label"], rows))
    printed += weightd("predict", "odd", "soup")
    assert r"a\x1b[2J\x9b\u202eb" in printed
    assert printed.replace("\n", "").isprintable()


def test_client_commands_load_nothing_heavy(server):
    command = [sys.executable, "-X", "importtime", "-m", "weightd", "models"]
    settings = environment("", url=server.url, api_key=KEY)
    ran = subprocess.run(
        command, env=settings, cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert [name for name in ("numpy", "numba", "sqlalchemy", "flask") if name in ran.stderr] == []


def test_health_is_open_and_metrics_and_inference_need_the_key(server):
    paths = "/v2/health/live", "/v2/health/ready", "/v2/models/any", "/metrics"
    assert [Client(server.url).send("GET", p).status_code for p in paths] == [200, 200, 401, 401]


def test_the_guide_leads_from_a_raw_file_through_a_new_topic(weightd, tmp_path, monkeypatch):
    """Rules stand in for the person with the spreadsheet."""
    rules = {
        "vouchers": "voucher",
        "billing": "charged|invoice|refund|payment",
        "shipping": "parcel|tracking|courier|delivery",
        "account": "",
    }
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    guide, printed = (ROOT / "docs/guide.md").read_text(), {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).splitlines():
        command, _, file = line.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        if program == "sleep":
            time.sleep(float(arguments[0]))
            continue
        printed[arguments[0], arguments[-1]] = output = weightd(*arguments)
        if file:
            rows = list(csv.DictReader(io.StringIO(output)))
            for row in rows:
                row["label"] = next(it for it in rules if re.search(rules[it], row["text"]))
            if arguments[0] == "suggestions":
                rows[-1]["label"] = ""
            (tmp_path / file).write_bytes(as_csv(rows[0], map(dict.values, rows)))
    assert "shipping" in printed["predict", "My parcel is late"]
    assert "novel_share" in printed["history", "traffic"]
    assert "voucher" in printed["topics", "--novel"].splitlines()[1]
    assert "vouchers" in printed["predict", "Can I order a gift voucher by post?"]
    weightd("skip", "helpdesk", 0)
    assert "--clear" in weightd("pool", "helpdesk", code=2)
