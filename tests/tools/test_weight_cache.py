"""The XNNPACK back end's file of packed weights, across launches."""

import fcntl
import json
import os
import resource
import subprocess

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, floats, op, quantized

PICTURE = np.random.default_rng(0).uniform(-1, 1, (1, 6, 6, 16)).astype("float32")


def layer(x, seed, activation="NONE"):
    """A convolution with float16 weights, and a transposed one, which XNNPACK packs."""
    random = np.random.default_rng(seed)
    halves, whole = (random.normal(0, 0.1, (16, 3, 3, 16)) for _ in range(2))
    weights = op("DEQUANTIZE", const(halves, "float16"), out="float32", version=3)
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    bias = const(random.normal(0, 1, 16), "float32")
    x = op("CONV_2D", x, weights, bias, fused_activation_function=activation, **window)
    shape = const(list(PICTURE.shape))
    return op("TRANSPOSE_CONV", shape, const(whole, "float32"), x, out="float32", **window)


def two_partitions(first=1, second=2, activation="NONE"):
    x = layer(Tensor(shape=PICTURE.shape), first, activation)
    return Graph(layer(op("CUMSUM", x, const(1)), second))


class App:
    def __init__(self, cli):
        self.cli, self.cache = cli, cli.folder / "caches/weights"
        cli.write("x.npy", PICTURE)
        self.configure()
        self.load(two_partitions())

    def configure(self, **fields):
        own = {"weight_cache_file_path": str(self.cache), **fields}
        self.cli.write("s.json", json.dumps({"delegate": "XNNPACK", "xnnpack_settings": own}))

    def load(self, graph):
        self.cli.model(graph)
        (self.expected,) = self.cli.outputs("--input", "x.npy")

    def start(self, *flags, out="out", **options):
        command = [self.cli.gearbox, "run", "model.tflite", "--settings", "s.json", "--json"]
        command += ["--input", "x.npy", "--output-dir", out, *flags]
        return subprocess.Popen(command, cwd=self.cli.folder, stdout=subprocess.PIPE, **options)

    def finish(self, process, out="out"):
        """Checks the result, and returns how many partitions hit and missed."""
        report = json.loads(process.communicate(timeout=120)[0])
        actual = np.load(self.cli.folder / out / "output_0.npy")
        np.testing.assert_allclose(actual, self.expected, rtol=1e-4, atol=1e-4)
        return tuple(sum(use[key] for use in report["caches"]) for key in ("hits", "misses"))

    def launch(self, *flags, **options):
        return self.finish(self.start(*flags, **options))


@pytest.fixture
def app(cli):
    return App(cli)


def test_later_launches_map_every_partition_from_one_unchanged_file(app):
    assert app.launch() == (0, 2)
    contents = app.cache.read_bytes()
    assert [app.launch(), app.launch("--threads", "2")] == [(2, 0), (2, 0)]
    assert app.cache.read_bytes() == contents
    assert os.listdir(app.cache.parent) == ["weights"]


def test_the_state_folder_has_a_file_for_each_model(app):
    app.configure(weight_cache_file_path="")
    assert app.launch() == (0, 0)
    for expected in [(0, 2), (2, 0)]:
        for graph in (two_partitions(), two_partitions(second=3)):
            app.load(graph)
            assert app.launch("--state-dir", "state") == expected
    assert len(list(app.cli.folder.glob("state/cache/*.gearbox-weights"))) == 2


def test_the_oldest_files_of_the_state_folder_go(app):
    app.configure(weight_cache_file_path="")
    (folder := app.cli.folder / "state/cache").mkdir(parents=True)
    for number in range(40):
        (folder / f"{number}.gearbox-weights").touch()
        os.utime(folder / f"{number}.gearbox-weights", (number, number))
    assert [app.launch("--state-dir", "state") for _ in range(2)] == [(0, 2), (2, 0)]
    assert len(os.listdir(folder)) == 32


# With a state folder the model is known by its fingerprint, and otherwise by its partitions.
@pytest.mark.parametrize("flags", [[], ["--state-dir", "state"]], ids=["hashed", "known"])
class TestKeys:
    def test_a_retrained_model_of_the_same_size_and_age_gets_its_own_weights(self, app, flags):
        model = app.cli.folder / "model.tflite"
        old = model.stat()
        app.launch(*flags)
        for graph in (two_partitions(second=3), two_partitions(4, 3)):
            app.load(graph)
            os.utime(model, ns=(old.st_atime_ns, old.st_mtime_ns))
            assert model.stat().st_size == old.st_size
            assert app.launch(*flags)[1] > 0
            assert app.launch(*flags) == (2, 0)

    def test_subgraphs_that_differ_only_in_weights_are_told_apart(self, app, flags):
        def choice(x, seeds, condition):
            arms = [Graph(layer(Tensor(shape=PICTURE.shape), seed)) for seed in seeds]
            indices = {"then_subgraph_index": arms[0], "else_subgraph_index": arms[1]}
            return op("IF", const(condition), x, out="float32", **indices)

        app.load(Graph(choice(choice(Tensor(shape=PICTURE.shape), (1, 2), True), (3, 4), False)))
        assert app.launch(*flags)[0] == 0
        assert app.launch(*flags)[1] == 0


@pytest.mark.parametrize("shared", [False, True], ids=["own filters", "one filter"])
def test_dynamic_range_weights_that_xnnpack_packs_keep_their_own_bias(app, shared):
    filters = [const(quantized(16, 16, scale=0.001)) for _ in range(2)]
    x = Tensor(shape=PICTURE.shape)
    for weights in [filters[0]] * 2 if shared else filters:
        x = op("FULLY_CONNECTED", x, weights, const(floats(16)))
    app.load(Graph(x))
    candidate = {"name": "x", "tflite_settings": {"delegate": "XNNPACK"}}
    candidate["options"] = [{"key": "own_kernels", "value": "off"}]
    policy = {"policy_version": 1, "candidates": [candidate]}
    app.cli.write("s.json", json.dumps(policy))
    # The CPU kernels quantise activations in another way, so they are only a rough reference.
    app.cli("run", "model.tflite", "--settings", "s.json", "--input", "x.npy", "--output-dir", "x")
    uncached = np.load(app.cli.folder / "x/output_0.npy")
    np.testing.assert_allclose(uncached, app.expected, atol=0.02)
    app.expected = uncached
    uses = [app.launch("--state-dir", "state") for _ in range(2)]
    assert uses == ([(0, 0), (0, 0)] if shared else [(0, 1), (1, 0)])


def test_other_options_and_settings_miss(app):
    app.launch()
    app.load(two_partitions(activation="RELU"))
    assert app.launch() == (0, 2)
    app.configure(flags=0x20)
    assert app.launch() == (0, 2)


def test_stale_entries_do_not_pile_up(app):
    sizes = []
    for seed in range(10):
        app.load(two_partitions(second=seed))
        app.launch()
        sizes.append(app.cache.stat().st_size)
    assert max(sizes) == sizes[7] > sizes[-1]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "cut in the header": lambda data: data[:30],
    "cut in the weights": lambda data: data[:-1000],
    "a later version": lambda data: flipped(data, 4),
    "the key": lambda data: flipped(data, 20),
    "a count": lambda data: flipped(data, 79),
    "a record": lambda data: flipped(data, 90),
    "a weight": lambda data: flipped(data, len(data) - 1000),
    "lost in a power cut": lambda data: data[:4096].ljust(len(data), b"\0"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_found_and_mended(app, damage):
    app.launch()
    app.cache.write_bytes(DAMAGE[damage](app.cache.read_bytes()))
    assert app.launch()[1] > 0
    assert app.launch() == (2, 0)


def test_what_a_killed_writer_left_is_overwritten(app):
    app.launch()
    app.cache.write_bytes(app.cache.read_bytes() + b"torn" * 99)
    assert app.launch() == (2, 0)
    app.load(two_partitions(second=3))
    assert [app.launch(), app.launch()] == [(1, 1), (2, 0)]


def test_another_programs_file_is_left_alone(app):
    app.cache.parent.mkdir()
    app.cache.write_text("my thesis")
    assert [app.launch(), app.launch()] == [(0, 2), (2, 0)]
    assert app.cache.read_text() == "my thesis"
    assert sorted(os.listdir(app.cache.parent)) == ["weights", "weights.gearbox-weights"]


@pytest.mark.parametrize("path", ["pipe", ".", "x.npy/weights", ":memory"])
def test_a_path_that_cannot_be_a_file_costs_only_the_cache(app, path):
    os.mkfifo(app.cli.folder / "pipe")
    app.configure(weight_cache_file_path=path)
    names = set(os.listdir(app.cli.folder))
    assert app.launch()[0] == 0
    assert set(os.listdir(app.cli.folder)) == names


def test_a_lack_of_room_costs_only_the_cache(app):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

    assert [app.launch(preexec_fn=limit), app.launch(), app.launch()] == [(0, 2), (0, 2), (2, 0)]


def test_a_stalled_writer_holds_nobody_up(app):
    app.launch()
    app.load(two_partitions(second=3))
    with app.cache.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert [app.launch(), app.launch()] == [(1, 1), (1, 1)]


def test_racing_launches_are_all_right(app):
    for out, process in [(out, app.start(out=out)) for out in "abcdef"]:
        app.finish(process, out)
    app.launch()
    assert app.launch() == (2, 0)
