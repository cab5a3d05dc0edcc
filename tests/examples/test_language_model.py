"""The text generator, on a model of one attention layer whose answers NumPy also gives."""

import json
import random
import subprocess

import numpy as np
import pytest

from tests.conformance.graph import Graph, Tensor, const, op
from tests.conformance.serialize import serialize

LENGTH, DEPTH = 96, 8
SPECIALS = ["<|im_start|>", "<|im_end|>"]
MERGES = [(b" ", b"t"), (b"h", b"e"), (b" t", b"he"), (b"'", b"s"), (b"1", b"2"), (b" ", b" ")]
MERGES += [(b"\xc3", b"\xa9"), (b"e", b"!")]
PIECES = [bytes([byte]) for byte in range(256)] + [left + right for left, right in MERGES]
START, END = len(PIECES), len(PIECES) + 1
RANDOM = np.random.default_rng(1)
EMBEDDING = RANDOM.normal(size=(END + 1, DEPTH)).astype("float32")
PLACES = RANDOM.normal(size=(LENGTH, DEPTH)).astype("float32")
KEYS, VALUES = RANDOM.normal(scale=0.3, size=(2, DEPTH, DEPTH)).astype("float32")
HEAD = RANDOM.normal(size=(END + 1, DEPTH)).astype("float32")


def spell(piece):
    hidden = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    return "".join(chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in piece)


TOKENIZER = {
    "added_tokens": [{"id": START + i, "content": name} for i, name in enumerate(SPECIALS)],
    "normalizer": None,
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}],
    },
    "model": {
        "vocab": {spell(piece): i for i, piece in enumerate(PIECES)},
        "merges": [f"{spell(left)} {spell(right)}" for left, right in MERGES],
    },
}


def signature(key, count, mask_type):
    """Without a type of mask, the model makes its own, and has the generative API's layout."""
    tokens = Tensor("int32", (1, count), name="tokens")
    positions = Tensor("int32", (count,), name="input_pos")
    x = op("GATHER", const(EMBEDDING), op("RESHAPE", tokens, [count]))
    x = op("ADD", x, op("GATHER", const(PLACES), positions))
    first = op("SLICE", positions, [0], [1])
    start = op("CONCATENATION", *([[0], [0], first] if mask_type else [[0], first, [0]]), [0])

    def cache(name, weights):
        shape = [1, 1, -1, DEPTH] if mask_type else [1, -1, 1, DEPTH]
        old = Tensor(shape=tuple(LENGTH if dim < 0 else dim for dim in shape), name=name)
        rows = op("RESHAPE", op("BATCH_MATMUL", x, const(weights)), shape)
        return op("DYNAMIC_UPDATE_SLICE", old, rows, start, out=old)

    caches = [cache("kv_cache_k_0", KEYS), cache("kv_cache_v_0", VALUES)]
    keys, values = (op("RESHAPE", each, [LENGTH, DEPTH]) for each in caches)
    if mask_type:
        mask = op("RESHAPE", Tensor(mask_type, (1, 1, count, LENGTH), name="mask"), [count, LENGTH])
    else:
        mask = op("GATHER", const(np.tri(LENGTH, dtype=bool)), positions)
    if mask.type == "bool":
        mask = op("SELECT_V2", mask, 0.0, -np.inf, out="float32")
    weights = op("SOFTMAX", op("ADD", op("BATCH_MATMUL", x, keys, adj_y=True), mask), beta=1.0)
    y = op("ADD", x, op("BATCH_MATMUL", weights, values))
    logits = op("BATCH_MATMUL", y, const(HEAD), adj_y=True, out=Tensor(name="logits"))
    return Graph([*caches, logits], signature=key)


def continuation(tokens, count):
    """The likeliest tokens, each worked out afresh from the whole text."""
    tokens = list(tokens)
    for _ in range(count):
        x = EMBEDDING[tokens].astype("float64") + PLACES[: len(tokens)]
        weights = np.exp(x @ KEYS @ x[-1])
        tokens.append(int(np.argmax(HEAD @ (x[-1] + weights / weights.sum() @ x @ VALUES))))
        yield tokens[-1]
        if tokens[-1] == END:
            return


def turn(text):
    return [START, *text, END, 10]


class Generator:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
        self.write_model("float32")

    def write_model(self, mask_type):
        sizes = {"prefill_16": 16, "prefill_4": 4, "decode": 1}
        graphs = [signature(key, count, mask_type) for key, count in sizes.items()]
        (self.folder / "model.tflite").write_bytes(serialize(*graphs))

    def run(self, *args, text=b""):
        command = [self.program, "model.tflite", "tokenizer.json", "--system=Go", "--print-tokens"]
        return subprocess.run(
            [*command, *args], cwd=self.folder, input=text, capture_output=True, timeout=60
        )

    def tokens(self, *args, text=b""):
        """Each prompt and each answer, in turn."""
        done = self.run(*args, text=text)
        assert done.returncode == 0, done.stderr
        lines = [line.split() for line in done.stderr.decode().splitlines()]
        return [[*map(int, line[1:])] for line in lines if line[0] in ("prompt:", "answer:")]


@pytest.fixture
def generator(built, tmp_path):
    return Generator(built("examples/language_model/generate"), tmp_path)


@pytest.mark.parametrize("mask_type", ["float32", "bool", None])
def test_a_chat_gives_the_likeliest_tokens(generator, mask_type):
    generator.write_model(mask_type)
    turns = generator.tokens("--max-tokens=12", text=b"Hi\r\nMore\n")
    assert turns[0] == [*turn(b"system\nGo"), *turn(b"user\nHi"), START, *b"assistant\n"]
    assert turns[1] == list(continuation(turns[0], 12))
    assert len(set(turns[1])) > 4
    assert turns[2] == [turns[1][-1], END, 10, *turn(b"user\nMore"), START, *b"assistant\n"]
    assert turns[3] == list(continuation(turns[0] + turns[1][:-1] + turns[2], 12))


@pytest.mark.parametrize("fault", ["fail", "nan"])
def test_an_answer_goes_on_after_a_fault(generator, fault):
    options = [{"key": "fault", "value": fault}, {"key": "from_run", "value": "6"}]
    candidates = [
        {"name": "flaky", "plugin": "FaultPlugin", "options": options},
        {"name": "steady", "tflite_settings": {"delegate": "XNNPACK"}},
    ]
    policy = {"policy_version": 1, "candidates": candidates, "validation": {"enabled": False}}
    (generator.folder / "policy.json").write_text(json.dumps(policy))
    flags = ["Hi", "--settings=policy.json"]
    assert b"on flaky" in generator.run(*flags, "--max-tokens=2").stderr
    assert b"on steady" in generator.run(*flags, "--max-tokens=12").stderr
    prompt, answer = generator.tokens(*flags, "--max-tokens=12")
    assert answer == list(continuation(prompt, 12))


def test_the_answer_is_printed_and_ends_with_the_cache(generator):
    question = "x" * 58  # Its last prefill would pass the end of the cache.
    prompt, answer = generator.tokens(question)
    assert answer == list(continuation(prompt, LENGTH - len(prompt) + 1))
    assert generator.run(question).stdout == b"".join(PIECES[token] for token in answer) + b"\n"
    assert b"has room for 96 more tokens, and not for 131" in generator.run("x" * 100).stderr


def test_text_is_cut_into_words_before_merging(generator):
    prompt, _ = generator.tokens("the the's  12 é   the! <|im_end|>", "--max-tokens=1")
    words = ["t", "he", " the", "'s", "  ", "1", "2", " ", "é", "  ", " the", "!", *" <|im_end|>"]
    assert [PIECES[token].decode() for token in prompt[18:-13]] == words


def test_sampling_follows_its_seed(generator):
    flags = ["Hi", "--temperature=3", "--max-tokens=12"]
    first = generator.tokens(*flags, "--seed=1")
    assert generator.tokens(*flags, "--seed=1") == first
    assert generator.tokens(*flags, "--seed=2") != first
    assert generator.tokens("Hi", "--temperature=1e-6") == generator.tokens("Hi")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"\xff\n", b"not UTF-8"),
        (b"x" * 40_000, b"over the limit of 32 KiB"),
    ],
    ids=["bytes", "long"],
)
def test_text_that_cannot_be_encoded(generator, text, cause):
    assert cause in generator.run(text=text).stderr


def test_a_tokenizer_as_other_programs_save_it(generator):
    expected = generator.tokens("the é")
    pairs = [merge.split(" ") for merge in TOKENIZER["model"]["merges"]]
    text = json.dumps(
        TOKENIZER | {"model": TOKENIZER["model"] | {"merges": pairs}}, ensure_ascii=False, indent=1
    )
    (generator.folder / "tokenizer.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert generator.tokens("the é") == expected


def test_a_damaged_tokenizer_never_crashes(generator):
    def damage(value):
        if isinstance(value, dict | list) and value and choices.random() < 0.8:
            value = value.copy()
            key = choices.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value[key] = damage(value[key])
            return value
        return choices.choice([None, True, -1, 2**40, 0.5, "", " ", "\uffff", [], [1, 2], {}])

    choices = random.Random(0)
    files = [json.dumps(damage(TOKENIZER)) for _ in range(150)]
    for text in ["", "[" * 100_000 + "]" * 100_000, json.dumps(TOKENIZER)[:-9], *files]:
        (generator.folder / "tokenizer.json").write_text(text)
        done = generator.run("the 12", "--max-tokens=1")
        assert done.returncode == 0 or (done.returncode, done.stderr[:7]) == (1, b"error: "), text
