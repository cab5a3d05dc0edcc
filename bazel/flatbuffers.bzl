"""Generates C++ from FlatBuffers schemas."""

visibility("//...")

# The folder that includes are relative to, also when Gearbox is an external repository.
SOURCE_ROOT = Label("//:BUILD.bazel").workspace_root or "."

# flatc has no option for the inline namespace that sets Gearbox's tflite:: apart from LiteRT's.
_ADD_INLINE_NAMESPACE = """ && for header in $(OUTS); do
    sed -e 's,^namespace tflite {$$,& inline namespace gearbox_abi {,' \\
        -e 's,^}  // namespace tflite$$,}&,' $$header >$$header.new && mv $$header.new $$header
done"""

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
    native.genrule(
        name = name + "_headers",
        srcs = srcs + includes,
        outs = headers,
        cmd = " ".join(
            ["$(location @flatbuffers//:flatc) --cpp --keep-prefix --no-warnings"] + flatc_args +
            ["-I", SOURCE_ROOT, "-o $(RULEDIR)"] + ["$(location %s)" % src for src in srcs],
        ) + _ADD_INLINE_NAMESPACE,
        tools = ["@flatbuffers//:flatc"],
        visibility = kwargs.get("visibility"),
    )
    native.cc_library(
        name = name,
        hdrs = headers,
        deps = deps + ["@flatbuffers"],
        **kwargs
    )
