"""For the BUILD file of an installation prefix: picks between its lib/ and its cross_lib/."""

# The repositories that Gearbox defines load this. It is not for apps.
visibility("public")

def _by_folder(choose):
    cross = choose("cross_lib" if native.glob(["cross_lib/*"], allow_empty = True) else "lib")
    return select({
        Label("//bazel/cross:cross_compiled"): cross,
        Label("@platforms//os:android"): cross,
        "//conditions:default": choose("lib"),
    })

def _find(folder, patterns):
    return [
        path
        for pattern in patterns
        for path in native.glob([folder + "/" + pattern], allow_empty = True)
    ]

def libraries(*patterns):
    """The target platform's files that match, in the order of the patterns."""
    return _by_folder(lambda folder: _find(folder, patterns))

def from_system_if_absent(name):
    """The option that links the system's library `name`, unless the prefix has it."""
    return _by_folder(lambda folder: [] if _find(folder, ["lib%s.*" % name]) else ["-l" + name])
