from tests.tools.conftest import cli  # noqa: F401
