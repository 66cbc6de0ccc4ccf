"""`wardround model promote | rollback | pin | rollout`."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from wardround.errors import InputError, RefusedError, UnavailableError
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_cli import local
from wardround_cli.commands.model_versions import ModelArgument, VersionArgument
from wardround_cli.durations import seconds
from wardround_cli.listings import fields, plain
from wardround_cli.options import DEFAULT_HOME, HomeOption, JsonOption, print_json

app = typer.Typer()

UNDONE, TIMED_OUT = 3, 4
"""Exit codes of `rollout --wait`. Any other failure is 1, and wrong usage 2."""
REACH_SECONDS = 120

ForceOption = Annotated[bool, typer.Option("--force", help="Even if it scored worse, or its inputs or labels differ.")]
ReachOption = Annotated[bool, typer.Option("--wait", help="Return when every replica runs it, and fail if one cannot.")]


@app.command()
def promote(
    model: ModelArgument,
    version: VersionArgument,
    force: ForceOption = False,
    wait: ReachOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Make a version stable at once."""
    with local.registry(home) as registry:
        _tell(registry, registry.promote(model, version, force), wait, as_json)


@app.command()
def rollback(
    model: ModelArgument, wait: ReachOption = False, home: HomeOption = DEFAULT_HOME, as_json: JsonOption = False
) -> None:
    """Go back to the previous stable version. During a rollout, end the rollout."""
    with local.registry(home) as registry:
        _tell(registry, registry.rollback(model), wait, as_json)


@app.command()
def pin(
    model: ModelArgument,
    version: Annotated[int | None, typer.Argument(min=1, help="By default the stable version.")] = None,
    release: Annotated[bool, typer.Option("--release", "--unpin", help="Let the model change again.")] = False,
    force: ForceOption = False,
    wait: ReachOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Hold a model at a version, whatever is promoted or the hub does."""
    if release and version:
        raise InputError("--release takes no version")
    with local.registry(home) as registry:
        _tell(registry, registry.unpin(model) if release else registry.pin(model, version or 0, force), wait, as_json)


@app.command()
def rollout(
    model: ModelArgument,
    version: Annotated[int | None, typer.Argument(min=1, help="Leave it out for the rollout under way.")] = None,
    steps: Annotated[
        str, typer.Option(envvar="WARDROUND_ROLLOUT_STEPS", help="Percentages of callers for the canary, or `none`.")
    ] = "10,50",
    cases: Annotated[
        int,
        typer.Option(envvar="WARDROUND_ROLLOUT_CASES", min=1, max=10**6, help="The least that each stage must see."),
    ] = 100,
    hold: Annotated[
        str, typer.Option(envvar="WARDROUND_ROLLOUT_HOLD", help="The least that each stage lasts.")
    ] = "10s",
    max_disagreement: Annotated[
        float | None,
        typer.Option(
            envvar="WARDROUND_ROLLOUT_MAX_DISAGREEMENT",
            min=0,
            max=1,
            help="The share of cases on which it may differ. By default, from the two evaluations.",
        ),
    ] = None,
    max_slowdown: Annotated[
        float, typer.Option(envvar="WARDROUND_ROLLOUT_MAX_SLOWDOWN", min=1, help="Times the stable version's latency.")
    ] = 2,
    replay: Annotated[Path | None, typer.Option(help="A labelled dataset to run through both versions.")] = None,
    label_column: Annotated[str | None, typer.Option(help="Where a replayed table has its labels.")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Exit with 0 if promoted, 3 if undone, 4 at the deadline.")
    ] = False,
    deadline: Annotated[
        str, typer.Option("--deadline", "--timeout", envvar="WARDROUND_ROLLOUT_DEADLINE", help="How long to wait.")
    ] = "30m",
    advance: Annotated[bool, typer.Option("--advance", help="Go to the next stage now.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="End the rollout, and keep the stable version.")] = False,
    force: ForceOption = False,
    home: HomeOption = DEFAULT_HOME,
    as_json: JsonOption = False,
) -> None:
    """Take a version through shadow and canary steps to stable, or roll it back if it does badly."""
    if advance and abort:
        raise InputError("give --advance or --abort, not both")
    end = time.monotonic() + seconds(deadline, "--deadline", "s")
    # The registry reads zero as "the default", so a zero that was typed goes as the least number above it.
    plan = pb.Plan(
        steps=_shares(steps),
        cases=cases,
        seconds=seconds(hold, "--hold", "s") or sys.float_info.min,
        max_disagreement=0 if max_disagreement is None else max_disagreement or sys.float_info.min,
        max_slowdown=max_slowdown,
    )
    with local.registry(home) as registry:
        deployment = registry.status(model).deployment
        starting = version and not advance and not abort
        if not starting and not deployment.HasField("rollout"):
            raise RefusedError(f"{model} has had no rollout; start one with `wardround model rollout {model} VERSION`")
        if not starting and version not in (None, deployment.rollout.candidate.version):
            raise RefusedError(f"the rollout of {model} is of version {deployment.rollout.candidate.version}")
        dataset = None
        if replay and (starting or deployment.HasField("candidate")):
            from wardround_cli.replay import Replay

            dataset = Replay(home, registry, model, version or deployment.candidate.version, replay, label_column)
        if version and starting:
            deployment = registry.start_rollout(model, version, plan, force)
        elif advance or abort:
            deployment = registry.advance_rollout(model) if advance else registry.abort_rollout(model)
        if dataset:
            dataset.run(deployment)
        deployment = _follow(registry, deployment, end if wait else 0)
    verdict = deployment.rollout.verdict
    if as_json:
        print_json({**_summary(deployment), "verdict": verdict, "reason": deployment.rollout.reason})
    else:
        print(_progress(deployment))
    if wait and verdict == "waiting":
        print(
            f"The deadline has passed. The rollout goes on; `model rollout {model} --abort` ends it.", file=sys.stderr
        )
        raise typer.Exit(TIMED_OUT)
    if wait and verdict != "promoted" and not abort:
        raise typer.Exit(UNDONE)


def _shares(steps: str) -> list[float]:
    parts = [] if steps.strip().lower() in ("", "none") else steps.replace(",", " ").split()
    try:
        percentages = [float(part.removesuffix("%")) for part in parts]
    except ValueError:
        raise InputError(f"--steps takes percentages such as 10,50, or `none`, not {steps!r}") from None
    if percentages and max(percentages) <= 1 and "%" not in steps and "." in steps:
        raise InputError(
            f"--steps takes percentages: write 10,50 for a tenth and a half, or {parts[0]}% if you mean that"
        )
    return [percentage / 100 for percentage in percentages]


def _follow(registry: Registry, started: pb.Deployment, end: float) -> pb.Deployment:
    """Until the rollout ends or `end` comes. A restart of the registry meanwhile is waited out."""
    deployment, said, hinted = started, None, False
    while True:
        try:
            status = registry.status(started.model)
        except UnavailableError:
            if time.monotonic() > end:
                raise
        else:
            if status.deployment.rollout.id != started.rollout.id:
                raise RefusedError(f"another rollout of {started.model} has begun; see `wardround audit show`")
            deployment = status.deployment
            if not deployment.HasField("candidate"):
                return deployment
            if (
                not hinted
                and deployment.rollout.cause == "traffic"
                and not any(not replica.site for replica in status.replicas)
            ):
                hinted = True
                print("No replica is running, so no traffic will come: start `wardround serve`.", file=sys.stderr)
        if time.monotonic() > end:
            return deployment
        if (news := (deployment.rollout.stage, deployment.rollout.cause, time.monotonic() // 30)) != said:
            said = news
            print(_progress(deployment), file=sys.stderr)
        time.sleep(0.25)


def _progress(deployment: pb.Deployment) -> str:
    from wardround_cli.model_card import stage

    rollout = deployment.rollout
    state = f"is {stage(deployment)}" if deployment.HasField("candidate") else f"was {rollout.verdict}"
    return plain(f"{deployment.model} version {rollout.candidate.version} {state}: {rollout.reason}.")


def _summary(deployment: pb.Deployment) -> dict[str, object]:
    return {"model": deployment.model, "version": deployment.stable.version, "deployment": fields(deployment)}


def _tell(registry: Registry, deployment: pb.Deployment, wait: bool, as_json: bool) -> None:
    if wait:
        _reach(registry, deployment)
    if as_json:
        return print_json(_summary(deployment))
    print(f"{deployment.model} version {deployment.stable.version} is stable{', and pinned' * deployment.pinned}.")


def _reach(registry: Registry, deployment: pb.Deployment) -> None:
    end, digest = time.monotonic() + REACH_SECONDS, deployment.stable.digest
    while True:
        behind = []
        for replica in registry.status(deployment.model).replicas:
            running = replica.models[0] if replica.models else pb.Running()
            seen = running.generation >= deployment.generation
            if seen and running.refused.digest == digest and not replica.site:
                raise RefusedError(plain(f"{replica.name} could not load it, and serves what it did: {running.fault}"))
            if not replica.site and not (seen and running.stable.digest == digest):
                behind.append(replica.name)
        if not behind:
            return
        if time.monotonic() > end:
            raise UnavailableError(plain(f"after {REACH_SECONDS} s, the change has not reached {', '.join(behind)}"))
        time.sleep(0.05)
