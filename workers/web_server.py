"""gunicorn's settings: `gunicorn -c python:workers.web_server --bind ADDRESS`."""

from pathlib import Path

wsgi_app = "app:create_app()"
chdir = str(Path(__file__).parents[1])
workers = 1
threads = 16  # a request mostly waits for Redis to sync, and requests that wait together share one sync
graceful_timeout = 10  # GitHub waits no longer for an answer
control_socket_disable = True
logconfig_dict = {
    "root": {"level": "INFO", "handlers": ["json"]},
    "loggers": {"gunicorn.error": {"level": "INFO", "propagate": True}, "gunicorn.access": {"level": "WARNING"}},
    "handlers": {"json": {"()": "workers.logs.make_handler", "service": "web"}},
}
