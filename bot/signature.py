"""GitHub's signature on a delivery."""

import hmac


def is_authentic(body: bytes, signature: str | None, secret: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
    # Bytes, because compare_digest raises on text that is not ASCII.
    return hmac.compare_digest(expected.encode(), (signature or "").encode(errors="replace"))
