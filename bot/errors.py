"""The two ways in which a step that talks to GitHub can fail."""


class PermanentError(Exception):
    """Trying again cannot help: the issue is gone or locked, or the request is not allowed."""


class RetryableError(Exception):
    """The step may succeed later. It may also have taken effect, so it must look before it acts again."""

    def __init__(self, message: str, *, wait_seconds: float = 0) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds  # the least wait that GitHub asked for
