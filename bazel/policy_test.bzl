"""Tests which candidates a policy gives to described devices."""

visibility("private")

def _quoted(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _policy_test_impl(ctx):
    named = {"compatibility_db": ctx.file.compatibility_db, "model": ctx.file.model, "policy": ctx.file.policy}
    files = [file for file in named.values() if file] + ctx.files.devices
    words = [ctx.executable._program.short_path]
    words += ["%s=%s" % (name, file.short_path) for name, file in named.items() if file]
    words += ["attribute=%s=%s" % item for item in ctx.attr.attributes.items()]
    words += ["forced_arm=%s=%s" % item for item in ctx.attr.forced_arms.items()]
    for target, expected in ctx.attr.devices.items():
        if not target.files:
            fail("%s is in expect, but has no files" % target.label)
        for file in target.files.to_list():
            words.append("device=" + file.short_path)
            words += ["expect=" + candidate for candidate in json.decode(expected)]
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\nexec %s\n" % " ".join([_quoted(word) for word in words]))
    runfiles = ctx.runfiles(files).merge(ctx.attr._program[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = script, runfiles = runfiles)]

_policy_test = rule(
    _policy_test_impl,
    attrs = {
        "attributes": attr.string_dict(),
        "compatibility_db": attr.label(allow_single_file = True),
        "devices": attr.label_keyed_string_dict(allow_files = True, doc = "Candidates, as JSON."),
        "forced_arms": attr.string_dict(),
        "model": attr.label(allow_single_file = True),
        "policy": attr.label(allow_single_file = True),
        "_program": attr.label(default = "//tools/rules:test_policy", executable = True, cfg = "target"),
    },
    test = True,
)

def gearbox_policy_test(name, settings, expect, size = "small", **kwargs):
    """Fails unless each device gets just the expected candidates, in their order. It runs no model.

    Args:
      name: The test's name.
      settings: A gearbox_settings target that holds a Policy.
      expect: Lists of candidates, by device file. Every profile in the file must get that list.
      size: As for any test.
      **kwargs: `model` and `compatibility_db` are files; `attributes` and `forced_arms` are as in
        ServiceOptions. The rest are as for any test.
    """
    if not expect or any([type(candidates) != "list" for candidates in expect.values()]):
        fail('expect must give a list for each device file, as in {"phone.json": ["xnnpack", "cpu"]}')
    label = native.package_relative_label(settings)
    _policy_test(
        name = name,
        policy = label.same_package_label(label.name + ".fb"),
        devices = {file: json.encode(candidates) for file, candidates in expect.items()},
        size = size,
        **kwargs
    )
