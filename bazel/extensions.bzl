"""Gearbox's dependencies under Bzlmod. An app puts its own in their place with override_repo."""

load(":dependencies.bzl", "gearbox_dependencies")

visibility("public")

def _dependencies_impl(ctx):
    gearbox_dependencies()

    # They come from this machine, so they have no place in a lock file.
    return ctx.extension_metadata(reproducible = True)

dependencies = module_extension(_dependencies_impl)
