"""Gearbox's dependencies for a WORKSPACE file. A workspace that defines one first keeps its own."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":glslang.bzl", "glslang")
load(":jdk_headers.bzl", "jdk_headers")
load(":repositories.bzl", "SOURCE_LIBRARIES", "SYSTEM_LIBRARIES")
load(":source_library.bzl", "source_library")
load(":system_library.bzl", "system_library")

visibility("public")

# buildifier: disable=unnamed-macro
def gearbox_dependencies():
    """Defines each repository that Gearbox needs and that the workspace lacks."""
    for repository, library in SOURCE_LIBRARIES.items():
        maybe(source_library, repository, library = library)
    for repository, attributes in SYSTEM_LIBRARIES.items():
        maybe(system_library, repository, **attributes)
    maybe(glslang, "glslang")
    maybe(jdk_headers, "jdk_headers")
