"""Compiles a file's bytes into a program."""

visibility("//...")

def embedded_bytes(name, src, variable, **kwargs):
    """A library whose header <name>.h defines the array gearbox::<variable>, aligned to 8 bytes.

    Args:
      name: The library's name.
      src: The file.
      variable: The array's name.
      **kwargs: Passed to cc_library.
    """
    native.genrule(
        name = name + "_header",
        srcs = [src],
        outs = [name + ".h"],
        cmd = """{
            echo '#pragma once'
            echo 'namespace gearbox {'
            echo 'alignas(8) inline constexpr unsigned char %s[] = {'
            od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'
            echo '};}'
        } >$@""" % variable,
    )
    native.cc_library(name = name, hdrs = [name + ".h"], **kwargs)
