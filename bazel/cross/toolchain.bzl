"""Clang toolchains for arm64 Linux and for Android. They differ only in target and libraries."""

visibility("//...")

_ANDROID_API_LEVEL = 24

_BUILD = """
load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")

cc_toolchain_config(
    name = "config",
    abi_libc_version = "local",
    abi_version = "local",
    compile_flags = ["--target={triple}", "-fstack-protector", "-fno-omit-frame-pointer"] + {compile_flags},
    compiler = "clang",
    cpu = "{cpu}",
    # Changes to headers under these cause no rebuild, so none may hold Bazel's own folders.
    cxx_builtin_include_directories = {system_folders},
    dbg_compile_flags = ["-g"],
    host_system_name = "local",
    link_flags = ["--target={triple}", "-fuse-ld=lld", "-Wl,-z,relro,-z,now"] + {link_flags},
    link_libs = {link_libs},
    opt_compile_flags = ["-O2", "-DNDEBUG", "-ffunction-sections", "-fdata-sections"],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "local",
    target_system_name = "{triple}",
    tool_paths = {tools},
    toolchain_identifier = "{triple}",
)

filegroup(name = "empty")

cc_toolchain(
    name = "compiler",
    all_files = ":empty",
    compiler_files = ":empty",
    dwp_files = ":empty",
    linker_files = ":empty",
    objcopy_files = ":empty",
    strip_files = ":empty",
    supports_param_files = True,
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = ["@platforms//cpu:{cpu}", "@platforms//os:{os}"],
    toolchain = ":compiler",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
"""

def _write_build(ctx, folder, system_folders, **fields):
    folders = system_folders + [folder.dirname, folder.realpath.dirname]
    folders += (ctx.getenv("CPLUS_INCLUDE_PATH") or "").split(":")
    fields["system_folders"] = [str(each) for each in folders if each]
    tools = {"cpp": "clang-cpp", "gcc": "clang", "gcov": "llvm-cov", "ld": "ld.lld", "llvm-cov": "llvm-cov"}
    tools |= {name: "llvm-" + name for name in ("ar", "dwp", "nm", "objcopy", "objdump", "strip")}
    paths = {name: "%s/%s" % (folder, file) for name, file in tools.items()}
    ctx.file("BUILD.bazel", _BUILD.format(tools = paths, **fields))

def _linux_impl(ctx):
    compiler = ctx.which(ctx.getenv("CC") or "clang")
    libraries = ctx.getenv("GEARBOX_ARM64_LIBRARIES")
    if not compiler or not libraries:
        fail("Cross-compiling needs Clang and arm64 libraries. " +
             "'./dev bazel build --config=arm64 ...' sets them up.")
    _write_build(
        ctx,
        compiler.realpath.dirname,
        [ctx.path(libraries).dirname, "/usr/aarch64-linux-gnu", "/usr/include", "/usr/lib", "/usr/local/include"],
        compile_flags = ["-idirafter", "%s/include" % ctx.path(libraries).dirname],
        cpu = "aarch64",
        link_flags = ["-L" + libraries],
        link_libs = ["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"],
        os = "linux",
        triple = "aarch64-linux-gnu",
    )

def _android_impl(ctx):
    hosts = ctx.path((ctx.getenv("ANDROID_NDK_HOME") or ".") + "/toolchains/llvm/prebuilt")
    if not hosts.exists or not hosts.readdir():
        fail("ANDROID_NDK_HOME must name an Android NDK, which has toolchains/llvm/prebuilt.")
    _write_build(
        ctx,
        hosts.readdir()[0].get_child("bin"),
        [],
        compile_flags = [],
        cpu = ctx.attr.cpu,
        link_flags = [],
        # Android itself has no C++ library for apps.
        link_libs = ["-lc++_static", "-lc++abi", "-lm"],
        os = "android",
        triple = ctx.attr.triple + str(_ANDROID_API_LEVEL),
    )

_linux = repository_rule(_linux_impl, configure = True)
_android = repository_rule(_android_impl, attrs = {"cpu": attr.string(), "triple": attr.string()}, configure = True)

def _cross_toolchains_impl(_ctx):
    _linux(name = "linux_arm64_toolchain")
    _android(name = "android_arm64_toolchain", cpu = "aarch64", triple = "aarch64-linux-android")
    _android(name = "android_armv7_toolchain", cpu = "armv7", triple = "armv7a-linux-androideabi")
    _android(name = "android_x86_64_toolchain", cpu = "x86_64", triple = "x86_64-linux-android")

cross_toolchains = module_extension(
    _cross_toolchains_impl,
    doc = "The toolchains that --config=arm64 and --config=android_* name.",
)
