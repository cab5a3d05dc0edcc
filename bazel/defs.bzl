"""Gearbox's rules for apps. docs/bazel.md describes them."""

load(":child.bzl", _gearbox_validation_child = "gearbox_validation_child")
load(":kernels.bzl", _gearbox_kernels = "gearbox_kernels")
load(":plugin.bzl", _gearbox_plugin = "gearbox_plugin")
load(":policy_test.bzl", _gearbox_policy_test = "gearbox_policy_test")
load(":settings.bzl", _gearbox_settings = "gearbox_settings")

visibility("public")

gearbox_kernels = _gearbox_kernels
gearbox_plugin = _gearbox_plugin
gearbox_policy_test = _gearbox_policy_test
gearbox_settings = _gearbox_settings
gearbox_validation_child = _gearbox_validation_child
