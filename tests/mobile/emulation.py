"""A pytest plugin for arm64.sh: picks a share of the tests that can run under qemu-user."""

import zlib

# Parts of test ids, by the reason that they are left out.
LEFT_OUT = {
    "no OpenCL or EGL driver is installed for arm64": (
        "-gpu]",
        "-gpu-",
        "[gpu",
        "test_a_drivers_answer",
        "test_a_small_factor_stays_out_of_half_precision_weights",
        "test_delegates_are_chosen_by_their_own_flags",
        "test_egl_without_a_driver",
        "test_gpu_caches_are_sound",
        "test_gpu_corpus.py",
        "test_half_precision_is_refused_where",
        "test_the_delegate_flag_is_raw",
        "test_hung_driver.py",
        "test_mesas_renderer",
    ),
    "it runs a benchmark that is built for the host": ("test_simulations_with_daily_looks",),
    "the host's LiteRT would load a library for arm64": (
        "test_a_plain_c_library_runs_the_same_in_litert",
        "test_beside_litert.py",
        "test_litert_plugin.py",
        "test_plugin_text.py",
    ),
    "it expects the host's architecture": ("test_this_device_is_a_device_file",),
    "qemu needs more address space than the cap": ("test_a_cap_on_memory",),
    "the emulation needs LD_PRELOAD for itself": ("test_each_route_beats_the_next",),
}


def pytest_addoption(parser):
    parser.addoption("--share", metavar="I/N", default="0/1", help="run part I of N of the tests")


def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("--share").split("/"))
    marks = [mark for group in LEFT_OUT.values() for mark in group]
    items[:] = [
        item
        for item in items
        if zlib.crc32(item.nodeid.encode()) % parts == part
        and not any(mark in item.nodeid for mark in marks)
    ]
