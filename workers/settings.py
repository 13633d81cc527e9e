"""The operator's settings for the job store and the workers, read from the environment."""

from pathlib import Path

from pydantic import DirectoryPath, Field, SecretStr

from bot.settings import Settings


class QueueSettings(Settings):
    redis_url: SecretStr = SecretStr("redis://127.0.0.1:6379/0")
    repro_redis_tls_dir: DirectoryPath | None = None  # ca.pem, cert.pem and key.pem, for a rediss:// URL
    repro_queue_mb: float = Field(default=256, gt=0)  # all unfinished jobs together
    repro_retention_days: float = Field(default=14, gt=0)  # longer than GitHub keeps a delivery for sending again
    repro_lease_seconds: float = Field(default=30, gt=0)  # how long a dead worker keeps its job
    repro_sweep_seconds: float = Field(default=5, gt=0)
    repro_max_attempts: int = Field(default=3, gt=0)  # runs of one stage that end in a crash
    repro_retry_seconds: float = Field(default=5, gt=0)  # the first wait after a failure; it doubles from there
    repro_progress_seconds: float = Field(default=60, gt=0)  # the least time between edits that show progress
    repro_job_seconds: int = Field(default=3600, gt=0)  # an experiment that outlasts this is taken to hang
    repro_stop_seconds: float = Field(default=20, ge=0)  # what an experiment still gets after SIGTERM
    repro_gpu_wait_seconds: float = Field(default=120, gt=0)  # how long GPU work outlives the last GPU worker
    repro_redelivery_seconds: float = Field(default=300, ge=0)  # between looks for missed deliveries; 0 is never
    repro_runner_socket: Path | None = None  # without one, a worker confines scripts itself
    repro_alive_file: Path | None = None  # touched while a worker is serving, for a container's health check


class RedisServerSettings(Settings):
    """For the Redis of the compose stack."""

    redis_password: SecretStr
    repro_redis_mb: int = Field(default=768, ge=16)
    repro_redis_tls_dir: DirectoryPath | None = None
