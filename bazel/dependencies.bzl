"""Gearbox's dependencies, under their usual names. A workspace that defines one first keeps its own."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//delegates/xnnpack/pool:names.bzl", "PTHREADPOOL_FUNCTIONS")
load(":local_libraries.bzl", "prefix_library", "system_library")

visibility("public")

_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'

# The Abseil targets that Gearbox names. Each stands for the whole installed library, of which the
# linker keeps what is used.
_ABSEIL_TARGETS = {
    "absl/base": ["config", "core_headers", "no_destructor"],
    "absl/cleanup": ["cleanup"],
    "absl/container": ["inlined_vector"],
    "absl/functional": ["function_ref"],
    "absl/status": ["status", "statusor"],
    "absl/strings": ["str_format", "strings"],
    "absl/types": ["span"],
}

_ABSEIL_BUILD = _PUBLIC + """
# One archive, so that the order of Abseil's many small ones does not matter to the linker.
genrule(
    name = "merge",
    srcs = libraries("libabsl_*.a"),
    outs = ["libabsl.a"],
    cmd = "(echo create $@; for a in $(SRCS); do echo addlib $$a; done; echo save) | ar -M",
)

cc_library(
    name = "absl",
    srcs = ["libabsl.a"],
    hdrs = glob(["include/absl/**"]),
    includes = ["include"],
    linkopts = ["-pthread"],
)
"""

_FLATBUFFERS_BUILD = _PUBLIC + """
cc_library(
    name = "flatbuffers",
    srcs = libraries("libflatbuffers.a"),
    hdrs = glob(["include/flatbuffers/**"]),
    includes = ["include"],
)

sh_binary(name = "flatc", srcs = ["bin/flatc"])
"""

_HIGHWAY_BUILD = _PUBLIC + """
cc_library(name = "hwy", srcs = libraries("libhwy.a"), hdrs = glob(["include/hwy/**"]), includes = ["include"])
"""

_XNNPACK_BUILD = _PUBLIC + """
# Shipped beside Gearbox when the prefix has it; otherwise the system's is used.
filegroup(name = "shared_libraries", srcs = libraries("libcpuinfo.so.0"))

# XNNPACK runs on Gearbox's own thread pool. Its functions get private names, in the archive and in
# all code that includes these headers, so that a program can link the real pthreadpool too.
RENAMES = ["{0}=gearbox_{0}".format(name) for name in %s]

cc_library(name = "headers", hdrs = glob(["include/*.h"]), includes = ["include"], defines = RENAMES)

genrule(
    name = "rename",
    srcs = libraries("libXNNPACK.a"),
    outs = ["libXNNPACK_private_pool.a"],
    cmd = " --redefine-sym ".join(["$(OBJCOPY)"] + RENAMES) + " $< $@",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

cc_library(
    name = "real_pthreadpool",
    testonly = True,
    srcs = libraries("libpthreadpool.so.0"),
    hdrs = glob(["include/pthreadpool.h"], allow_empty = True),
    includes = ["include"],
    linkopts = from_system_if_absent("pthreadpool"),
)

cc_library(
    name = "XNNPACK",
    srcs = ["libXNNPACK_private_pool.a"] + libraries("libmicrokernels-prod.a"),
    linkopts = ["-pthread", "-lm"],
    deps = [":cpuinfo", ":headers", "%s"],
)

cc_library(
    name = "cpuinfo",
    srcs = libraries("libcpuinfo.so.0", "libcpuinfo.a"),
    hdrs = glob(["include/cpuinfo.h"], allow_empty = True),
    includes = ["include"],
    linkopts = from_system_if_absent("cpuinfo"),
)
""" % (PTHREADPOOL_FUNCTIONS, Label("//delegates/xnnpack/pool"))

_PROTOBUF_TOOLCHAIN = """
proto_lang_toolchain(name = "cc_toolchain", command_line = "--cpp_out=$(OUT)", runtime = ":protobuf")
"""

def _abseil_packages():
    packages = {".": _ABSEIL_BUILD}
    for package, targets in _ABSEIL_TARGETS.items():
        aliases = ['alias(name = "%s", actual = "//:absl")' % target for target in targets]
        packages[package] = _PUBLIC + "\n".join(aliases)
    return packages

# buildifier: disable=unnamed-macro
def gearbox_dependencies():
    """Defines each repository that Gearbox needs and that the workspace lacks."""
    maybe(
        prefix_library,
        "com_google_absl",
        variable = "GEARBOX_ABSEIL_PREFIX",
        packages = _abseil_packages(),
    )
    maybe(
        prefix_library,
        "flatbuffers",
        variable = "GEARBOX_FLATBUFFERS_PREFIX",
        packages = {".": _FLATBUFFERS_BUILD},
    )
    maybe(
        prefix_library,
        "highway",
        variable = "GEARBOX_HIGHWAY_PREFIX",
        packages = {".": _HIGHWAY_BUILD},
    )
    maybe(
        prefix_library,
        "XNNPACK",
        variable = "GEARBOX_XNNPACK_PREFIX",
        packages = {".": _XNNPACK_BUILD},
    )
    maybe(
        prefix_library,
        "cpuinfo",
        variable = "GEARBOX_XNNPACK_PREFIX",
        packages = {".": _PUBLIC + 'alias(name = "cpuinfo", actual = "@XNNPACK//:cpuinfo")'},
    )
    maybe(
        system_library,
        "com_google_protobuf",
        modules = {"protobuf": "protobuf"},
        archives = ["protobuf"],
        programs = ["protoc"],
        extra_build = _PROTOBUF_TOOLCHAIN,
    )
    maybe(
        system_library,
        "com_google_googletest",
        modules = {"gtest": "gmock", "gtest_main": "gmock_main"},
    )
    maybe(system_library, "cli11", modules = {"cli11": "CLI11"})
    maybe(system_library, "rapidjson", modules = {"rapidjson": "RapidJSON"}, link = False)
    maybe(system_library, "libexif", modules = {"libexif": "libexif"}, archives = ["exif"])
    maybe(system_library, "libjpeg", modules = {"libjpeg": "libjpeg"}, archives = ["jpeg"])
    maybe(system_library, "libpng", modules = {"libpng": "libpng"}, archives = ["png16", "z"])
    maybe(system_library, "opencl_headers", modules = {"opencl_headers": "OpenCL-Headers"}, link = False)
    maybe(system_library, "xxhash", modules = {"xxhash": "libxxhash"}, link = False)
