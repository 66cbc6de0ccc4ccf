"""Runs the `wardround` command as a user would."""

import json
import subprocess
import sys

PROGRAM = [sys.executable, "-m", "wardround_cli"]


def command(*arguments, home):
    return [*PROGRAM, *map(str, arguments), "--home", str(home)]


def succeed(*arguments, home, **options):
    """The command's JSON."""
    done = subprocess.run(command(*arguments, "--json", home=home), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fail(*arguments, home, **options):
    """The command's message."""
    done = subprocess.run(command(*arguments, home=home), capture_output=True, text=True, **options)
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr
