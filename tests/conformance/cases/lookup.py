"""Lookups by key, bags of embeddings, and the features of text models."""

import numpy as np

from tests.conformance.case import Case
from tests.conformance.graph import const, floats, ints, op, strings, tensor, values


def by_key(table, keys=(-11, 0, 7, 1234)):
    queries = tensor([1234, -292, -11, 0, 2000])
    return op("HASHTABLE_LOOKUP", queries, list(keys), table, out=[table.but(data=None), "uint8"])


def bags(combiner, ids=(1, 3, 0), indices=((0, 0), (2, 0), (2, 1)), shape=(3, 2), row=(2, 3)):
    operands = [tensor(ids), tensor(indices), tensor(shape), floats(len(ids), low=0.5)]
    table = const(floats(4, *row))
    return op("EMBEDDING_LOOKUP_SPARSE", *operands, table, out="float32", combiner=combiner)


def projection(type, items, weights=None, seeds=(3, 5)):
    operands = [const(floats(*seeds)), items] + ([weights] if weights else [])
    return op("LSH_PROJECTION", *operands, out="int32", type=type)


def grams(text, size, skip, with_shorter=False):
    options = {"ngram_size": size, "max_skip_size": skip, "include_all_ngrams": with_shorter}
    return op("SKIP_GRAM", tensor([text]), **options)


SENTENCE = "The quick\tbrown  fox jumps over\nthe café"

CASES = [
    *(Case(f"by_key_{type}", by_key(values(type, 4, 2))) for type in ("float32", "int8", "int64")),
    Case("by_key_strings", by_key(strings(4))),
    Case("by_key_unsorted", by_key(floats(4), (0, 7, 3, 9)), error="not sorted, at position 2"),
    Case("by_key_count", by_key(floats(5)), error="the list of keys"),
    *(Case(f"bags_{name.lower()}", bags(name)) for name in ("SUM", "MEAN", "SQRTN")),
    Case(
        "bags_in_a_grid", bags("MEAN", indices=((0, 1, 0), (1, 0, 0), (1, 0, 1)), shape=(2, 2, 2))
    ),
    Case("bags_one", bags("SQRTN", indices=((0,), (1,), (2,)), shape=(3,), row=(5,))),
    Case("bags_id", bags("SUM", ids=(1, 4, 0)), error="the ids: index 4 is outside [0, 4)"),
    Case("bags_index", bags("SUM", shape=(2, 2)), error="index 2 is outside [0, 2)"),
    Case("bags_shape", bags("SUM", shape=(-1, 2)), error="negative dimension"),
    Case("bags_rank", bags("SUM", shape=(3, 2, 2)), error="the tensor of indices"),
    Case("projection_sparse", projection("SPARSE", ints(5, 2), floats(5))),
    Case("projection_of_a_string", projection("DENSE", tensor(["some words"]))),
    # The hash has a formula for each range of lengths, and the seed adds four bytes.
    *(
        Case(f"projection_{n}_bytes", projection("DENSE", values("uint8", 3, n), seeds=(2, 32)))
        for n in (1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 125, 300)
    ),
    Case("projection_type", projection("UNKNOWN", ints(5)), error="must be SPARSE or DENSE"),
    Case("projection_bits", projection("SPARSE", ints(5), seeds=(1, 33)), error="has 33 bits"),
    Case("projection_weights", projection("DENSE", ints(5), floats(4)), error="list of weights"),
    *(
        Case(f"grams_{size}_{skip}_{shorter}", grams(SENTENCE, size, skip, shorter))
        for size, skip in [(1, 0), (2, 0), (2, 2), (3, 1), (8, 5)]
        for shorter in (False, True)
    ),
    Case("grams_too_few_words", grams("two words", 3, 0, True), expected=[np.zeros(0, "S")]),
    Case("grams_after_a_space", grams(" a b ", 2, 0), expected=[["a b"]]),
    Case("grams_size", grams(SENTENCE, 0, 0), error="ngram_size is 0"),
    Case("grams_too_many", grams("word " * 200, 100, 100), error="over the limit"),
]
