"""The base of every value that passes between stages."""

from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """Immutable and serialisable. NaN and inf are data here, so JSON keeps them as strings."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", defer_build=True)
