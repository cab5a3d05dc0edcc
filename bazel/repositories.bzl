"""The repositories that Gearbox can define, under their usual names."""

visibility("//...")

# Each one's name in third_party/sources.txt.
SOURCE_LIBRARIES = {
    "FP16": "fp16",
    "FXdiv": "fxdiv",
    "XNNPACK": "xnnpack",
    "cli11": "cli11",
    "com_google_absl": "abseil",
    "cpuinfo": "cpuinfo",
    "flatbuffers": "flatbuffers",
    "highway": "highway",
    "libsodium": "libsodium",
    "opencl_headers": "opencl_headers",
    "pthreadpool": "pthreadpool",
    "rapidjson": "rapidjson",
    "vulkan_headers": "vulkan_headers",
    "xxhash": "xxhash",
    "zlib": "zlib",
}

# Each one's attributes for system_library.
SYSTEM_LIBRARIES = {
    "com_google_googletest": {"modules": {"gtest": "gmock", "gtest_main": "gmock_main"}},
    "com_google_protobuf": {
        "archives": ["protobuf"],
        "extra_build": 'proto_lang_toolchain(name = "cc_toolchain", command_line = "--cpp_out=$(OUT)", runtime = ":protobuf")',
        "files": {
            "bazel/BUILD.bazel": "",
            "bazel/proto_library.bzl": "def proto_library(**kwargs):\n    native.proto_library(**kwargs)\n",
        },
        "modules": {"protobuf": "protobuf"},
        "programs": ["protoc"],
    },
    "libexif": {"archives": ["exif"], "modules": {"libexif": "libexif"}},
    "libjpeg": {"archives": ["jpeg"], "modules": {"jpeg": "libjpeg"}},
    "libpng": {"archives": ["png16", "z"], "modules": {"libpng": "libpng"}},
}

def _stand_in_impl(ctx):
    third_party = ctx.path(Label("//third_party:sources.txt")).dirname
    for entry in third_party.get_child("offline", ctx.attr.module).readdir(watch = "yes"):
        ctx.symlink(entry, entry.basename)

stand_in = repository_rule(
    _stand_in_impl,
    doc = "One of the folders in third_party/offline.",
    attrs = {"module": attr.string()},
)
