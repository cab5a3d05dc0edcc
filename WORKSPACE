workspace(name = "gearbox")

load("//bazel:offline_rules.bzl", "offline_rule_sets")

offline_rule_sets()

load("//bazel:dependencies.bzl", "gearbox_dependencies")

gearbox_dependencies()

load("//bazel/cross:toolchain.bzl", "cross_toolchains")

cross_toolchains()
