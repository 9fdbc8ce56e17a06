"""Models and their versions."""

from flask import Response

from weightd.actions import models
from weightd.actions.documents import Page
from weightd.actions.versions import comparing, transfer
from weightd.actions.versions import listing as versions
from weightd.api.access import require_model, require_scope, rights
from weightd.api.http import (
    FILE_TYPE,
    download,
    read_body,
    reply,
    reply_with_run,
    retry_of,
    service,
)
from weightd.api.replies import Comparison, Model, Models, Pruned, Version, Versions
from weightd.api.requests import (
    ActivationOptions,
    CompareOptions,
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
    model = models.create_model(service(), body, retry_of(body["name"], {}, body))
    return reply(model, 201, Location=f"/v1/models/{model['name']}")


@routes.call("GET", "", {200: Models}, options=PageOptions, checks_models=True)
def list_models(options: Json) -> Response:
    """List models by name"""
    return reply(models.list_models(service(), Page(**options), rights().models))


@routes.call("GET", "/<name:name>", {200: Model})
def get_model(name: str) -> Response:
    """Read a model"""
    return reply(models.get_model(service(), name))


@routes.call(
    "PATCH", "/<name:name>", {200: Model, 202: Model}, options=ActivationOptions, body=ModelChanges
)
def change_model(name: str, options: Json, body: Json) -> Response:
    """Change a model's name, description, settings or active version

    A version brings its own training set and settings back.
    """
    require_model(body.get("name", name))
    drop, retry = drops_updates(options, body), retry_of(name, options, body)
    model = models.change_model(service(), name, body, drop, options["wait"], retry)
    return reply_with_run(model, model.get("run"))


@routes.call("DELETE", "/<name:name>", {204: None}, scope="admin")
def delete_model(name: str) -> Response:
    """Delete a model with all it owns"""
    models.delete_model(service(), name, retry_of(name, {}))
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
    versions.delete_version(service(), name, number, retry_of(name, {"number": number}))
    return Response(status=204)


@routes.call("GET", "/<name:name>/compare", {200: Comparison}, options=CompareOptions)
def compare_versions(name: str, options: Json) -> Response:
    """Compare two versions on the test set

    The rows on which they differ are shown whole only to a key of scope `write`.
    """
    with_rows = rights().includes("write")
    return reply(
        comparing.compare(service(), name, options["versions"], options["limit"], with_rows)
    )


@routes.call("POST", "/<name:name>/prune", {200: Pruned}, scope="admin", anywhere=PruneOptions)
def prune(name: str, options: Json) -> Response:
    """Delete old versions, and the uploads that only they used"""
    return reply(versions.prune(service(), name, options["keep"], retry_of(name, options)))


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
    name, content = options["name"], read_body().content
    model = transfer.import_model(service(), name, content, retry_of(name, options, content))
    return reply(model, 201, Location=f"/v1/models/{model['name']}")
