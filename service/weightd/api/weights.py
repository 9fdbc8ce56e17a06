"""Weights, and what their units stand for."""

from flask import Response

from weightd.actions.documents import Page
from weightd.actions.serving import units
from weightd.actions.versions import weights
from weightd.api.access import rights
from weightd.api.http import FILE_TYPE, download, reply, reply_with_run, retry_of, service
from weightd.api.replies import Clusters, Landscape, Units, Version, Weights
from weightd.api.requests import (
    ActivationOptions,
    ClustersOptions,
    LandscapeOptions,
    NewWeights,
    UnitsOptions,
    WeightsOptions,
    drops_updates,
)
from weightd.api.routing import Routes
from weightd.formats.weights import npz_of
from weightd.schema import Json

routes = Routes("weights", __name__, url_prefix="/v1/models", description="Inside a model.")


@routes.call(
    "GET", "/<name:name>/weights", {200: Weights}, options=WeightsOptions, also_returns=FILE_TYPE
)
def read_weights(name: str, options: Json) -> Response:
    """Read the weights, one row for each unit"""
    document = weights.read_weights(service(), name, options)
    if options["format"] == "json":
        return reply(document)
    return download(npz_of(document), f"{name}-weights.npz")


@routes.call(
    "PUT",
    "/<name:name>/weights",
    {200: Version, 202: Version},
    options=ActivationOptions,
    body=NewWeights,
)
def set_weights(name: str, options: Json, body: Json) -> Response:
    """Make the given weights the active version

    With the active version's features, they are an edit of its weights. Otherwise they apply to the
    input as it comes: raw values or raw word counts.
    """
    drop, retry = drops_updates(options, body), retry_of(name, options, body)
    version = weights.set_weights(service(), name, body, drop, options["wait"], retry)
    return reply_with_run(version, version.get("activation"))


@routes.call("GET", "/<name:name>/units", {200: Units}, options=UnitsOptions)
def describe_units(name: str, options: Json) -> Response:
    """Say what each unit stands for"""
    page = Page(options["limit"], options["offset"])
    return reply(units.describe_units(service(), name, options, page))


@routes.call("GET", "/<name:name>/clusters", {200: Clusters}, options=ClustersOptions)
def describe_clusters(name: str, options: Json) -> Response:
    """Say what sets each cluster of a map, or each unit of an ART network, apart

    Typical rows are included for a key of scope `write`.
    """
    page, with_rows = Page(options["limit"], options["offset"]), rights().includes("write")
    return reply(units.describe_clusters(service(), name, options, page, with_rows))


@routes.call("GET", "/<name:name>/landscape", {200: Landscape}, options=LandscapeOptions)
def read_landscape(name: str, options: Json) -> Response:
    """Read the error on a plane through the trained weights, and the path that training took"""
    return reply(units.read_landscape(service(), name, options["version"], options["size"]))
