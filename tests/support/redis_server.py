"""A real Redis that a test can freeze, kill and start again."""

import signal
import subprocess
from contextlib import contextmanager

import redis

from tests.support.waiting import wait_until
from workers.redis_server import PrivateRedis


class RedisServer:
    """Use as a context manager."""

    def __init__(self, directory, extra=()):
        private = PrivateRedis(directory, extra=extra)
        self._command = private.prepare()
        self.url, self.password = private.url, private.password
        self.client = redis.Redis.from_url(self.url, decode_responses=True)

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *_):
        self._kill()

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def killed(self):
        self._kill()
        try:
            yield
        finally:
            self._start()

    def _start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def _kill(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
