"""The dependencies that Bazel's central registry lacks. An app puts its own in their place with override_repo."""

load(":glslang.bzl", "glslang")
load(":jdk_headers.bzl", "jdk_headers")
load(":repositories.bzl", "SYSTEM_LIBRARIES")
load(":source_library.bzl", "source_library")
load(":system_library.bzl", "system_library")

visibility("public")

def _dependencies_impl(ctx):
    source_library(name = "FP16", library = "fp16")
    source_library(name = "XNNPACK", library = "xnnpack")
    glslang(name = "glslang")
    jdk_headers(name = "jdk_headers")

    # Gearbox uses libexif. The modules in third_party/offline use the others.
    for repository, attributes in SYSTEM_LIBRARIES.items():
        system_library(name = "libexif" if repository == "libexif" else "system_" + repository, **attributes)
    return ctx.extension_metadata(reproducible = True)

dependencies = module_extension(_dependencies_impl)
