"""`Client`: each call of the API as a method."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self, cast
from urllib.parse import quote
from uuid import uuid4

import orjson

from weightd.client.bodies import data_body, json_body
from weightd.client.replies import (
    Comparison,
    Forgotten,
    History,
    Json,
    Label,
    Learned,
    Model,
    Result,
    Run,
    TestSet,
    Undone,
    Version,
)
from weightd.client.transport import DEFAULT_URL, Body, Transport
from weightd.errors import Conflict, Invalid, NotFound, RunFailed, Unavailable, WeightdError
from weightd.formats.files import as_path, replace_file
from weightd.formats.python_data import cells_of, plain

#: A path, a binary file or its bytes, a data frame, an array, a list of texts or rows, or a body.
Data = Any
_PAGE = 10_000
_OPEN_STATES = ("queued", "running")
# Short enough for a proxy's idle timeout.
_WAIT_SECONDS, _POLL_SECONDS = 20.0, 0.25


class Client:
    """A running service, at `url` or WEIGHTD_URL, called with `api_key` or WEIGHTD_API_KEY.

    Connections are kept, and threads may share a client. A call is repeated up to `retries` times
    if the connection breaks or the service is unavailable, and still acts only once. `timeout` is
    how many seconds the service may stay silent. Refusals raise a `WeightdError`. Further keyword
    arguments of a method are the options of its call.

    >>> Client("http://localhost:8000/")
    Client('http://localhost:8000')
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 600,
        retries: int = 4,
    ) -> None:
        url = url or os.environ.get("WEIGHTD_URL") or DEFAULT_URL
        key = os.environ.get("WEIGHTD_API_KEY", "") if api_key is None else api_key
        self._transport = Transport(url, key.strip(), timeout, retries)
        self._wait = min(_WAIT_SECONDS, timeout / 2)

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    # Models

    def kinds(self) -> Json:
        """The JSON Schemas of each kind's parameters, options and results, and of `input`."""
        return self._call("GET", "/v1/kinds")

    def models(self) -> list[Model]:
        return self._pages("/v1/models", "models")

    def model(self, name: str) -> Model:
        return cast(Model, self._call("GET", _path(name)))

    def create(self, name: str, kind: str = "perceptron", **fields: Any) -> Model:
        """`fields` are `params`, `input`, `gate`, `defaults`, `capture` and `description`."""
        body = json_body(plain(fields) | {"name": name, "kind": kind})
        return cast(Model, self._call("POST", "/v1/models", body))

    def update(self, name: str, /, **changes: Any) -> Model:
        """Change the `name`, the `active_version`, or any field of `create`."""
        options = {"wait": self._wait, "idempotency_key": changes.pop("idempotency_key", None)}
        reply = self._call("PATCH", _path(name), json_body(plain(changes)), **options)
        if "run" not in reply:
            return cast(Model, reply)
        warnings = self.wait(reply["run"])["warnings"]
        return self.model(reply["name"]) | {"warnings": warnings}

    def rename(self, name: str, new_name: str) -> Model:
        return self.update(name, name=new_name)

    def delete(self, name: str) -> None:
        self._call("DELETE", _path(name))

    # Training

    def train(
        self,
        name: str,
        data: Data = None,
        labels: Any = None,
        *,
        targets: Any = None,
        kind: str | None = None,
        params: Json | None = None,
        input: Json | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Run:
        """Train on `data`, or without it on the stored rows. The model is created if needed.

        `params` and `input` change the model's settings for good. If the data is refused they are
        taken back, except under an `idempotency_key`, whose repeat would not set them again.
        """
        settings = plain({"params": params or {}, "input": input or {}})
        with (
            data_body(as_path(data), labels, targets) as body,
            self._prepared(name, kind, settings, options.get("idempotency_key")),
        ):
            run = cast(Run, self._call("POST", _path(name, "train"), body, **options))
        return self.wait(run) if wait else run

    def inspect(
        self,
        name: str | None,
        data: Data,
        labels: Any = None,
        *,
        targets: Any = None,
        **options: Any,
    ) -> Json:
        """How `train` would read the data, without a `name` for a new model. Nothing is stored."""
        path = "/v1/inspect" if name is None else _path(name, "inspect")
        return self._send("POST", path, as_path(data), labels, targets, options)

    def runs(self, name: str | None = None, limit: int | None = None, **filters: Any) -> list[Run]:
        """Those of one model or of all, newest first."""
        if name is not None:
            self._call("GET", _path(name, "runs"), limit=1)  # Raises if there is no such model.
        return self._pages("/v1/runs", "runs", limit, **{"model": name} | filters)

    def run(self, run_id: int) -> Run:
        return cast(Run, self._call("GET", f"/v1/runs/{run_id:d}"))

    def wait(
        self,
        run: Run | int,
        timeout: float | None = None,
        on_progress: Callable[[Run], object] | None = None,
    ) -> Run:
        """The run once it has succeeded. Raises `RunFailed`, or `TimeoutError` while it goes on."""
        run = run if isinstance(run, dict) else self.run(run)
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while run["state"] in _OPEN_STATES:
            if (left := deadline - (asked := time.monotonic())) <= 0:
                raise TimeoutError(f"Run {run['id']} is still {run['state']} after {timeout} s.")
            seconds = min(_POLL_SECONDS if on_progress else self._wait, left)
            run = cast(Run, self._call("GET", f"/v1/runs/{run['id']}", wait=seconds))
            if on_progress:
                on_progress(run)
            if run["state"] in _OPEN_STATES:
                # A service with too many waiting clients answers at once.
                time.sleep(max(0, asked + min(_POLL_SECONDS, left) - time.monotonic()))
        if run["state"] != "succeeded":
            raise RunFailed(run["error"] or f"Run {run['id']} was cancelled.", Conflict.status, run)
        return run

    def cancel(self, run_id: int) -> Run:
        return cast(Run, self._call("POST", f"/v1/runs/{run_id:d}/cancel"))

    def history(self, name: str, **options: Any) -> History:
        return cast(History, self._call("GET", _path(name, "history"), **options))

    def history_csv(self, name: str, **options: Any) -> str:
        options |= {"format": "csv"}
        return self._transport.send("GET", _path(name, "history"), None, options).data.decode()

    # Answers

    def predict(self, name: str, data: Data, **options: Any) -> list[Result]:
        """One result for each row."""
        return self._results(_path(name, "predict"), data, options)

    def winner(self, name: str, data: Data, **options: Any) -> list[Result]:
        """One result for each row, with its winning `unit`."""
        return self._results(_path(name, "winner"), data, options)

    def stream(self, name: str, data: Data, **options: Any) -> tuple[Json, Iterator[Result]]:
        """`predict` for a large file: its `rows` and `version`, and the results as they come."""
        with data_body(data) as body:
            options |= {"format": "jsonl"}
            response = self._transport.send("POST", _path(name, "predict"), body, options, True)
        head = {
            key: int(response.headers[f"Results-{key}"]) for key in ("version", "updates", "rows")
        }
        return {"model": name} | head, map(orjson.loads, self._transport.lines(response))

    def evaluate(
        self,
        name: str,
        data: Data = None,
        labels: Any = None,
        *,
        targets: Any = None,
        **options: Any,
    ) -> Json:
        """The metrics on `data`, or without it on the test set."""
        return self._send("POST", _path(name, "evaluate"), as_path(data), labels, targets, options)

    # Lessons and stored rows

    def learn(
        self, name: str, data: Data, labels: Any = None, *, targets: Any = None, **options: Any
    ) -> Learned:
        return cast(
            Learned, self._send("POST", _path(name, "learn"), data, labels, targets, options)
        )

    def undo(self, name: str, **options: Any) -> Undone:
        """Take back the last update, the given `update`, or all after update `to`."""
        return cast(Undone, self._post_and_wait(_path(name, "undo"), plain(options)))

    def forget(
        self, name: str, ids: Sequence[Label] = (), numbers: Sequence[int] = (), **options: Any
    ) -> Forgotten:
        """Erase rows by `id` or `_number`, with all that was learned from them."""
        chosen = {"ids": cells_of(ids, "ids"), "numbers": cells_of(numbers, "numbers")}
        return cast(Forgotten, self._post_and_wait(_path(name, "forget"), chosen | options))

    def relabel(self, name: str, labels: Mapping[Any, Label | None]) -> Run:
        """`labels` has each old label's new one, or None to retire it."""
        by_spelling = {str(plain(old)): new for old, new in labels.items()}
        return cast(
            Run, self._post_and_wait(_path(name, "relabel"), {"labels": plain(by_spelling)})
        )

    def examples(self, name: str, limit: int | None = None, **filters: Any) -> list[Json]:
        """The stored rows."""
        return self._json_lines(_path(name, "examples"), filters | {"limit": limit})

    def test_set(self, name: str) -> list[Json]:
        return self._json_lines(_path(name, "test"), {})

    def put_test_set(
        self, name: str, data: Data, labels: Any = None, *, targets: Any = None, **options: Any
    ) -> TestSet:
        path = _path(name, "test")
        return cast(TestSet, self._send("PUT", path, as_path(data), labels, targets, options))

    def delete_test_set(self, name: str) -> None:
        self._call("DELETE", _path(name, "test"))

    # The labelling loop

    def add_to_pool(self, name: str, data: Data, input: Json | None = None, **options: Any) -> Json:
        """Store rows without labels. As in `train`, the model is created if needed."""
        settings = plain({"input": input or {}})
        with (
            data_body(as_path(data)) as body,
            self._prepared(name, None, settings, options.get("idempotency_key")),
        ):
            return self._call("POST", _path(name, "pool"), body, **options)

    def clear_pool(self, name: str) -> None:
        self._call("DELETE", _path(name, "pool"))

    def suggestions(self, name: str, limit: int = 20, **options: Any) -> list[Json]:
        """Rows of the pool to label next. `learn` takes them back, with their labels."""
        return list(self._analysed(name, "suggestions", options | {"limit": limit})["suggestions"])

    def skip(self, name: str, numbers: Sequence[int], undo: bool = False) -> None:
        """Stop suggesting the rows with these `_number`s."""
        body = json_body({"numbers": cells_of(numbers, "numbers"), "undo": undo})
        self._call("POST", _path(name, "skip"), body)

    def topics(self, name: str, **options: Any) -> list[Json]:
        return list(self._analysed(name, "topics", options)["topics"])

    def suspects(self, name: str, limit: int = 100, **options: Any) -> list[Json]:
        """Stored rows whose label is probably wrong, likeliest first."""
        return list(self._analysed(name, "suspects", options | {"limit": limit})["suspects"])

    def validation(self, name: str, **options: Any) -> Json:
        """Metrics on the test set, or else by cross-validation."""
        return self._analysed(name, "validation", options)

    def stored_results(self, name: str, **options: Any) -> Json:
        """The results of a sample of the stored rows, and of the most novel ones."""
        return self._call("GET", _path(name, "results"), **options)

    # Versions

    def versions(self, name: str) -> list[Version]:
        return self._pages(_path(name, "versions"), "versions")

    def version(self, name: str, number: int) -> Version:
        return cast(Version, self._call("GET", _path(name, f"versions/{number:d}")))

    def rollback(self, name: str, number: int | None = None, **changes: Any) -> Model:
        """Activate a version. By default it is the newest older one that has been active."""
        if number is None:
            versions = self.versions(name)
            active = next((it["version"] for it in versions if it["active"]), 0)
            older = [it["version"] for it in versions if it["activated"] and it["version"] < active]
            if not older:
                raise Conflict(
                    f"No older version of {name!r} is known to have been active. Name one."
                )
            number = older[-1]
        return self.update(name, active_version=number, **changes)

    def compare(self, name: str, first: int, second: int, **options: Any) -> Comparison:
        """Two versions on the test set."""
        reply = self._call("GET", _path(name, "compare"), versions=[first, second], **options)
        return cast(Comparison, reply)

    def delete_version(self, name: str, number: int) -> None:
        self._call("DELETE", _path(name, f"versions/{number:d}"))

    def prune(self, name: str, keep: int = 1) -> list[int]:
        """The numbers of the deleted versions."""
        return list(self._call("POST", _path(name, "prune"), keep=keep)["deleted"])

    def export(
        self, name: str, path: str | os.PathLike[str] | None = None, **options: Any
    ) -> bytes:
        """The file that `weightd.load` and `import_model` read. It is also saved at any `path`."""
        content = self._transport.send("GET", _path(name, "export"), None, options).data
        if path is not None:
            replace_file(path, content)
        return content

    def import_model(self, name: str, file: Data) -> Model:
        """`file` is a path, a binary file or its bytes."""
        reply = self._send("POST", "/v1/models/import", as_path(file), None, None, {"name": name})
        return cast(Model, reply)

    # Weights

    def weights(self, name: str, **options: Any) -> Json:
        """As many features as fit one reply. `next_offset` says where to go on."""
        return self._call("GET", _path(name, "weights"), **options)

    def set_weights(self, name: str, table: Json, **options: Any) -> Version:
        """`table` has `features` and `weights`, and may have `labels` and `bias`."""
        body = json_body(plain(table))
        reply = self._call("PUT", _path(name, "weights"), body, wait=self._wait, **options)
        if "activation" in reply:
            self.wait(reply.pop("activation"))
            reply |= self.version(name, reply["version"])
        return cast(Version, reply)

    def units(self, name: str, **options: Any) -> list[Json]:
        return self._pages(_path(name, "units"), "units", **options)

    def clusters(self, name: str, **options: Any) -> list[Json]:
        return self._pages(_path(name, "clusters"), "clusters", **options)

    def landscape(self, name: str, **options: Any) -> Json:
        return self._call("GET", _path(name, "landscape"), **options)

    def describe_inputs(self, name: str, version: int | None = None) -> list[Json]:
        """Each input's `name` and `datatype`. A key that may only predict can read this too."""
        path = _path(name, f"versions/{version}" if version else "").replace("/v1", "/v2", 1)
        return list(self._call("GET", path)["inputs"])

    def _call(self, method: str, path: str, body: Body | None = None, /, **options: Any) -> Json:
        if options.get("format") not in (None, "json"):
            raise Invalid("This method returns JSON, so it takes no `format`.")
        content = self._transport.send(method, path, body, options).data
        try:
            return cast(Json, orjson.loads(content or b"{}"))
        except ValueError:
            raise Unavailable(f"The reply from {self._transport.url} is not JSON.") from None

    def _send(
        self, method: str, path: str, data: Data, labels: Any, targets: Any, options: Json
    ) -> Json:
        with data_body(data, labels, targets) as body:
            return self._call(method, path, body, **options)

    def _results(self, path: str, data: Data, options: Json) -> list[Result]:
        reply = self._send("POST", path, data, None, None, options | {"format": None})
        return cast(list[Result], reply["results"])

    def _pages(self, path: str, key: str, limit: int | None = None, **options: Any) -> list[Any]:
        found: list[Any] = []
        while limit is None or len(found) < limit:
            size = _PAGE if limit is None else min(_PAGE, limit - len(found))
            found += (
                page := self._call("GET", path, limit=size, offset=len(found), **options)[key]
            )
            if len(page) < size:
                break
        return found

    def _json_lines(self, path: str, options: Json) -> list[Json]:
        content = self._transport.send("GET", path, None, options | {"format": "jsonl"}).data
        return list(map(orjson.loads, content.splitlines()))

    def _analysed(self, name: str, call: str, options: Json) -> Json:
        options = {"wait": self._wait} | options
        while "state" in (reply := self._call("GET", _path(name, call), **options)):
            options["run"] = self.wait(cast(Run, reply))["id"]
        return reply

    def _post_and_wait(self, path: str, options: Json) -> Json:
        """Repeats a call under one key until its run has ended, so that the reply is current."""
        if (key := options.pop("idempotency_key", None)) is None:
            key = uuid4().hex
        while True:
            reply = self._call(
                "POST", path, json_body(options), wait=self._wait, idempotency_key=key
            )
            if (run := reply.get("run", reply)).get("state") not in _OPEN_STATES:
                return reply
            with suppress(RunFailed):
                self.wait(run)

    @contextmanager
    def _prepared(self, name: str, kind: str | None, settings: Json, key: Any) -> Iterator[None]:
        """Create the model or change its settings, and take that back if the data is refused."""
        try:
            model, created = self.model(name), False
        except NotFound:
            try:
                model, created = self.create(name, kind or "perceptron", **settings), True
            except Conflict:
                model, created = self.model(name), False
        if kind not in (None, model["kind"]):
            raise Conflict(f"The model {name!r} is of kind {model['kind']}, not {kind}.")
        if changed := key is None and not created and any(settings.values()):
            self.update(name, **settings)
        elif key is not None and any(settings.values()):
            self.update(name, **settings, idempotency_key=f"{key} settings")
        try:
            yield
        except WeightdError as refusal:
            with suppress(WeightdError):
                if refusal.status < 500 and changed:
                    self.update(name, **_earlier_settings(model, settings))
                # An empty model would stand in the way of a second try with another kind.
                elif refusal.status < 500 and created and self.model(name) == model:
                    self.delete(name)
            raise


def _path(name: str, rest: str = "") -> str:
    # An empty name or one of dots would lead to another route.
    if "/" in name:
        raise NotFound(f"{name!r} is a path, and this call needs the name of a served model.")
    if not name.strip("."):
        raise NotFound(f"There is no model named {name!r}.")
    return f"/v1/models/{quote(name, safe='', errors='replace')}/{rest}".removesuffix("/")


def _earlier_settings(model: Model, changes: Json) -> Json:
    own = {"params": model["params"], "input": model["input"]}
    return {
        part: {key: own[part].get(key, "auto" if part == "input" else None) for key in given}
        for part, given in changes.items()
    }
