"""Looking at data before training on it."""

from flask import Response
from marshmallow import fields

from weightd.actions.rows import inspection
from weightd.api.http import reply, service, upload
from weightd.api.replies import Open
from weightd.api.routing import Routes
from weightd.schema import described

routes = Routes("inspection", __name__, url_prefix="/v1", description="Before training.")


class Inspection(Open):
    model = fields.String()
    rows = fields.Integer(required=True)
    samples = fields.List(
        fields.Dict(),
        **described("Each `column`, a few `cells`, and how many of 500 are `distinct`."),
    )
    columns = fields.Dict(**described("The columns in each role.", allow_none=True))
    left_out = fields.Dict(**described("The reason for each column that has no role."))
    notes = fields.List(fields.String())
    options = fields.Dict(**described("The role options in force."))
    problem = fields.String(**described("Why `train` would refuse the data.", allow_none=True))


@routes.call(
    "POST",
    "/models/<name:name>/inspect",
    {200: Inspection},
    data_options=inspection.INSPECT_OPTIONS,
)
def inspect(name: str) -> Response:
    """Say how train would read the data, and store nothing"""
    return reply(inspection.inspect(service(), name, *upload()))


@routes.call(
    "POST",
    "/inspect",
    {200: Inspection},
    data_options=inspection.NEW_MODEL_OPTIONS,
    checks_models=True,
)
def inspect_for_new_model() -> Response:
    """Say how a new model would read the data, and store nothing"""
    return reply(inspection.inspect_for_new_model(service(), *upload()))
