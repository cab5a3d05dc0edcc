"""pip builds Gearbox from its source. Each of these links it again, so CI does without them."""

import pytest

from tests.bindings.python.wheel_check import check_the_example, new_environment
from tests.bindings.support import ROOT


@pytest.mark.parametrize("source", [ROOT, f"git+{ROOT.as_uri()}"], ids=["checkout", "git"])
def test_pip_installs_from_source(source, tmp_path):
    check_the_example(new_environment(tmp_path, source, "pillow"), tmp_path)
