from tests.support.fixtures import client, github, redis_server, shared_redis, store  # noqa: F401
