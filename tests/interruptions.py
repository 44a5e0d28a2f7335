"""Real `geoinfer` processes that get a real signal at a chosen moment."""

import os
import subprocess
import sys

import numpy as np

from toys import painted, write_scene

# The hook sees every file that Python opens, moves or removes, so the moment does not depend on timing.
_SIGNAL_ITSELF = """
import itertools, os, re, signal, sys
number, count, pattern = int(sys.argv[1]), int(sys.argv[2]), re.compile(sys.argv[3])
seen = itertools.count(1)
def watch(event, arguments):
    if event in ("open", "os.rename", "shutil.rmtree"):
        if pattern.search(f"{event} {arguments[0]} {arguments[1]}") and next(seen) == count:
            os.kill(os.getpid(), number)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(watch)
from geoinfer.cli.main import main
main(sys.argv[4:])
"""

STORING_A_TILE = r"^open .*\.tile w"
ASSEMBLING = r"^open .*ready/.*\.tif r"
PUBLISHING = r"^os.rename .*ready/"
TIDYING_UP = r"^shutil.rmtree .*ready "


def start(*arguments, signal=0, at="^$", count=1, **options):
    """Start a command that sends itself `signal` the `count`th time that it does `at`."""
    command = [sys.executable, "-c", _SIGNAL_ITSELF, int(signal), count, at, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([str(part) for part in command], **pipes, **options)


def finish(process):
    """The exit status, standard output and standard error."""
    try:
        output, errors = process.communicate(timeout=300)
    finally:
        process.kill()
    assert "Traceback" not in errors, errors
    return process.returncode, output, errors


def wait_until_paused(process):
    _, status = os.waitpid(process.pid, os.WUNTRACED)
    assert os.WIFSTOPPED(status), process.stderr.read()


def patchwork(path, seed=0, shape=(320, 320), **profile):
    """A scene of random 16 px fields, for the toy models."""
    fields = np.random.default_rng(seed).integers(1, 4, (shape[0] // 16, shape[1] // 16))
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_scene(path, painted(fields.repeat(16, 0).repeat(16, 1)), **profile)


def contents(folder):
    """Every file and folder, hidden ones included, with its bytes."""
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
