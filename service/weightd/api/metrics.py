"""Prometheus metrics, summed over all web processes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice
from time import perf_counter
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, current_app
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily as Histogram

from weightd.actions.metrics import State, read_state
from weightd.api.http import service
from weightd.api.routing import Routes
from weightd.errors import Unavailable
from weightd.runtime.counters import SharedCounts

routes = Routes("metrics", __name__, description="For Prometheus.")

_BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)
_SUM = len(_BOUNDS) + 1
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_STATUSES = 1000
_ANSWER_COUNTS = {
    "predictions": ("weightd_predictions", "Rows answered."),
    "abstentions": ("weightd_abstentions", "Rows that got a reason instead of an answer."),
    "novel": ("weightd_novel_rows", "Rows unlike those that trained the model."),
}
_TRAFFIC = {
    "rows": "Rows that all replicas answered",
    "mean_probability": "The mean probability of answers",
    "novel_share": "The share of novel rows",
    "drift": "The share of rows that are unlike the training rows, beyond chance",
}
_MOST_LABELS = 20


class RequestMeter:
    """Counts and times an application's requests. Make it once all routes are registered.

    Labels come from the routes' rules and never from a request, so callers cannot add series.
    """

    def __init__(self, app: Flask) -> None:
        self._inner = app.wsgi_app
        rules = [rule.rule for rule in app.url_map.iter_rules()]
        known = dict.fromkeys((method, rule) for rule in rules for method in _METHODS)
        self._labels = [("other", "unmatched"), *known]
        self._places = {labels: place for place, labels in enumerate(self._labels)}
        self._counts = SharedCounts(rows=4096, width=_SUM + 1)
        app.extensions["request_meter"] = self

    def __call__(self, environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        start = perf_counter()

        def counting(status: str, *rest: Any) -> Any:
            seconds = perf_counter() - start
            rule = environ["werkzeug.request"].url_rule
            place = self._places.get((environ["REQUEST_METHOD"], rule and rule.rule), 0)
            key = place * _STATUSES + int(status[:3])
            self._counts.add(key, (bisect_left(_BOUNDS, seconds), 1), (_SUM, seconds))
            return respond(status, *rest)

        return self._inner(environ, counting)

    def collect(self) -> Iterator[Metric]:
        names = ["method", "route"]
        requests = Counter("weightd_requests", "Requests answered.", labels=[*names, "status"])
        latency = Histogram("weightd_request_seconds", "Time until the reply.", labels=names)
        by_route: dict[int, Any] = {}
        for key, sums in sorted(self._counts.totals().items()):
            place, status = divmod(key, _STATUSES)
            requests.add_metric([*self._labels[place], str(status)], sums[:_SUM].sum())
            by_route[place] = by_route.get(place, 0) + sums
        for place, sums in by_route.items():
            buckets = zip([*map(str, _BOUNDS), "+Inf"], sums[:_SUM].cumsum(), strict=True)
            latency.add_metric(self._labels[place], list(buckets), sums[_SUM])
        yield from (requests, latency)


class _Scrape:
    def collect(self) -> Iterator[Metric]:
        yield from current_app.extensions["request_meter"].collect()
        try:
            state = read_state(service())
        except Unavailable:
            state = None
        yield Gauge("weightd_database_up", "Whether the database answers.", state is not None)
        if state:
            yield from _of_models(state)
            yield from _of_traffic(state)
            yield from _of_training(state)


def _of_models(state: State) -> Iterator[Metric]:
    for field, (name, about) in _ANSWER_COUNTS.items():
        counter = Counter(name, about, labels=["model"])
        for model in state.models:
            counter.add_metric([model.name], getattr(model, field))
        yield counter
    about = "When a run last succeeded."
    success = Gauge("weightd_last_success_timestamp_seconds", about, labels=["model"])
    for model in state.models:
        if model.last_success is not None:
            success.add_metric([model.name], model.last_success)
    yield success


def _of_traffic(state: State) -> Iterator[Metric]:
    names = ["model", "version"]
    for field, about in _TRAFFIC.items():
        gauge = Gauge(
            f"weightd_traffic_{field}", f"{about}, in the last ten minutes.", labels=names
        )
        for model, point in state.traffic.items():
            if point[field] is not None:
                gauge.add_metric([model, str(point["version"])], point[field])
        yield gauge
    about = "The commonest labels' shares of the rows, in the last ten minutes."
    shares = Gauge("weightd_traffic_label_share", about, labels=[*names, "label"])
    for model, point in state.traffic.items():
        for label, share in islice(point["label_shares"].items(), _MOST_LABELS):
            shares.add_metric([model, str(point["version"]), label], share)
    yield shares


def _of_training(state: State) -> Iterator[Metric]:
    yield Gauge("weightd_queue_depth", "Runs that wait for a trainer.", state.queued)
    yield Gauge("weightd_queue_age_seconds", "The age of the oldest of them.", state.queue_age)
    yield Gauge("weightd_running_runs", "Runs that a trainer holds.", state.running)
    yield Gauge("weightd_trainers", "Trainers with a recent heartbeat.", state.trainers)
    yield Gauge("weightd_heartbeat_age_seconds", "Since any trainer's last.", state.heartbeat_age)


@routes.call("GET", "/metrics", {200: None}, also_returns="text/plain")
def read_metrics() -> Response:
    """Read the metrics in Prometheus's text format"""
    return Response(generate_latest(_Scrape()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
