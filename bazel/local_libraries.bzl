"""Repository rules for libraries that are already on the machine."""

visibility("//...")

def _cached_prefix(ctx):
    library = ctx.attr.variable.split("_")[1].lower()
    for variable in ("GEARBOX_CACHE", "XDG_CACHE_HOME", "GEARBOX_%s_SOURCE" % library.upper()):
        ctx.getenv(variable)  # The script reads it, so a change must run this again.
    ctx.watch(Label("//:scripts/setup/libraries.sh"))
    ctx.report_progress("Building %s into Gearbox's cache, unless it is there" % library)
    result = ctx.execute([ctx.path(Label("//bazel:prefix.sh")), library], timeout = 3600)
    if result.return_code != 0:
        fail(("Gearbox could not build {library}:\n{errors}\nDo one of these:\n" +
              "  run './dev bazel version' in a checkout of Gearbox, which installs what it lacks;\n" +
              "  name an installation with --repo_env={variable}=FOLDER;\n" +
              "  define the repository yourself, as docs/bazel.md shows.").format(
            errors = result.stderr,
            library = library,
            variable = ctx.attr.variable,
        ))
    return result.stdout.strip()

def _prefix_library_impl(ctx):
    prefix = ctx.getenv(ctx.attr.variable) or _cached_prefix(ctx)
    if not prefix.startswith("/") or not ctx.path(prefix + "/include").exists:
        fail("%s must be the absolute path of a folder that has include/ and lib/, not %s." %
             (ctx.attr.variable, prefix))
    ctx.watch(prefix + "/include")  # So that a cache that was deleted is built again.
    for entry in ctx.path(prefix).readdir():
        if entry.basename in ("bin", "include", "lib"):
            ctx.symlink(entry, entry.basename)

    # Cross-compiling needs both: the tools that the build runs link the host's libraries.
    cross_prefix = ctx.getenv(ctx.attr.variable + "_CROSS")
    if cross_prefix:
        if not ctx.path(cross_prefix + "/lib").exists:
            fail("%s_CROSS names %s, which has no lib/." % (ctx.attr.variable, cross_prefix))
        ctx.symlink(cross_prefix + "/lib", "cross_lib")
    loads = 'load("%s", "from_system_if_absent", "libraries")\n' % Label("//bazel/cross:prefix.bzl")
    for package, content in ctx.attr.packages.items():
        ctx.file(ctx.path(package).get_child("BUILD.bazel"), loads + content)

prefix_library = repository_rule(
    _prefix_library_impl,
    doc = "An installation prefix. Its headers are found before any in /usr/include.",
    attrs = {
        "packages": attr.string_dict(doc = "BUILD file contents by package."),
        "variable": attr.string(doc = "The environment variable that names the prefix."),
    },
)

def _pkg_config(ctx, option, module):
    result = ctx.execute(["pkg-config"] + option.split(" ") + [module])
    if result.return_code != 0:
        fail("pkg-config cannot find %s. See docs/building.md.\n%s" % (module, result.stderr))
    return [flag for flag in result.stdout.strip().split(" ") if flag]

def _link_options(ctx, module):
    if not ctx.attr.link:
        return []
    folder = _pkg_config(ctx, "--variable=libdir", module)
    static = {
        "-l" + name: "-l:lib%s.a" % name
        for name in ctx.attr.archives
        if folder and ctx.path("%s/lib%s.a" % (folder[0], name)).exists
    }
    if static:
        return [static.get(flag, flag) for flag in _pkg_config(ctx, "--libs --static", module)]
    return _pkg_config(ctx, "--libs", module)

def _system_library_impl(ctx):
    build = ['package(default_visibility = ["//visibility:public"])']
    for target, module in ctx.attr.modules.items():
        includes = []
        for flag in _pkg_config(ctx, "--cflags-only-I", module):
            includes.append("%s_include_%d" % (target, len(includes)))
            ctx.symlink(flag.removeprefix("-I"), includes[-1])
        build.append("cc_library(name = %r, hdrs = glob(%r), includes = %r, linkopts = %r)" % (
            target,
            [folder + "/**" for folder in includes],
            includes,
            _link_options(ctx, module),
        ))
    for program in ctx.attr.programs:
        if not ctx.which(program):
            fail("%s is not on the PATH. See docs/building.md." % program)
        ctx.symlink(ctx.which(program), "bin/" + program)
        build.append("sh_binary(name = %r, srcs = [%r])" % (program, "bin/" + program))
    ctx.file("BUILD.bazel", "\n".join(build + [ctx.attr.extra_build]))

system_library = repository_rule(
    _system_library_impl,
    doc = "Libraries that pkg-config knows, and programs on the PATH.",
    attrs = {
        "archives": attr.string_list(doc = "Libraries, as -l names them, to link statically if possible."),
        "extra_build": attr.string(doc = "Appended to the BUILD file."),
        "link": attr.bool(default = True, doc = "False uses only the headers."),
        "modules": attr.string_dict(doc = "pkg-config modules by target name."),
        "programs": attr.string_list(),
    },
    configure = True,
)
