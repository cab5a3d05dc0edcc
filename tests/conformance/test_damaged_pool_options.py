"""Whatever bytes a 3-D pooling op has as options, it runs or is refused."""

import random

import pytest

from tests.conformance.cases import pool_3d
from tests.conformance.graph import Graph, floats, op
from tests.conformance.runner import run_gearbox
from tests.conformance.serialize import serialize

OPTIONS = {
    "MaxPool3D": pool_3d.custom_options(pool_3d.attributes()),
    "FlexMaxPool3D": pool_3d.flex_options("MaxPool3D", pool_3d.WHOLE_NODE),
}


@pytest.mark.parametrize("name", OPTIONS)
def test_changed_bytes(gearbox, tmp_path, name):
    numbers, x = random.Random(0), floats(1, 4, 4, 4, 2)
    for _ in range(100):
        options = bytearray(OPTIONS[name])
        for _ in range(numbers.randint(1, 4)):
            options[numbers.randrange(len(options))] = numbers.choice([0, 1, 0x7F, 0x80, 0xFF])
        model = serialize(Graph(op(name, x, custom_options=bytes(options))))
        result = run_gearbox(gearbox, tmp_path, model, [x.data])
        assert result.status == 0 or (result.status == 1 and "option" in result.stderr), options
