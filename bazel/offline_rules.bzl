"""Stand-ins for the rule sets that Bazel would otherwise download.

Gearbox's own WORKSPACE calls this. Another workspace keeps the real ones unless it calls this too.
"""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")

visibility("public")

def _stand_in_impl(ctx):
    for path, rules in ctx.attr.files.items():
        ctx.file(path, "".join([
            "def %s(**kwargs):\n    %s\n" % (
                rule,
                "native.%s(**kwargs)" % rule if rule.startswith("cc_") else "pass",
            )
            for rule in rules
        ]))
        ctx.file(ctx.path(path).dirname.get_child("BUILD"))

_stand_in = repository_rule(_stand_in_impl, attrs = {"files": attr.string_list_dict()})

# buildifier: disable=unnamed-macro
def offline_rule_sets():
    """Defines the repositories that Bazel's built-in tools load."""
    maybe(_stand_in, "rules_cc", files = {
        "cc/defs.bzl": ["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"],
    })
    maybe(_stand_in, "bazel_skylib", files = {"bzl_library.bzl": ["bzl_library"]})
    maybe(_stand_in, "rules_python", files = {
        "python/defs.bzl": ["py_binary", "py_library", "py_runtime_pair", "py_test"],
    })
