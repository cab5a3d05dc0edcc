"""Runs clang-tidy as one action for each source file, so that Bazel caches the results."""

# Delayed parsing skips the bodies of templates that the file does not use.
_CXX_FLAGS = ["-std=c++17", "-fdelayed-template-parsing"]

def _flags(context):
    return (
        ["-D" + name for name in context.defines.to_list() + context.local_defines.to_list()] +
        ["-I" + folder for folder in context.includes.to_list()] +
        ["-iquote" + folder for folder in context.quote_includes.to_list()] +
        ["-isystem" + folder for folder in context.system_includes.to_list()]
    )

def _tidy_impl(target, ctx):
    if CcInfo not in target or not hasattr(ctx.rule.files, "srcs"):
        return []
    contexts = [target[CcInfo].compilation_context] + [
        dep[CcInfo].compilation_context
        for dep in getattr(ctx.rule.attr, "implementation_deps", [])
    ]
    stamps = []
    for source in ctx.rule.files.srcs:
        if not source.is_source or source.extension not in ("c", "cc"):
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s.ok" % (ctx.label.name, source.short_path))
        ctx.actions.run_shell(
            # Even with --quiet, a clean run prints a count of the warnings that it hid.
            command = 'clang-tidy-22 "${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [stamp.path, "--quiet", "--config-file=" + ctx.file._config.path] +
                        [source.path, "--"] +
                        (_CXX_FLAGS if source.extension == "cc" else []) +
                        [flag for context in contexts for flag in _flags(context)],
            inputs = depset(
                [source, ctx.file._config],
                transitive = [context.headers for context in contexts],
            ),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Checking %s with clang-tidy" % source.short_path,
            use_default_shell_env = True,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(tidy = depset(stamps))]

tidy = aspect(
    _tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
