"""Models and their versions."""

from flask import Response

from weightd.actions import models
from weightd.actions.documents import Page
from weightd.actions.learning.catch_up import UpdatesOption
from weightd.actions.versions import listing as versions
from weightd.actions.versions import transfer
from weightd.api.access import require_model, require_scope, rights
from weightd.api.http import FILE_TYPE, download, read_body, reply, service
from weightd.api.replies import Model, Models, Pruned, Version, Versions
from weightd.api.requests import (
    ExportOptions,
    ImportOptions,
    ModelChanges,
    NewModel,
    PageOptions,
    PruneOptions,
    drops_updates,
)
from weightd.api.routing import Routes
from weightd.schema import Json

routes = Routes("models", __name__, url_prefix="/v1/models", description="Models and versions.")


@routes.call("POST", "", {201: Model}, body=NewModel, checks_models=True)
def create_model(body: Json) -> Response:
    """Create a model"""
    require_model(body["name"])
    model = models.create_model(service(), **body)
    return reply(model, 201, Location=f"/v1/models/{model['name']}")


@routes.call("GET", "", {200: Models}, options=PageOptions, checks_models=True)
def list_models(options: Json) -> Response:
    """List models by name"""
    return reply(models.list_models(service(), Page(**options), rights().models))


@routes.call("GET", "/<name:name>", {200: Model})
def get_model(name: str) -> Response:
    """Read a model"""
    return reply(models.get_model(service(), name))


@routes.call("PATCH", "/<name:name>", {200: Model}, options=UpdatesOption, body=ModelChanges)
def change_model(name: str, options: Json, body: Json) -> Response:
    """Change a model's settings or its active version"""
    return reply(models.change_model(service(), name, body, drops_updates(options, body)))


@routes.call("DELETE", "/<name:name>", {204: None}, scope="admin")
def delete_model(name: str) -> Response:
    """Delete a model with all it owns"""
    models.delete_model(service(), name)
    return Response(status=204)


@routes.call("GET", "/<name:name>/versions", {200: Versions}, options=PageOptions)
def list_versions(name: str, options: Json) -> Response:
    """List versions, oldest first"""
    return reply(versions.list_versions(service(), name, Page(**options)))


@routes.call("GET", "/<name:name>/versions/<id:number>", {200: Version})
def get_version(name: str, number: int) -> Response:
    """Read a version's settings and metrics"""
    return reply(versions.get_version(service(), name, number))


@routes.call("DELETE", "/<name:name>/versions/<id:number>", {204: None}, scope="admin")
def delete_version(name: str, number: int) -> Response:
    """Delete a version that is not active"""
    versions.delete_version(service(), name, number)
    return Response(status=204)


@routes.call("POST", "/<name:name>/prune", {200: Pruned}, scope="admin", anywhere=PruneOptions)
def prune(name: str, options: Json) -> Response:
    """Delete old versions, and the training sets that only they used"""
    return reply(versions.prune(service(), name, options["keep"]))


@routes.call(
    "GET", "/<name:name>/export", {200: None}, options=ExportOptions, also_returns=FILE_TYPE
)
def export_model(name: str, options: Json) -> Response:
    """Download a version as one self-contained file"""
    if options["examples"]:
        require_scope("write")
    content = transfer.export_model(service(), name, options["version"], options["examples"])
    return download(content, f"{name}.npz")


@routes.call(
    "POST", "/import", {201: Model}, options=ImportOptions, takes_file=True, checks_models=True
)
def import_model(options: Json) -> Response:
    """Create a model from an exported file"""
    require_model(options["name"])
    model = transfer.import_model(service(), options["name"], read_body().content)
    return reply(model, 201, Location=f"/v1/models/{model['name']}")
