"""The OpenAPI document, and Swagger UI served from this machine."""

from pathlib import Path
from typing import Any

import flask_swagger_ui
from flask import Blueprint, current_app, render_template

from trawl.web.api.base import PREFIX

blueprint = Blueprint(
    "api_docs",
    __name__,
    static_folder=Path(flask_swagger_ui.__file__).with_name("dist"),
    static_url_path=f"{PREFIX}/docs/static",
)


@blueprint.get("/api/schema/")  # where history4feed has it
@blueprint.get(f"{PREFIX}/openapi.json")
def openapi() -> Any:
    return current_app.extensions["openapi"]


@blueprint.get("/api/schema/swagger-ui/")
@blueprint.get(f"{PREFIX}/")
@blueprint.get(f"{PREFIX}/docs/")
def page() -> str:
    return render_template("api.html")
