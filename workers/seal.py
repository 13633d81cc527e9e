"""Seals the parts of a job that say where to post and that posting is allowed.

Experiment workers can write to Redis but lack the webhook secret, so they can neither make nor move a seal.
"""

import hmac
from typing import TypeVar

from pydantic import SecretStr

from repro.values import Value

V = TypeVar("V", bound=Value)


class BrokenSealError(Exception):
    """The record was altered, or the webhook secret has changed since it was stored."""


class Sealer:
    def __init__(self, webhook_secret: SecretStr) -> None:
        # Derived, so that a seal can never pass as the signature of a delivery.
        self._key = hmac.digest(b"reprobot job seal 1", webhook_secret.get_secret_value().encode(), "sha256")

    def seal(self, job_id: str, value: Value) -> str:
        text = value.model_dump_json()
        return f"{self._sign(job_id, type(value), text)} {text}"

    def open(self, job_id: str, kind: type[V], sealed: str) -> V:
        signature, _, text = sealed.partition(" ")
        if not hmac.compare_digest(signature.encode(), self._sign(job_id, kind, text).encode()):
            raise BrokenSealError(f"the seal on the job's {kind.__name__.lower()} does not match")
        return kind.model_validate_json(text)

    def _sign(self, job_id: str, kind: type[Value], text: str) -> str:
        return hmac.new(self._key, f"{job_id}\n{kind.__name__}\n{text}".encode(), "sha256").hexdigest()
