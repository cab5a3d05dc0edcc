"""Arrays go through a model whose output is its input."""

import gzip
import io

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, quant

NUMBER_TYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(dictionary, data=b""):
    return b"\x93NUMPY\x01\x00" + len(dictionary).to_bytes(2, "little") + dictionary.encode() + data


def echo(cli, type, file):
    cli.model(Graph(Tensor(type, (1,))))
    return cli.outputs("--input", cli.write("x.npy", file))[0]


@pytest.mark.parametrize("layout", ["native", "big-endian Fortran"])
@pytest.mark.parametrize("type", NUMBER_TYPES)
def test_numbers_keep_their_values(cli, type, layout):
    values = np.arange(24).reshape(2, 3, 4) * 5 % 7
    array = (values + 1j * values[::-1] if "complex" in type else values).astype(type)
    saved = array if layout == "native" else array.astype(array.dtype.newbyteorder(">"), order="F")
    np.testing.assert_array_equal(echo(cli, type, saved), array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5,)])
def test_versions_scalars_and_empty_arrays(cli, version, shape):
    array = np.full(shape, -(2**63) + 1, "int64")
    np.testing.assert_array_equal(echo(cli, "int64", npy(array, version)), array, strict=True)


def test_header_from_another_writer(cli):
    file = with_header('{"shape":(2L,),"fortran_order":False,"descr":"u1"}', b"\x07\x09")
    assert echo(cli, "uint8", file).tolist() == [7, 9]


@pytest.mark.parametrize("dtype", ["S", "<U", ">U"])
def test_strings_come_out_as_utf8(cli, dtype):
    words = np.array([["", "café"], ["a\0b", "歯車 🚗"]])
    encoded = np.char.encode(words)
    saved = encoded if dtype == "S" else words.astype(dtype + "9")
    assert echo(cli, "string", np.asfortranarray(saved)).tolist() == encoded.tolist()


def test_empty_string_array(cli):
    assert echo(cli, "string", np.zeros((0, 2), "U1")).shape == (0, 2)


def test_bfloat16_travels_as_float32(cli):
    result = echo(cli, "bfloat16", np.float32([1.5, 1.001, -256]))
    np.testing.assert_array_equal(result, np.float32([1.5, 1, -256]), strict=True)


def test_int4_travels_as_int8(cli):
    assert echo(cli, "int4", np.int8([-8, 7, -1])).tolist() == [-8, 7, -1]
    assert "element 1 is 8" in cli.error("--input", cli.write("x.npy", np.int8([0, 8])))


@pytest.mark.parametrize(
    ("type", "bits", "expected"),
    [
        ("bfloat16", np.uint16([0x3FC0, 0xC380]), [1.5, -256]),
        ("float8_e4m3fn", np.uint8([0x3C, 0xC0]), [1.5, -2]),
        ("int4", np.uint8([0x08, 0x07, 0x0F]), [-8, 7, -1]),
    ],
)
def test_arrays_of_ml_dtypes_are_read_by_their_bits(cli, type, bits, expected):
    assert echo(cli, type, bits.view(f"V{bits.itemsize}")).tolist() == expected
    assert "matches no tensor type" in cli.error("--input", cli.write("x.npy", np.zeros(2, "V4")))


def test_float8_e5m2_has_a_code_of_its_own(cli):
    cli.model(Graph(Tensor("float8_e5m2", (2,))))
    file = npy(np.uint8([0x3E, 0xC0])).replace(b"|u1", b"<f1")
    assert cli.outputs("--input", cli.write("x.npy", file))[0].tolist() == [1.5, -2]


GOOD = npy(np.zeros(4, "float32"))
HEADER = "{{'descr': '{}', 'fortran_order': False, 'shape': {}}}"
DAMAGE = {
    "is empty": b"",
    "not a .npy": b"1, 2, 3\n",
    "gunzip": gzip.compress(GOOD),
    "version 4.0": GOOD[:6] + b"\x04" + GOOD[7:],
    "takes 16 bytes, but 15": GOOD[:-1],
    "too long": GOOD + GOOD,
    "header is over the limit": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "expected a dimension": with_header(HEADER.format("<f4", "(-1,)")),
    "lacks": with_header("{'descr': '<f4'}"),
    "limit of 8": npy(np.zeros((1,) * 9, "float32")),
    "limit": with_header(HEADER.format("<f4", (2**40, 2**40))),
    "strings are over the limit": with_header(HEADER.format("|S0", (2**30,))),
    "not a Unicode character": with_header(HEADER.format("<U1", (1,)), b"\xff\xff\xff\xff"),
    "Python objects": npy(np.array([None])),
    "structured": npy(np.zeros(1, [("a", "f4")])),
    "matches no tensor type": npy(np.zeros(1, "datetime64[s]")),
    "is float64, but the model takes float32": npy(np.zeros(4)),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_bad_file_is_named_with_its_cause(cli, cause):
    cli.model(Graph(Tensor("float32", (4,), name="x")))
    message = cli.error("--input", cli.write("bad.npy", DAMAGE[cause]))
    assert "bad.npy (input 0 'x')" in message
    assert cause in message


@pytest.mark.parametrize("length", [6, 7, 9, 10, 60, 127])
def test_file_cut_inside_its_header(cli, length):
    cli.model(Graph(Tensor("float32", (4,))))
    assert "cut short" in cli.error("--input", cli.write("x.npy", GOOD[:length]))


def test_floats_for_a_quantised_input_get_the_formula(cli):
    cli.model(Graph(quant("int8", 0.5, 3, shape=(4,))))
    assert "round(x / 0.5) + 3" in cli.error("--input", cli.write("x.npy", GOOD))
