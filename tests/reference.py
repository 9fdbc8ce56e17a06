"""Prints docs/reference.md from the declarations in the code. `make docs` runs it."""

import json
from dataclasses import fields

from weightd.actions.learning.learn import LearnOptions
from weightd.actions.serving.answers import FormatOption, VersionOption
from weightd.actions.training.queueing import TrainOptions
from weightd.actions.versions.gate import Gate
from weightd.api.kinds import json_schema
from weightd.api.requests import (
    ActivationOptions,
    ClustersOptions,
    CompareOptions,
    ExamplesOptions,
    ExportOptions,
    ForgetOptions,
    HistoryOptions,
    PruneOptions,
    RelabelOptions,
    ResultsOptions,
    SkipOptions,
    SuggestionsOptions,
    SuspectsOptions,
    TopicsOptions,
    UndoOptions,
    UnitsOptions,
    WeightsOptions,
)
from weightd.config import Config
from weightd.core.features.settings import InputSettings
from weightd.core.kinds import KINDS
from weightd.engine.faults import FaultOptions
from weightd.formats.options import FileOptions, RoleOptions
from weightd.schema import merged

OPTIONS = {
    "Columns and files, in every call that takes data": merged(RoleOptions, FileOptions),
    "`train`": TrainOptions,
    "`predict` and `winner`": merged(VersionOption, FormatOption),
    "`learn`": LearnOptions,
    "`undo`": UndoOptions,
    "`forget`": ForgetOptions,
    "`examples`": ExamplesOptions,
    "`suggestions`": SuggestionsOptions,
    "`skip`": SkipOptions,
    "`topics`": TopicsOptions,
    "`suspects`": SuspectsOptions,
    "`results`": ResultsOptions,
    "`relabel`": RelabelOptions,
    "`compare`": CompareOptions,
    "`PATCH …` and `PUT …/weights`": ActivationOptions,
    "`prune`": PruneOptions,
    "`export`": ExportOptions,
    "`history`": HistoryOptions,
    "`weights`": WeightsOptions,
    "`units`": UnitsOptions,
    "`clusters`": ClustersOptions,
    "`evaluate`": FaultOptions,
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in lines)


def code(value):
    return "" if value in (None, "", []) else f"`{json.dumps(value).strip(chr(34))}`"


def meaning(field):
    choices = ", ".join(code(choice) for choice in field.get("enum", ()) if choice is not None)
    return field.get("description", "") + (f" One of {choices}." if choices else "")


def settings_table(schema, noun):
    described = json_schema(schema)["properties"].items()
    rows = [[code(name), code(field.get("default")), meaning(field)] for name, field in described]
    return table([noun, "Default", "Meaning"], rows)


def reference():
    parts = ["# Reference", "`make docs` writes this page from the code's declarations."]
    for name, kind in KINDS.items():
        results = json_schema(kind.Result)["properties"].items()
        parts += [f"## `{name}`", kind.summary, settings_table(kind.Params.schema, "Parameter")]
        parts.append(settings_table(kind.Options.schema, "Option of `predict` and `winner`"))
        parts.append(table(["Result", "Meaning"], [[code(n), meaning(f)] for n, f in results]))
    parts += ["## `input`", settings_table(InputSettings.schema, "Setting")]
    parts += ["## `gate`", settings_table(Gate, "Setting"), "## Options"]
    for title, schema in OPTIONS.items():
        parts += [f"### {title}", settings_table(schema, "Option")]
    settings = [
        [code(f"WEIGHTD_{field.name.upper()}"), code(field.default), field.metadata["about"]]
        for field in sorted(fields(Config), key=lambda field: field.name)
    ]
    parts += ["## Settings and limits", table(["Variable", "Default", "Meaning"], settings)]
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(reference())
