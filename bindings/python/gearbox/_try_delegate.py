"""A program that creates an external delegate: LIBRARY OPTIONS_AS_JSON LIBGEARBOX.

It runs apart from the package, so that a crash in the library ends only this process.
"""

import ctypes
import json
import sys

CANNOT_LOAD, CANNOT_CREATE = 80, 81


def main(path: str, options: dict[str, str], gearbox_library: str) -> int:
    ctypes.CDLL(gearbox_library, ctypes.RTLD_GLOBAL)  # For the TfLite functions.
    try:
        library = ctypes.CDLL(path)
        create = library.tflite_plugin_create_delegate
        destroy = library.tflite_plugin_destroy_delegate
    except (OSError, AttributeError) as error:
        print(error, file=sys.stderr)
        return CANNOT_LOAD
    keys, values = (
        (ctypes.c_char_p * len(options))(*(text.encode() for text in texts))
        for texts in (options.keys(), options.values())
    )
    report = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(sys.stderr.buffer.write)
    create.restype = ctypes.c_void_p
    delegate = create(keys, values, ctypes.c_size_t(len(options)), report)
    if not delegate:
        return CANNOT_CREATE
    destroy(ctypes.c_void_p(delegate))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]))
