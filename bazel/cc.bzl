"""The C++ rules of every package that another workspace may build."""

visibility("//...")

# Gearbox's own .bazelrc sets this for everything. A workspace that depends on Gearbox need not.
_STANDARD = ["-std=c++17"] if Label("//:BUILD.bazel").workspace_root else []

def cc_library(name, **kwargs):
    native.cc_library(name = name, cxxopts = _STANDARD, **kwargs)

def cc_binary(name, **kwargs):
    native.cc_binary(name = name, cxxopts = _STANDARD, **kwargs)
