"""Generates files with the build's tools."""

load("@rules_cc//cc:defs.bzl", "cc_library")

visibility("//...")

_TOOLS = {
    "codegen": "//tools/codegen",
    "flatc": "@flatbuffers//:flatc",
    "protoc": "@com_google_protobuf//:protoc",
}

# The folder that includes are relative to, also when Gearbox is an external repository.
SOURCE_ROOT = Label("//:BUILD.bazel").workspace_root or "."

def generated_files(name, commands, tools = [], **kwargs):
    """A genrule that needs no shell, so that the CMake build can run it too.

    Args:
      name: Its name.
      commands: Each is the name of a tool, and arguments that may hold Bazel's $(...) variables.
        What they print is shown only if one fails.
      tools: Other programs that the commands name by $(location).
      **kwargs: For genrule.
    """
    parts = [command.partition(" ") for command in commands]
    line = " && ".join(["$(location %s) %s" % (_TOOLS[tool], arguments) for tool, _, arguments in parts])
    native.genrule(
        name = name,
        cmd = """said=$$({ %s; } 2>&1) || { echo "$$said" >&2; exit 1; }""" % line,
        cmd_bat = line,
        tools = {_TOOLS[tool]: None for tool, _, _ in parts}.keys() + tools,
        **kwargs
    )

def embedded_bytes(name, src, variable, **kwargs):
    """A library whose header <name>.h defines the array gearbox::<variable>, aligned to 8 bytes.

    Args:
      name: The library's name.
      src: The file.
      variable: The array's name.
      **kwargs: Passed to cc_library.
    """
    generated_files(
        name = name + "_header",
        srcs = [src],
        outs = [name + ".h"],
        commands = ["codegen bytes %s $(SRCS) $(OUTS)" % variable],
    )
    cc_library(name = name, hdrs = [name + ".h"], **kwargs)

def flatbuffer_cc_library(name, srcs, includes = [], flatc_args = [], deps = [], **kwargs):
    """A library with a header <stem>_generated.h for each schema.

    Args:
      name: The library's name.
      srcs: The .fbs files.
      includes: Other .fbs files that they include.
      flatc_args: More options for flatc.
      deps: The libraries generated from `includes`.
      **kwargs: Passed to cc_library.
    """
    headers = [src.split(":")[-1].removesuffix(".fbs") + "_generated.h" for src in srcs]
    options = ["--cpp --keep-prefix --no-warnings"] + flatc_args + ["-I", SOURCE_ROOT, "-o $(RULEDIR)"]
    generated_files(
        name = name + "_headers",
        srcs = srcs + includes,
        outs = headers,
        commands = [
            " ".join(["flatc"] + options + ["$(location %s)" % src for src in srcs]),
            "codegen namespace $(OUTS)",
        ],
        visibility = kwargs.get("visibility"),
    )
    cc_library(name = name, hdrs = headers, deps = deps + ["//third_party:flatbuffers_headers"], **kwargs)
