"""Models and their versions."""

from flask import Response

from service.actions import models, versions
from service.actions.documents import Page
from service.api.http import reply, service
from service.api.replies import Model, Models, Version, Versions
from service.api.requests import ModelChanges, NewModel, PageOptions
from service.api.routing import Routes
from service.schema import Json

routes = Routes("models", __name__, url_prefix="/v1/models", description="Models and versions.")


@routes.call("POST", "", {201: Model}, body=NewModel)
def create_model(body: Json) -> Response:
    """Create a model"""
    model = models.create_model(service(), **body)
    return reply(model, 201, Location=f"/v1/models/{model['name']}")


@routes.call("GET", "", {200: Models}, options=PageOptions)
def list_models(options: Json) -> Response:
    """List models by name"""
    return reply(models.list_models(service(), Page(**options)))


@routes.call("GET", "/<name:name>", {200: Model})
def get_model(name: str) -> Response:
    """Read a model"""
    return reply(models.get_model(service(), name))


@routes.call("PATCH", "/<name:name>", {200: Model}, body=ModelChanges)
def change_model(name: str, body: Json) -> Response:
    """Change a model's settings or its active version"""
    return reply(models.change_model(service(), name, body))


@routes.call("DELETE", "/<name:name>", {204: None})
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


@routes.call("DELETE", "/<name:name>/versions/<id:number>", {204: None})
def delete_version(name: str, number: int) -> Response:
    """Delete a version that is not active"""
    versions.delete_version(service(), name, number)
    return Response(status=204)
