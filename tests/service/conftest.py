from tests.support.fixtures import github, redis_server, shared_redis, store  # noqa: F401
