"""The operator's settings for the job store and the workers, read from the environment."""

from pydantic import Field, SecretStr

from bot.settings import Settings


class QueueSettings(Settings):
    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    repro_retention_days: float = Field(default=14, gt=0)  # longer than GitHub keeps a delivery for sending again
    repro_lease_seconds: float = Field(default=30, gt=0)  # how long a dead worker keeps its job
    repro_sweep_seconds: float = Field(default=5, gt=0)
    repro_max_attempts: int = Field(default=3, gt=0)  # runs of one stage that end in a crash
    repro_retry_seconds: float = Field(default=5, gt=0)  # the first wait after a failure; it doubles from there
    repro_progress_seconds: float = Field(default=60, gt=0)  # the least time between edits that show progress
    repro_job_seconds: int = Field(default=3600, gt=0)  # an experiment that outlasts this is taken to hang
    repro_concurrency: int = Field(default=1, gt=0)  # jobs that one worker runs at once
