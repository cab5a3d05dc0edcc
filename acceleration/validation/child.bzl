"""Builds the program in which an app's candidates are tried."""

def gearbox_validation_child(name, deps, add_ops = None, **kwargs):
    """A program to name in ValidationOptions::child_program.

    Args:
      name: The program's name. For Android it must look like a library's: lib*.so.
      deps: The plugins that the app links, and the library that defines `add_ops`.
      add_ops: The name of a global `void(tflite::MutableOpResolver&)` that adds the app's custom ops.
      **kwargs: For cc_binary.
    """
    defines = ["GEARBOX_ADD_OPS=" + add_ops] if add_ops else []
    native.cc_binary(
        name = name,
        srcs = [Label("//acceleration/validation:child_main.cc")],
        local_defines = defines + kwargs.pop("local_defines", []),
        # Among an app's native libraries, it finds those that it links or loads beside it.
        linkopts = ["-Wl,-rpath,$$ORIGIN"] + kwargs.pop("linkopts", []),
        deps = deps + [Label("//acceleration/validation:child")],
        **kwargs
    )
