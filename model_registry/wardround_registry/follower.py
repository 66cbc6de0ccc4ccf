"""Makes a site's registry follow the hub's: it mirrors stable bundles, guards each, and tells the hub only verdicts."""

import threading
import time
from contextlib import suppress

import sqlalchemy as sa

from wardround.bundle.archive import unpack
from wardround.bundle.signing import verify
from wardround.errors import BundleError, NotFoundError, RefusedError, WardroundError
from wardround.rpc.identity import Identity, Role
from wardround.rpc.registry import Registry
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import deploying, models, tables, transitions, versions
from wardround_registry.log import warn
from wardround_registry.store import Store, Transaction, read_settings

HUB = Identity(Role.REGISTRY, "hub")
REPORT_SECONDS = RETRY_SECONDS = 30


class Follower:
    def __init__(self, store: Store, hub: Registry) -> None:
        self._store, self._hub = store, hub
        self.news = threading.Event()
        self._wanted: list[pb.Deployment] = []
        self._faults: dict[str, tuple[str, int, float]] = {}
        self._reported, self._report_due = pb.Replica(), 0.0
        self._away = False
        # The signer is the one pinned at enrolment. The hub cannot widen what this site trusts.
        with store.write(HUB) as tx:
            trusted = read_settings(tx.db).get("hub_signers", "").split()
            if hub.credentials.signer not in trusted:
                tx.put(tables.settings, name="hub_signers", value=" ".join([*trusted, hub.credentials.signer]))
                tx.audit("follow", "registry", f"signer {hub.credentials.signer}")

    def listen(self) -> None:
        for state in self._hub.watch(self._lost):
            self._wanted, self._away, self._report_due = list(state.deployments), False, 0
            self.news.set()

    def reconcile(self) -> None:
        for theirs in self._wanted:
            _, generation, retry = self._faults.get(theirs.model, ("", 0, 0))
            if generation == theirs.generation and time.monotonic() < retry:
                continue
            try:
                self._follow(theirs)
                self._faults.pop(theirs.model, None)
            except WardroundError as error:
                warn("cannot follow the hub", model=theirs.model, cause=str(error))
                lasting = isinstance(error, BundleError | RefusedError | NotFoundError)
                fault = str(error) if lasting else "could not copy it"  # other messages can name this site's paths
                self._faults[theirs.model] = fault, theirs.generation, time.monotonic() + RETRY_SECONDS * lasting
        if self._wanted and not self._away:
            self._report()

    def _lost(self, error: WardroundError) -> None:
        if not self._away:
            warn("the hub's registry is away; models here keep serving", cause=str(error))
        self._away = True

    def _follow(self, theirs: pb.Deployment) -> None:
        with self._store.read() as tx:
            ours = _ours(tx, theirs.model)
            own = (tables.versions.c.model == theirs.model, tables.versions.c.signer == self._store.authority.signer)
            if not ours.HasField("followed") and tx.db.scalar(sa.select(sa.exists().where(*own))):
                raise RefusedError("a local model has this name")
            if theirs.generation < ours.hub_generation:
                raise RefusedError("the hub sent an older deployment than one that it sent before")
            known = versions.stored(tx, theirs.model, theirs.stable.digest)
        if known:  # a restored hub can give the same bundle a new number, and the copy here is sealed with the old
            theirs.stable.version = known.version
        # Withdrawing a bad version must not wait for a download.
        self._apply(theirs, mirrored=False)
        if known is None:
            self._mirror(theirs.stable)
        self._apply(theirs, mirrored=known is None or not known.archived)

    def _mirror(self, wanted: pb.Reference) -> None:
        packed = self._hub.fetch(wanted.model, digest=wanted.digest)
        bundle = unpack(packed)
        seal = verify(bundle, [self._hub.credentials.signer])
        if (seal.model, seal.version, seal.digest) != (wanted.model, wanted.version, wanted.digest):
            raise BundleError("the hub sent another bundle than the one that it named")
        salt = self._hub.salt(wanted.model)
        key = versions.put_file(self._store, bundle, packed)
        with self._store.write(HUB) as tx:
            versions.add(tx, bundle, seal.version, self._hub.credentials.signer, key, len(packed), "mirror")
            if salt:
                models.fix_salt(tx, pb.Salt(model=wanted.model, salt=salt))
            ours = _ours(tx, wanted.model)
            if not ours.HasField("followed"):  # in the same transaction, so that no local version takes the name
                ours.followed.SetInParent()
                models.update(tx, wanted.model, deployment=ours.SerializeToString())

    def _apply(self, theirs: pb.Deployment, mirrored: bool) -> None:
        with self._store.read() as tx:
            if not _step(tx, _ours(tx, theirs.model), theirs, mirrored):
                return
        with self._store.write(HUB) as tx:
            ours = _ours(tx, theirs.model)
            if done := _step(tx, ours, theirs, mirrored):
                ours.hub_generation = theirs.generation
                models.deploy(tx, ours, "follow", done)
                if ours.alert:
                    warn("alert", model=ours.model, alert=ours.alert)

    def _report(self) -> None:
        report = pb.Replica()
        with self._store.read() as tx:
            for theirs in self._wanted:  # never the local models, whose very names stay here
                ours, row = _ours(tx, theirs.model), models.row_of(tx, theirs.model)
                running = report.models.add(model=theirs.model, fault=self._faults.get(theirs.model, ("",))[0])
                if row and ours.HasField("followed"):
                    running.MergeFrom(_verdict(ours, theirs))
                    running.highest_version = row.last_version
        if report != self._reported or time.monotonic() > self._report_due:
            with suppress(WardroundError):
                self._hub.report(report)
                self._reported, self._report_due = report, time.monotonic() + REPORT_SECONDS


def _ours(tx: Transaction, model: str) -> pb.Deployment:
    row = models.row_of(tx, model)
    return pb.Deployment.FromString(row.deployment) if row and row.deployment else pb.Deployment(model=model)


def _step(tx: Transaction, ours: pb.Deployment, theirs: pb.Deployment, mirrored: bool) -> str:
    """Moves `ours` towards `theirs`, and says what it did. Each of the hub's changes is acted on once."""
    if not ours.HasField("followed"):
        return ""
    done = []
    bad = {version.digest for version in theirs.withdrawn}
    if ours.candidate.digest in bad and ours.candidate.digest == ours.followed.digest:
        done.append(f"the hub rolled back version {ours.candidate.version}, so its rollout here has ended")
        transitions.end_rollout(ours, transitions.ROLLED_BACK, "hub", done[-1])
    if ours.stable.digest in bad and ours.pinned:
        alert = f"the hub rolled back version {ours.stable.version}, to which this site is pinned"
        if ours.alert != alert:
            ours.alert = alert
            done.append(alert)
    elif ours.stable.digest in bad:
        # Best is a version that has passed here before. Failing that, the hub's, with no rollout.
        trusted = [old for old in ours.history if old.digest not in bad]
        if trusted or mirrored:
            target = trusted[-1] if trusted else theirs.stable
            done.append(f"the hub rolled back version {ours.stable.version}, so version {target.version} is stable")
            transitions.end_rollout(ours, transitions.ABORTED, "hub", done[-1])
            transitions.withdraw_stable(ours, target)
    held = ours.pinned or ours.HasField("declared")
    if mirrored and not held and ours.followed.digest != theirs.stable.digest:
        ours.followed.CopyFrom(theirs.stable)
        done.append(_take(tx, ours, theirs.stable))
    return "; ".join(done)


def _take(tx: Transaction, ours: pb.Deployment, version: pb.Reference) -> str:
    if ours.stable.digest in ("", version.digest):
        transitions.make_stable(ours, version, "hub", f"the hub made version {version.version} stable")
        return f"version {version.version} is stable, as at the hub"
    if ours.candidate.digest != version.digest:
        deploying.begin(tx, ours, version, transitions.full_plan(pb.Plan(steps=transitions.DEFAULT_STEPS)))
        if why := deploying.objection(tx, ours, version):
            transitions.end_rollout(ours, transitions.ROLLED_BACK, "refused", why)
            return f"version {version.version} is refused: {why}"
    return f"version {version.version} is in shadow"


def _verdict(ours: pb.Deployment, theirs: pb.Deployment) -> pb.Running:
    """One or two words on the hub's stable version. No count or score leaves the site."""
    rollout = ours.rollout
    if ours.stable.digest == theirs.stable.digest:
        verdict = "accepted"
    elif ours.candidate.digest == theirs.stable.digest:
        verdict = "canary" if ours.share else "shadow"
    elif rollout.candidate.digest == theirs.stable.digest and rollout.verdict == transitions.ROLLED_BACK:
        verdict = f"rolled back: {rollout.cause}"
    else:
        verdict = "held" if ours.pinned or ours.HasField("declared") else "declined"
    return pb.Running(stable=ours.stable, pinned=ours.pinned, verdict=verdict, fault=ours.alert)
