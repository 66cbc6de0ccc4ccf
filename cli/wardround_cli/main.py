"""Finds the command that was asked for, imports only that, and turns a user's mistake into a message."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from wardround.errors import WardroundError

# A command is one module of `commands`, and a group may draw on several. Each module has a Typer named `app`.
COMMANDS = {
    "demo": ("Train on synthetic X-rays at three sites, serve the model and diagnose one.", "demo"),
    "simulate": ("Split a dataset over sites on this machine, run a study and publish its model.", "simulate"),
    "serve": ("Serve models over REST and gRPC.", "serve"),
    "diagnose": ("Send files to a served model.", "diagnose"),
    "up": ("Run the hub, inference and the clinic on this machine.", "up"),
    "login": ("Point this home's commands at a remote registry.", "login"),
}
GROUPS = {
    "data": ("Check a dataset before any study.", ["data"]),
    "study": ("Draft, run and follow studies.", ["study_documents", "study_runs", "study_report", "study_laboratory"]),
    "model": (
        "List, import, promote and roll out model versions.",
        ["model_versions", "model_import", "model_fine_tune", "model_deploy"],
    ),
    "hub": ("Run a hub and manage its members.", ["hub", "hub_weights", "hub_backup"]),
    "site": ("Join a hub, and decide what this hospital takes part in.", ["site"]),
    "registry": ("Run a registry alone, and manage who may use it.", ["registry"]),
    "key": ("Manage the keys that callers of the API use.", ["key"]),
    "audit": ("Read and verify the record of changes.", ["audit"]),
    "cluster": ("What the Helm charts run in their pods.", ["cluster"]),
    "clinic": ("Run the clinicians' web application.", ["clinic"]),
}
EXTRAS = {
    "train": ("tensorflow", "keras", "tf2onnx", "huggingface_hub", "dp_accounting", "matplotlib", "sklearn", "scipy"),
    "tflite": ("ai_edge_litert",),
    "onnx": ("onnx",),
    "postgres": ("pg8000",),
    "clinic": ("jinja2", "argon2", "paho"),
    "kubernetes": ("kubernetes",),
}


def build(asked: str) -> typer.Typer:
    """The whole command line, with an empty entry in place of each command but the one asked for."""
    root = typer.Typer(
        help="Train one diagnostic model across hospitals, serve it, and roll it out safely.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )

    @root.callback()
    def options(
        version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
    ) -> None:
        pass

    for name, (summary, module) in COMMANDS.items():
        if name == asked:
            root.add_typer(import_module(f"wardround_cli.commands.{module}").app)
        else:
            root.command(name, help=summary)(lambda: None)
    for name, (summary, modules) in GROUPS.items():
        group = typer.Typer(name=name, help=summary, no_args_is_help=True)
        for module in modules if name == asked else ():
            group.add_typer(import_module(f"wardround_cli.commands.{module}").app)
        root.add_typer(group)
    return root


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"wardround {version('wardround')}")
        raise typer.Exit


def main() -> None:
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else "")(prog_name="wardround")
    except (WardroundError, OSError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if error.name in modules:
                sys.exit(f"Error: this needs {error.name}. In Wardround's folder, run: pip install '.[{extra}]'")
        raise
