"""GitHub's published schemas, as githubkit generates them from the OpenAPI descriptions."""

import json
import typing
from datetime import datetime
from functools import cache

from pydantic import BaseModel

_PLACEHOLDERS = {str: "", int: 0, float: 0, bool: False, datetime: "2020-01-01T00:00:00Z", list: [], dict: {}}


@cache
def schema(name):
    from githubkit_schemas.v2022_11_28 import models  # takes seconds, so only tests that need it pay

    return getattr(models, name)


def check(name, value):
    """Raises unless the value has every field that the schema requires, with its type, and none that it lacks."""
    _refuse_unknown(schema(name), value)
    schema(name).model_validate_json(json.dumps(value), strict=True)


def conform(name, fields):
    """`fields` holds what matters to a test. The schema's other required fields get empty values."""
    value = _complete(schema(name), fields)
    check(name, value)
    return value


def _fields(model):
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _model_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)


def _complete(annotation, value):
    model = _model_in(annotation)
    if isinstance(value, list):
        return [_complete(annotation, item) for item in value]
    if not (model and isinstance(value, dict)):
        return value
    fields = _fields(model)
    empty = {name: _empty(field.annotation) for name, field in fields.items() if field.is_required()}
    return empty | {name: _complete(fields[name].annotation, item) for name, item in value.items()}


def _empty(annotation):
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in _PLACEHOLDERS:
        return _PLACEHOLDERS[origin]
    if origin is typing.Literal:
        return arguments[0]
    if origin is type(None) or type(None) in arguments:
        return None
    return _empty(arguments[0]) if arguments else _complete(annotation, {})


def _refuse_unknown(annotation, value):
    model = _model_in(annotation)
    if isinstance(value, list):
        for item in value:
            _refuse_unknown(annotation, item)
    elif model and isinstance(value, dict):
        fields = _fields(model)
        for name, item in value.items():
            if name not in fields:
                raise ValueError(f"{model.__name__} has no field {name}")
            _refuse_unknown(fields[name].annotation, item)
