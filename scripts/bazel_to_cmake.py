"""Writes the CMake build's targets from the BUILD files, so that there is one list of sources.

Standard input is Bazel's description of every rule; './dev format' supplies it. Each rule becomes
a call of a function in cmake/rules.cmake. A select() becomes an if() on GEARBOX_OS or GEARBOX_CPU.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BANNER = "# Generated from the BUILD files by './dev format'. Do not edit.\n"
LIBRARY_FILE, TEST_FILE = Path("cmake/targets.cmake"), Path("cmake/test_targets.cmake")
TEST_PACKAGES = ("//benchmarks", "//examples", "//tests")
DEFAULT = "//conditions:default"
# Settings that only a Bazel build can have.
NEVER = ("//bazel:sanitised",)
SYNONYMS = {"aarch64": "arm64", "osx": "macos"}
TOOLS = {
    "//tools/codegen:codegen": "${GEARBOX_CODEGEN}",
    "@flatbuffers//:flatc": "${GEARBOX_FLATC}",
    "@glslang//:glslang": "${GEARBOX_GLSLANG}",
    "@com_google_protobuf//:protoc": "${GEARBOX_PROTOC}",
}
LOCATION = re.compile(r"\$\(location ([^)]+)\)")

Words = Callable[[list[str]], list[str]]


def quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w${}./:=,+*@-]+", word) else json.dumps(word)


def condition(label: str) -> str:
    match = re.fullmatch(r"@platforms//(os|cpu):(\w+)", label)
    if not match:
        sys.exit(f"error: the CMake build can select only on the OS or processor, not on {label}")
    return f'GEARBOX_{match[1].upper()} STREQUAL "{SYNONYMS.get(match[2], match[2])}"'


def target_name(label: str) -> str:
    """//base:file is gearbox_base_file, and @highway//:hwy is gearbox_highway_hwy."""
    package, name = label.split(":")
    if package.startswith("@com_google_absl"):
        return f"absl::{name}"
    parts = re.findall(r"\w+", package)
    return "_".join(["gearbox", *parts, *([] if parts[-1:] == [name] else [name])])


class Rule:
    def __init__(self, rule: dict[str, Any]) -> None:
        self.label: str = rule["name"]
        self.kind: str = rule["ruleClass"]
        self.package, self.name = self.label[2:].split(":")
        self.outputs: list[str] = rule.get("ruleOutput", [])
        self.attributes = {attribute["name"]: attribute for attribute in rule["attribute"]}

    def parts(self, name: str) -> list[dict[str, list[str]]]:
        """The terms of a list attribute, each as its values by condition."""
        attribute = self.attributes.get(name, {})
        if "selectorList" not in attribute:
            return [{DEFAULT: attribute.get("stringListValue", [])}]
        return [
            {e["label"]: e.get("stringListValue", []) for e in term["entries"]}
            for term in attribute["selectorList"]["elements"]
        ]

    def values(self, name: str) -> list[str]:
        """Under any condition."""
        return [value for part in self.parts(name) for values in part.values() for value in values]

    def text(self, name: str) -> str:
        return str(self.attributes.get(name, {}).get("stringValue", ""))

    def flag(self, name: str) -> bool:
        return bool(self.attributes.get(name, {}).get("booleanValue"))


class Call:
    """One call of a CMake function, after the variables that its select()s need."""

    def __init__(self, function: str, rule: Rule) -> None:
        self.rule = rule
        self.before: list[str] = []
        self.lines = [f"{function}({target_name(rule.label)} PACKAGE {rule.package or '.'}"]

    def add(self, keyword: str, words: list[str]) -> None:
        if words:
            self.lines.append("  " + " ".join([keyword, *map(quoted, dict.fromkeys(words))]))

    def add_list(self, keyword: str, attributes: list[str], convert: Words = list) -> None:
        words: list[str] = []
        for part in (part for name in attributes for part in self.rule.parts(name)):
            choices = {key: convert(values) for key, values in part.items() if key not in NEVER}
            default = choices.pop(DEFAULT, [])
            if all(values == default for values in choices.values()):
                words += default
                continue
            variable = f"choice_{len(self.before)}"
            text = " ".join([f"set({variable}", *map(quoted, default)]) + ")\n"
            for label, values in choices.items():
                chosen = " ".join([variable, *map(quoted, values)])
                text += f"if({condition(label)})\n  set({chosen})\nendif()\n"
            self.before.append(text)
            words.append(f"${{{variable}}}")
        self.add(keyword, words)

    def __str__(self) -> str:
        text = "".join(self.before) + "\n".join(self.lines) + ")\n"
        if needs := self.rule.values("target_compatible_with"):
            text = f"if({' AND '.join(map(condition, needs))})\n{text}endif()\n"
        return text


class Translator:
    def __init__(self, rules: list[Rule]) -> None:
        self.rules = {rule.label: rule for rule in rules}
        self.generators = {out: rule for rule in rules for out in rule.outputs}

    def files(self, labels: list[str]) -> list[str]:
        """The labels of files among these, with groups expanded."""
        found = []
        for label in labels:
            rule = self.rules.get(label)
            if rule is None:
                found.append(label)
            elif rule.kind == "filegroup":
                found += self.files(rule.values("srcs"))
            elif rule.kind == "genrule":
                found += rule.outputs
            elif rule.kind == "_child_main":
                found.append("//acceleration/validation:child_main.cc")
        return found

    def path(self, label: str) -> str:
        path = label[2:].replace(":", "/").lstrip("/")
        return "${GEARBOX_BIN}/" + path if label in self.generators else path

    def paths(self, labels: list[str]) -> list[str]:
        return [self.path(file) for file in self.files(labels)]

    def compiled(self, labels: list[str]) -> list[str]:
        return [path for path in self.paths(labels) if path.endswith((".c", ".cc"))]

    def programs(self, labels: list[str]) -> list[str]:
        rules = [self.rules[label] for label in labels if label in self.rules]
        return [target_name(rule.label) for rule in rules if rule.kind in ("cc_binary", "cc_test")]

    def generators_of(self, rule: Rule, attributes: list[str]) -> list[str]:
        files = self.files([label for name in attributes for label in rule.values(name)])
        return [target_name(self.generators[f].label) for f in files if f in self.generators]

    def expand(self, rule: Rule, text: str, root: str = "") -> str:
        def location(match: re.Match[str]) -> str:
            label = match[1] if "//" in match[1] else f"//{rule.package}:{match[1].lstrip(':')}"
            if programs := self.programs([label]):
                return TOOLS.get(label) or f"$<TARGET_FILE:{programs[0]}>"
            return TOOLS.get(label) or TOOLS.get(f"{label}:codegen") or root + self.path(label)

        text = LOCATION.sub(location, text).replace("$$", "$")
        return text.replace("$(RULEDIR)", "${GEARBOX_BIN}/" + rule.package)

    def genrule(self, rule: Rule) -> Call:
        call = Call("_gearbox_generate", rule)
        inputs, outputs = self.paths(rule.values("srcs")), self.paths(rule.outputs)
        call.add("INPUTS", inputs)
        call.add("OUTPUTS", outputs)
        call.add("AFTER", self.generators_of(rule, ["srcs"]))
        line = rule.text("cmd_bat").replace("$(SRCS)", " ".join(inputs))
        for command in self.expand(rule, line.replace("$(OUTS)", " ".join(outputs))).split(" && "):
            call.lines.append(f"  COMMAND {command}")
        return call

    def target(self, rule: Rule) -> Call:
        def names(labels: list[str]) -> list[str]:
            return [target_name(label) for label in labels]

        def options(words: list[str]) -> list[str]:
            return [self.expand(rule, word, "${PROJECT_SOURCE_DIR}/") for word in words]

        is_shared = rule.kind == "cc_shared_library"
        call = Call("_gearbox_library" if rule.kind == "cc_library" else "_gearbox_program", rule)
        if rule.kind != "cc_library":
            call.add("FILE", [f"lib{rule.name}.so" if is_shared else rule.name])
        tags = rule.values("tags")
        for keyword, is_set in [
            ("ALWAYSLINK", rule.flag("alwayslink")),
            ("INNER_LOOPS", "inner_loops" in tags),
            ("SHARED", is_shared or rule.flag("linkshared")),
        ]:
            call.lines[-1] += f" {keyword}" if is_set else ""
        for keyword, tag in [("REGISTERS", "gearbox_plugin="), ("FACTS_PREFIX", "gearbox_facts=")]:
            call.add(keyword, [t.removeprefix(tag) for t in tags if t.startswith(tag)])
        call.add_list("SOURCES", ["srcs"], self.compiled)
        if not rule.package:
            call.add_list("HEADERS", ["hdrs", "textual_hdrs"], self.paths)
        call.add("AFTER", self.generators_of(rule, ["srcs", "hdrs", "textual_hdrs"]))
        call.add("AFTER", self.programs(rule.values("additional_linker_inputs")))
        call.add_list("WHOLE" if is_shared else "DEPS", ["deps"], names)
        call.add_list("PRIVATE_DEPS", ["implementation_deps"], names)
        call.add_list("PRIVATE_DEPS", ["srcs"], self.programs)
        call.add_list("INCLUDES", ["includes"], lambda ds: [f"{rule.package}/{d}" for d in ds])
        call.add_list("DEFINES", ["defines"])
        call.add_list(
            "LOCAL_DEFINES",
            ["local_defines"],
            lambda ds: [d for d in ds if d != "GEARBOX_PRIVATE_C_NAMES"],
        )
        if "GEARBOX_PRIVATE_C_NAMES" in rule.values("local_defines"):
            call.lines[0] += " PRIVATE_C_NAMES"
        call.add_list("OPTIONS", ["copts"])
        call.add_list("LINK_OPTIONS", ["linkopts", "user_link_flags"], options)
        return call

    def run_time_data(self, rule: Rule) -> list[str]:
        """Its own and that of the tests' libraries below it. The product's libraries have none."""
        below = [self.rules[dep] for dep in rule.values("deps") if dep.startswith(TEST_PACKAGES)]
        return rule.values("data") + [file for dep in below for file in self.run_time_data(dep)]

    def test(self, rule: Rule) -> Call:
        call = Call("_gearbox_test", rule)
        call.add("SCRIPT", self.paths(rule.values("srcs")) if rule.kind == "sh_test" else [])
        data = self.run_time_data(rule)
        call.add("DATA", self.paths([f for f in self.files(data) if f not in self.generators]))
        call.add("AFTER", self.programs(data) + self.generators_of(rule, ["data"]))
        variables = rule.attributes.get("env", {}).get("stringDictValue", [])
        call.add("ENV", [f"{variable['key']}={variable['value']}" for variable in variables])
        call.lines[0] += " EXCLUSIVE" if "exclusive" in rule.values("tags") else ""
        return call

    def calls(self, rule: Rule) -> Iterator[Call]:
        # cmake/install.cmake has the rest of the packaging.
        if rule.values("dynamic_deps") or rule.name.endswith("_fuzzer"):
            return
        if rule.package == "bindings/java":  # Only Bazel builds the AAR's native code.
            return
        if rule.kind.startswith("cc_"):
            yield self.target(rule)
        if rule.kind in ("cc_test", "sh_test"):
            yield self.test(rule)
        if rule.kind == "genrule" and rule.text("cmd_bat"):
            yield self.genrule(rule)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date")
    args = parser.parse_args()
    rules = sorted((Rule(json.loads(line)["rule"]) for line in sys.stdin), key=lambda r: r.label)
    if not rules:
        parser.error("standard input has no rules")
    translator = Translator(rules)
    texts = {LIBRARY_FILE: BANNER, TEST_FILE: BANNER}
    for rule in rules:
        file = TEST_FILE if rule.label.startswith(TEST_PACKAGES) else LIBRARY_FILE
        texts[file] += "".join(f"\n{call}" for call in translator.calls(rule))
    for file, text in texts.items():
        if file.exists() and file.read_text(encoding="utf-8") == text:
            continue
        if args.check:
            sys.exit(f"error: {file} does not match the BUILD files; run ./dev format")
        file.write_text(text, encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
