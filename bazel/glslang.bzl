"""The shader compiler: $GEARBOX_GLSLANG, or else the glslangValidator on the PATH."""

visibility("//...")

def _glslang_impl(ctx):
    ctx.getenv("PATH")  # So that a change of it repeats the search.
    program = ctx.getenv("GEARBOX_GLSLANG") or ctx.which("glslangValidator")
    if program:
        ctx.symlink(program, "glslang.exe")
    else:
        # An empty file gives a GPU plugin that has only OpenCL, and says so when asked for Vulkan.
        ctx.file("glslang.exe", "")
    ctx.file("BUILD.bazel", 'alias(name = "glslang", actual = "glslang.exe", visibility = ["//visibility:public"])\n')

glslang = repository_rule(_glslang_impl, configure = True, local = True)
