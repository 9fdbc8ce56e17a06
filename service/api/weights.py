"""Weights, and what their units stand for."""

import io

import numpy as np
from flask import Response

from service.actions import weights
from service.actions.documents import Page
from service.actions.teaching import UpdatesOption
from service.api.http import FILE_TYPE, download, reply, service
from service.api.replies import Landscape, Units, Version, Weights
from service.api.requests import (
    LandscapeOptions,
    NewWeights,
    UnitsOptions,
    WeightsOptions,
    drops_updates,
)
from service.api.routing import Routes
from service.schema import Json

routes = Routes("weights", __name__, url_prefix="/v1/models", description="Inside a model.")


@routes.call(
    "GET", "/<name:name>/weights", {200: Weights}, options=WeightsOptions, also_returns=FILE_TYPE
)
def read_weights(name: str, options: Json) -> Response:
    """Read the weights, one row for each unit"""
    document = weights.read_weights(service(), name, options)
    if options["format"] == "json":
        return reply(document)
    arrays: Json = {key: document[key] for key in ("weights", "bias") if key in document}
    for key in ("features", "labels"):
        if key in document:
            arrays[key] = np.array(list(map(str, document[key])), np.str_)
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return download(file.getvalue(), f"{name}-weights.npz")


@routes.call("PUT", "/<name:name>/weights", {200: Version}, options=UpdatesOption, body=NewWeights)
def set_weights(name: str, options: Json, body: Json) -> Response:
    """Make the given weights the active version

    They apply to the input as it comes: raw values or raw word counts.
    """
    return reply(weights.set_weights(service(), name, body, drops_updates(options, body)))


@routes.call("GET", "/<name:name>/units", {200: Units}, options=UnitsOptions)
def describe_units(name: str, options: Json) -> Response:
    """Say what each unit stands for"""
    page = Page(options["limit"], options["offset"])
    return reply(
        weights.describe_units(service(), name, options["version"], options["terms"], page)
    )


@routes.call("GET", "/<name:name>/landscape", {200: Landscape}, options=LandscapeOptions)
def read_landscape(name: str, options: Json) -> Response:
    """Read the error on a plane through the trained weights, and the path that training took"""
    return reply(weights.read_landscape(service(), name, options["version"], options["size"]))
