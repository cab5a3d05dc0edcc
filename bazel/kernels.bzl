"""Links only the CPU kernels that some models need."""

load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_library")
load(":generated_code.bzl", "CXX_STANDARD", "FUNCTION_ATTRIBUTES", "add_function_arguments", "shared_attributes")

visibility("private")

def _select_kernels_impl(ctx):
    if not ctx.files.models and not ctx.attr.ops:
        fail("gearbox_kernels needs at least one file in `models`, or a name in `ops`")
    words = ctx.actions.args()
    function_files = add_function_arguments(ctx, words)
    words.add_all(ctx.files.models, format_each = "model=%s")
    words.add_all(ctx.attr.ops, format_each = "op=%s")
    words.add(ctx.outputs.table, format = "table=%s")
    ctx.actions.run(
        executable = ctx.executable._tool,
        arguments = [words],
        inputs = ctx.files.models,
        outputs = [ctx.outputs.table] + function_files,
        mnemonic = "GearboxKernels",
        progress_message = "Selecting kernels for %{output}",
    )

    # The app's package cannot see this private library, so it is passed on from here.
    return [ctx.attr._linked_kernels[CcInfo]]

_select_kernels = rule(
    _select_kernels_impl,
    attrs = FUNCTION_ATTRIBUTES | {
        "models": attr.label_list(allow_files = True),
        "ops": attr.string_list(),
        "table": attr.output(),
        "_linked_kernels": attr.label(default = "//runtime/kernels:linked_kernels"),
        "_tool": attr.label(default = "//tools/rules:select_kernels", executable = True, cfg = "exec"),
    },
    provides = [CcInfo],
)

def gearbox_kernels(name, models = [], ops = [], function = None, **kwargs):
    """A library that gives @gearbox//:service the kernels of these models.

    Args:
      name: The library's name. <name>.inc lists the kernels.
      models: .tflite files, or bundles of them.
      ops: More kernels by name, such as "TANH", for models that the app downloads.
      function: The name of the `void(tflite::MutableOpResolver&)` in <name>.h, which adds the same
        kernels to a bare interpreter's resolver. By default "Add" and `name` in camel case.
      **kwargs: For cc_library.
    """
    _select_kernels(
        name = name + ".select",
        models = models,
        ops = ops,
        function = function,
        table = name + ".inc",
        header = name + ".h",
        source = name + ".cc",
        visibility = ["//visibility:private"],
        **shared_attributes(kwargs)
    )
    cc_library(
        name = name,
        srcs = [name + ".cc", name + ".inc"],
        hdrs = [name + ".h"],
        cxxopts = CXX_STANDARD,
        implementation_deps = [name + ".select"],
        deps = [Label("//:interpreter")],
        alwayslink = True,
        **kwargs
    )
