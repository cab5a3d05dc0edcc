"""Lays out the folder that './dev install' copies."""

def _include_path(header):
    """The name by which a header is included. Other repositories keep theirs under include/."""
    return header.short_path.split("/include/", 1)[-1]

def _install_tree_impl(ctx):
    files = {}
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            files[folder + "/" + file.basename] = file
    for library in ctx.attr.headers_of:
        context = library[CcInfo].compilation_context
        for header in context.direct_public_headers + context.direct_textual_headers:
            files[ctx.attr.include_folder + "/" + _include_path(header)] = header
    tree = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = 'while [ $# -gt 0 ]; do install -D "$1" "$2" || exit; shift 2; done',
        arguments = [
            path
            for destination, file in files.items()
            for path in (file.path, tree.path + "/" + destination)
        ],
        inputs = files.values(),
        outputs = [tree],
        mnemonic = "InstallTree",
    )
    return [DefaultInfo(files = depset([tree]))]

install_tree = rule(
    _install_tree_impl,
    attrs = {
        "files": attr.label_keyed_string_dict(allow_files = True, doc = "The folder for each."),
        "headers_of": attr.label_list(providers = [CcInfo], doc = "Their own hdrs are installed."),
        "include_folder": attr.string(),
    },
)
