"""jni.h from the JDK of $JAVA_HOME, or else of the javac on the PATH. Android has its own."""

visibility("//...")

_BUILD = """
load("@platforms//host:constraints.bzl", "HOST_CONSTRAINTS")
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "jdk_headers",
    hdrs = glob(["include/**/*.h"], allow_empty = True),
    includes = %r,
    target_compatible_with = %s,
    visibility = ["//visibility:public"],
)
"""

def _jdk_headers_impl(ctx):
    home = ctx.getenv("JAVA_HOME")
    if not home and ctx.which("javac"):
        home = str(ctx.which("javac").realpath.dirname.dirname)
    include = ctx.path((home or ".") + "/include")

    # Without a JDK, what needs one is skipped.
    if not include.get_child("jni.h").exists:
        ctx.file("BUILD.bazel", _BUILD % ([], '["@platforms//:incompatible"]'))
        return
    ctx.symlink(include, "include")
    systems = ["include/" + entry.basename for entry in include.readdir() if entry.is_dir]
    ctx.file("BUILD.bazel", _BUILD % (["include"] + systems, "HOST_CONSTRAINTS"))

jdk_headers = repository_rule(_jdk_headers_impl, configure = True)
