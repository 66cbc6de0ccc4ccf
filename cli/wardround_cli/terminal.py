"""Prints a command's result, in which text from elsewhere stays text."""

import sys

from wardround_cli.listings import plain
from wardround_cli.options import print_json


def say(*lines: object) -> None:
    for line in lines:
        print(plain(line))


def answer(json: bool, value: object, *lines: object) -> None:
    """A command's result, for a program or for a person."""
    print_json(value) if json else say(*lines)
    sys.stdout.flush()
