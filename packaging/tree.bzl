"""Lays out the folder that './dev install' copies."""

load("@rules_cc//cc:defs.bzl", "CcInfo")

visibility("//...")

# Given lines of "NAME PATH IS_PUBLIC", prints the public headers and all that they include, under
# any condition.
_INCLUDED = r"""
function visit(name,    line, words, included, count, i) {
  if (!(name in path) || (name in seen)) return
  seen[name]
  print path[name], folder "/" name
  while ((getline line < path[name]) > 0)
    if (line ~ /^ *# *include +"/ && split(line, words, "\"")) included[++count] = words[2]
  close(path[name])
  for (i = 1; i <= count; ++i) visit(included[i])
}
{ path[$1] = $2; if ($3 == "True") public[$1] }
END { for (name in public) visit(name) }
"""

def _include_name(header):
    """The name by which a header is included. Another repository may keep its own under include/."""
    path = header.short_path
    if path.startswith("../"):
        path = path.split("/", 2)[2]
    if "_virtual_includes/" in path:
        return path.split("_virtual_includes/")[1].split("/", 1)[1]
    return path.replace("bindings/litert_api/include/", "litert/").removeprefix("include/")

def _install_tree_impl(ctx):
    files = {}
    for target, place in ctx.attr.files.items():
        for file in target.files.to_list():
            files[file] = place + file.basename if place.endswith("/") else place
    contexts = [library[CcInfo].compilation_context for library in ctx.attr.headers_of]
    public = {header: True for context in contexts for header in context.direct_public_headers}
    headers = depset(transitive = [context.headers for context in contexts])
    listing = ctx.actions.declare_file(ctx.label.name + ".headers")
    ctx.actions.write(listing, "".join([
        "%s %s %s\n" % (_include_name(header), header.path, header in public)
        for header in headers.to_list()
    ]))
    tree = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = """
            set -eo pipefail
            { echo "$1"; awk -v folder=include/gearbox "$2" "$3"; } |
              while read -r from to; do install -D "$from" "$4/$to"; done
        """,
        arguments = [
            "\n".join([file.path + " " + place for file, place in files.items()]),
            _INCLUDED,
            listing.path,
            tree.path,
        ],
        inputs = depset(files.keys() + [listing], transitive = [headers]),
        outputs = [tree],
        mnemonic = "InstallTree",
    )
    return [DefaultInfo(files = depset([tree]))]

install_tree = rule(
    _install_tree_impl,
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "The path of each, or its folder and a slash.",
        ),
        "headers_of": attr.label_list(
            providers = [CcInfo],
            doc = "Their hdrs are installed, with all that those include.",
        ),
    },
)
