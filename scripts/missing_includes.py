"""Finds sources that compile only thanks to bazel/precompiled.h, which an app's build lacks."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# What the project uses of each precompiled header, by the file that declares it in libstdc++.
STANDARD = {
    "array": "array",
    "atomic": "atomic",
    "bits/chrono.h": "chrono",
    "bits/std_function.h": "function",
    "bits/std_mutex.h": "mutex|lock_guard",
    "bits/stl_algo.h": r"\w+_of|\w*sort|\w+_element|find(_if)?|count(_if)?|clamp|reverse|transform",
    "bits/stl_list.h": "list",
    "bits/stl_map.h": "map",
    "bits/stl_numeric.h": "accumulate|inner_product|iota|partial_sum",
    "bits/stl_set.h": "set",
    "bits/stl_vector.h": "vector",
    "bits/unique_ptr.h": "unique_ptr|make_unique",
    "bits/shared_ptr.h": "shared_ptr|weak_ptr|make_shared",
    "cmath": "ceil|exp|fabs|floor|is(finite|inf|nan)|l*round|log2?|pow|sqrt|tanh",
    "cstdio": "f?printf|fputs|snprintf",
    "cstdlib": "[mc]alloc|free|getenv|exit",
    "cstring": r"mem(cmp|cpy|move|set)|str(n?cmp|len|error)",
    "limits": "numeric_limits",
    "mutex": "call_once|scoped_lock|recursive_mutex",
    "numeric": "gcd|lcm|reduce",
    "optional": "optional|nullopt",
    "string": "string|to_string",
    "string_view": "string_view",
    "tuple": "tuple|tie",
    "utility": "exchange|as_const",
    "variant": "variant|visit",
}
ABSEIL = {
    "functional/function_ref.h": "FunctionRef",
    "status/status.h": "Status",
    "status/statusor.h": "StatusOr",
    "strings/ascii.h": r"ascii_\w+|\w*Ascii\w+",
    "strings/match.h": r"(Starts|Ends)With\w*|StrContains\w*|EqualsIgnoreCase",
    "strings/numbers.h": r"Simple\w+",
    "strings/str_cat.h": "StrCat|StrAppend",
    "strings/str_format.h": "StrFormat|StrAppendFormat",
    "strings/str_join.h": "StrJoin",
    "strings/str_split.h": "StrSplit",
    "strings/strip.h": "(Consume|Strip)(Pre|Suf)fix",
    "types/span.h": "Span|Make(Const)?Span",
}
USES = {
    **{f"/{header}": re.compile(rf"\bstd::({names})\b") for header, names in STANDARD.items()},
    **{f"/absl/{header}": re.compile(rf"\babsl::({names})\b") for header, names in ABSEIL.items()},
    "/flatbuffers/flatbuffer_builder.h": re.compile(r"\bflatbuffers::FlatBufferBuilder\b"),
}


def included_files(flags_by_source: dict[str, list[str]]) -> Iterator[list[str]]:
    """Each source, followed by all that it includes."""
    commands = [
        {"directory": str(Path.cwd()), "file": source, "arguments": ["clang-22", source, *flags]}
        for source, flags in flags_by_source.items()
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        json.dump(commands, database)
        database.flush()
        scan = ["clang-scan-deps-22", f"--compilation-database={database.name}"]
        # clang-tidy reports a source that cannot be read.
        rules = subprocess.run(scan, stdout=subprocess.PIPE, text=True).stdout
    for rule in rules.replace("\\\n", "").splitlines():
        yield [path.replace("\\ ", " ") for path in re.findall(r"(?:\\ |\S)+", rule)[1:]]


def missing_includes(flags_by_source: dict[str, list[str]]) -> Iterator[str]:
    project = f"{Path.cwd()}/"
    needs: dict[str, dict[str, str]] = {}
    for files in included_files(flags_by_source):
        for file in files:
            if file.startswith(project) and file not in needs:
                code = re.sub("//.*", "", Path(file).read_text(encoding="utf-8"))
                uses = {header: pattern.search(code) for header, pattern in USES.items()}
                needs[file] = {header: use[0] for header, use in uses.items() if use}
        listing = "\n".join([*files, ""])
        for file in files:
            for header, name in needs.get(file, {}).items():
                if f"{header}\n" not in listing:
                    yield f"{files[0]}: nothing that it includes declares {name}, used in {file}\n"
