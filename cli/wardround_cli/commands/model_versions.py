"""`wardround model list | show | compare | export | archive`."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, NotFoundError
from wardround.files import write_atomically
from wardround_cli import local
from wardround_cli.listings import fields, figure, plain, print_table, when
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()

ModelArgument = Annotated[str, typer.Argument(help="The model's name.")]
VersionArgument = Annotated[int, typer.Argument(min=1, help="A version's number.")]
DefaultVersion = Annotated[int | None, typer.Argument(min=1, help="By default the stable version, or else the newest.")]
VersionOption = Annotated[int | None, typer.Option("--version", min=1, help="The same as the argument.")]


class Format(StrEnum):
    BUNDLE = "bundle"
    ONNX = "onnx"
    TFLITE = "tflite"


@app.command("list")
def list_versions(
    model: Annotated[str, typer.Argument(help="Only this model.")] = "",
    everything: Annotated[bool, typer.Option("--all", help="Every version, archived ones too.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of each model's newest versions.")] = 50,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """List versions, newest first."""
    with local.registry(home) as registry:
        versions = registry.versions(model, 0 if everything else limit, archived=everything)
    if as_json:
        return print_json([fields(version, "manifest") for version in versions])
    if not versions:
        return print("There are no versions yet. `wardround simulate` trains one, and `model import` brings one in.")
    rows = [
        (
            each.model,
            each.version,
            each.state,
            figure(each.accuracy if each.HasField("accuracy") else None),
            figure(each.auc if each.HasField("auc") else None),
            when(each.published),
            each.digest[:12],
            "synthetic" if each.synthetic else "",
        )
        for each in versions
    ]
    print_table([("MODEL", "VERSION", "STATE", "ACCURACY", "AUC", "PUBLISHED (UTC)", "DIGEST", ""), *rows])
    if not everything and any(a.model == b.model for a, b in zip(versions, versions[limit - 1 :], strict=False)):
        print(f"Up to {limit} versions of each model are shown; --all shows the rest.")


@app.command()
def show(
    model: ModelArgument,
    version: DefaultVersion = None,
    number: VersionOption = None,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show a version's model card, and what each replica and site runs."""
    from wardround.bundle.manifest import Manifest
    from wardround_cli import model_card

    with local.registry(home) as registry:
        found, status = registry.version(model, version or number or 0), registry.status(model)
    if as_json:
        replicas = [replica for replica in status.replicas if not replica.site]
        return print_json(
            {
                **fields(found),
                **fields(status),
                "manifest": json.loads(found.manifest),
                "lacks": model_card.lacking(Manifest.model_validate_json(found.manifest)),
                "replicas": [fields(replica, "leaving", "site") for replica in replicas],
                "sites": [fields(replica, "leaving", "site") for replica in status.replicas if replica.site],
                "reached_all": all(model_card.in_step(replica, status.deployment) for replica in replicas),
            }
        )
    print(f"{found.model} version {found.version}" + (f" ({found.state})" if found.state else ""))
    for title, rows in {**model_card.card(found), "Deployment": list(model_card.deployment_rows(status))}.items():
        print(f"\n{title}")
        print_table(rows, "  ")


@app.command()
def compare(
    model: ModelArgument,
    first: VersionArgument,
    second: VersionArgument,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Show how two versions differ, and whether the second could replace the first."""
    from wardround.bundle.manifest import Manifest
    from wardround_cli import model_card
    from wardround_registry.guards import objection

    with local.registry(home) as registry:
        pair = [registry.version(model, number) for number in (first, second)]
    old, new = (Manifest.model_validate_json(each.manifest) for each in pair)
    refused = objection(old, pair[0].digest, new, pair[1].digest)
    ours, theirs = ({name: text for rows in model_card.card(each).values() for name, text in rows} for each in pair)
    differences = {
        name.strip(): [ours.get(name), theirs.get(name)] for name in ours | theirs if ours.get(name) != theirs.get(name)
    }
    if as_json:
        versions = [fields(each) | {"manifest": json.loads(each.manifest)} for each in pair]
        return print_json({"versions": versions, "differences": differences, "objection": refused})
    for name, texts in differences.items():
        print(name)
        print_table([(f"version {each.version}", text or "-") for each, text in zip(pair, texts, strict=True)], "  ")
    if "Test" in differences and not any(
        (against := one.evaluation.against) and against.digest == other.digest
        for one, other in ((old, pair[1]), (new, pair[0]))
    ):
        print("\nNeither was scored beside the other, so their test cases may differ. `model evaluate` scores both.")
    verdict = f"would be refused: {refused}" if refused else "would be allowed"
    print(plain(f"Promoting version {second} over version {first} {verdict}."))


@app.command()
def export(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(help="The file to write.", dir_okay=False)],
    version: DefaultVersion = None,
    number: VersionOption = None,
    form: Annotated[Format, typer.Option("--format", help="The signed bundle, or one network.")] = Format.BUNDLE,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Write a version to a file. `onnx` is the whole fp32 network."""
    from wardround.bundle.archive import unpack
    from wardround.bundle.manifest import FP32, TFLITE
    from wardround.bundle.signing import verify

    if not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent} to write {out.name} in")
    with local.registry(home) as registry:
        found = registry.version(model, version or number or 0)
        data = registry.fetch(model, digest=found.digest)
    bundle = unpack(data)
    verify(bundle, [found.signer])
    if form != Format.BUNDLE:
        member = FP32 if form == Format.ONNX else TFLITE
        if member not in bundle.files:
            raise NotFoundError(f"{model} version {found.version} has no {form} network; try --format onnx")
        data = bundle.files[member]
    write_atomically(out, data)
    os.umask(mask := os.umask(0o077))
    out.chmod(0o666 & ~mask)  # an export is for others to read, like any file that its owner makes
    if as_json:
        return print_json({**fields(found, "manifest"), "format": form, "out": str(out), "size": len(data)})
    print(f"Wrote {model} version {found.version} to {out} ({len(data) / 1e6:.1f} MB).")
    if form == Format.BUNDLE:
        print(f"To serve it in another home: wardround serve --bundle {out} --trust {found.signer}")


@app.command()
def archive(
    model: ModelArgument,
    version: VersionArgument,
    undo: Annotated[bool, typer.Option("--undo", help="Bring an archived version back.")] = False,
    purge: Annotated[bool, typer.Option("--purge", help="Also delete its file, for good.")] = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Take a version out of lists and out of use. Its model card stays."""
    if undo and purge:
        raise InputError("give --undo or --purge, not both")
    with local.registry(home) as registry:
        found = registry.archive(model, version, undo, purge)
    if as_json:
        return print_json(fields(found, "manifest"))
    print(f"{model} version {version} is {'back in use' if undo else 'archived'}{', and its file is deleted' * purge}.")
