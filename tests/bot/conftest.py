from tests.support.fixtures import client, github  # noqa: F401
