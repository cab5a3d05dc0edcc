"""What the plug-in says of a policy is text, whatever the policy holds."""

import subprocess
import sys

import pytest

from tests.conformance.serialize import serialize
from tests.interop.litert_app import launch
from tests.interop.models import X, external, policy, sums
from tests.support.sanitisers import is_sanitised

NAME = "a\x1b[2J\x07\x9b\u202e\nforged"
SHOWN = r"a\x1b[2J\x07\xc2\x9b\xe2\x80\xae\x0aforged"

CREATE = """
import ctypes, sys
create = ctypes.CDLL(sys.argv[1]).tflite_plugin_create_delegate
texts = ctypes.c_char_p * 1
report = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(lambda text: print(text.decode()))
for callback in (report, None):
    create(texts(b"settings"), texts(sys.argv[2].encode()), ctypes.c_size_t(1), callback)
"""


@pytest.fixture
def plug_in(built):
    return built("bindings/litert/libgearbox_delegate.so")


def assert_is_text(text):
    assert SHOWN in text
    assert not set("\x1b\x07\x9b\u202e") & set(text)
    assert "\nforged" not in text


@pytest.mark.parametrize(("strict", "status"), [(False, 0), (True, 1)])
def test_the_log_and_litert_s_errors(plug_in, cli, strict, status):
    settings = cli.write("p.json", policy(external(f"{NAME}.so", name=NAME), strict=strict))
    done = launch(plug_in, cli.folder, serialize(sums()), [[X]], {"settings": settings})
    assert done.status == status
    assert_is_text(done.log.partition("Traceback")[2] if strict else done.log)


def test_the_error_of_creating_it(plug_in):
    if is_sanitised(plug_in):
        pytest.skip("the sanitiser's library would have to be preloaded")
    command = [sys.executable, "-c", CREATE, plug_in, f"{NAME}.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert_is_text(done.stdout)
    assert_is_text(done.stderr)
