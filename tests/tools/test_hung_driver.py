import json
import os
import subprocess

SOURCE = """
#include <fcntl.h>
#include <unistd.h>
void* eglGetDisplay(void* native) {
  close(creat("asked", 0600));
  for (;;) pause();
}
"""


def test_a_driver_that_never_answers_is_given_up_and_left_alone(cli, monkeypatch):
    compiler = os.environ.get("GEARBOX_TEST_CC", "gcc").split()
    command = [*compiler, "-shared", "-fPIC", cli.write("egl.c", SOURCE), "-o", "libEGL.so.1"]
    subprocess.run(command, cwd=cli.folder, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(cli.folder), prepend=":")
    for is_asked in (True, False):
        done = cli("devices", "--json", "--state-dir", "state")
        assert "OpenGL ES: it gave no answer within 10 seconds" in done.stderr
        assert "gearbox.architecture" in json.loads(done.stdout)
        assert (cli.folder / "asked").exists() == is_asked
        (cli.folder / "asked").unlink(missing_ok=True)
