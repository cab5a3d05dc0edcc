"""Plugins, and how the other rules learn which names they register."""

load("@rules_cc//cc:defs.bzl", "cc_library")

visibility("//...")

_NAME_TAG = "gearbox_plugin="
_FACTS_TAG = "gearbox_facts="

PluginsInfo = provider(
    doc = "What the plugins among a library and its dependencies register.",
    fields = {
        "facts_prefixes": "A depset of what the names of their drivers' facts begin with.",
        "names": "A depset of plugin names.",
    },
)

def gearbox_plugin(name, registers, facts_prefix = None, tags = [], **kwargs):
    """A cc_library that registers plugins before main(), and that gearbox_settings can recognise.

    Args:
      name: The library's name.
      registers: The names under which its code registers plugins.
      facts_prefix: The `facts_prefix` of the gearbox::Driver that it registers, if any, or a list.
      tags: For cc_library.
      **kwargs: For cc_library.
    """
    if type(registers) != "list" or not registers:
        fail('registers must list the names that %s registers, such as ["MyPlugin"]' % name)
    prefixes = [facts_prefix] if type(facts_prefix) == "string" else facts_prefix or []
    cc_library(
        name = name,
        tags = tags + [_NAME_TAG + plugin for plugin in registers] +
               [_FACTS_TAG + prefix for prefix in prefixes],
        alwayslink = True,
        **kwargs
    )

_LINKING_ATTRIBUTES = ["deps", "implementation_deps"]

def _tagged(rule, prefix):
    return [tag.removeprefix(prefix) for tag in rule.attr.tags if tag.startswith(prefix)]

def _find_plugins_impl(_target, ctx):
    below = [
        dep[PluginsInfo]
        for attribute in _LINKING_ATTRIBUTES
        for dep in getattr(ctx.rule.attr, attribute, [])
        if PluginsInfo in dep
    ]
    return [PluginsInfo(
        names = depset(_tagged(ctx.rule, _NAME_TAG), transitive = [info.names for info in below]),
        facts_prefixes = depset(
            _tagged(ctx.rule, _FACTS_TAG),
            transitive = [info.facts_prefixes for info in below],
        ),
    )]

find_plugins = aspect(_find_plugins_impl, attr_aspects = _LINKING_ATTRIBUTES)
