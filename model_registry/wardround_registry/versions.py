"""Publishing, finding and archiving versions. A file is stored before its row is, so a row never lacks its file."""

import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from wardround.bundle.archive import MAX_BYTES, Bundle, pack, unpack
from wardround.bundle.signing import sign
from wardround.errors import NotFoundError, RefusedError, TooLargeError
from wardround.rpc.identity import Identity
from wardround.rpc.v1 import registry_pb2 as pb
from wardround_registry import checks, models
from wardround_registry.store import Store, Transaction
from wardround_registry.tables import versions

_LISTED = [column for column in versions.c if column.name not in ("manifest", "object")]
_NEWEST = (versions.c.version.desc(), versions.c.published.desc())


def receive(chunks: Iterable[pb.Chunk]) -> tuple[str, bytes]:
    name, pieces, size = "", [], 0
    for chunk in chunks:
        name = name or chunk.name
        pieces.append(chunk.data)
        if (size := size + len(pieces[-1])) > MAX_BYTES:
            raise TooLargeError(f"an upload can be at most {MAX_BYTES >> 30} GiB")
    return name, b"".join(pieces)


def publish(store: Store, who: Identity, chunks: Iterable[pb.Chunk]) -> pb.Version:
    bundle = unpack(receive(chunks)[1])
    model = bundle.manifest.model
    # The seal covers the number, and storing a file is too slow to do while holding the writers' lock.
    # So the number is a guess, and whoever guessed one that has since been taken tries again.
    while True:
        with store.read(who) as tx:
            known = stored(tx, model, bundle.digest)
            if known and known.object:
                return _describe(tx, known)
            number = known.version if known else _next_number(tx, model)
        packed = pack(sign(bundle, number, store.authority.signing_key))
        key = put_file(store, bundle, packed)
        with store.write(who) as tx:
            known = stored(tx, model, bundle.digest)
            if (known.version == number and not known.object) if known else _next_number(tx, model) == number:
                add(tx, bundle, number, store.authority.signer, key, len(packed), "publish")
                return get(tx, pb.Reference(model=model, digest=bundle.digest))
        store.objects.delete(key)


def put_file(store: Store, bundle: Bundle, packed: bytes) -> str:
    """Each attempt has a key of its own, so that tidying up after one cannot take away another's file."""
    key = f"bundles/{bundle.digest}.{secrets.token_hex(4)}"
    store.objects.put(key, packed)
    return key


def add(tx: Transaction, bundle: Bundle, number: int, signer: str, key: str, size: int, action: str) -> None:
    manifest, test = bundle.manifest, bundle.manifest.evaluation.test
    tx.put(
        versions,
        model=manifest.model,
        digest=bundle.digest,
        version=number,
        published=tx.now,
        publisher=tx.who.name,
        size=size,
        archived=False,
        synthetic=manifest.synthetic,
        accuracy=test.accuracy if test else None,
        auc=test.auc if test else None,
        signer=signer,
        object=key,
        manifest=manifest.model_dump_json(),
    )
    row = models.row_of(tx, manifest.model)
    models.update(tx, manifest.model, last_version=max(number, row.last_version if row else 0))
    tx.audit(action, manifest.model, f"version {number}, digest {bundle.digest}")


def _next_number(tx: Transaction, model: str) -> int:
    row = models.row_of(tx, model)
    if row and row.deployment and pb.Deployment.FromString(row.deployment).HasField("followed"):
        raise RefusedError(f"{model} is the hub's model; give a local model a name of its own")
    return int(row.last_version) + 1 if row else 1


def stored(tx: Transaction, model: str, digest: str) -> sa.Row[Any] | None:
    return tx.db.execute(versions.select().where(versions.c.model == model, versions.c.digest == digest)).first()


def find(tx: Transaction, wanted: pb.Reference) -> sa.Row[Any]:
    deployment = models.deployment_of(tx, wanted.model)
    query = versions.select().where(versions.c.model == wanted.model).order_by(*_NEWEST).limit(1)
    if wanted.digest:
        query = query.where(versions.c.digest == checks.digest(wanted.digest))
    elif wanted.version:
        query = query.where(versions.c.version == checks.between(wanted.version, 1, 2**31 - 1, "a version"))
    elif deployment.HasField("stable"):
        query = query.where(versions.c.digest == deployment.stable.digest)
    if (row := tx.db.execute(query).first()) is None:
        raise NotFoundError(
            f"{wanted.model} has no version {wanted.digest or wanted.version}; "
            f"see `wardround model list {wanted.model}`"
        )
    return row


def get(tx: Transaction, wanted: pb.Reference) -> pb.Version:
    return _describe(tx, find(tx, wanted))


def fetch(store: Store, who: Identity, wanted: pb.Reference) -> Iterator[pb.Chunk]:
    with store.read(who) as tx:
        row = find(tx, wanted)
    if not row.object:
        raise NotFoundError(f"the file of {row.model} version {row.version} was purged")
    return (pb.Chunk(data=piece) for piece in store.objects.stream(row.object))


def listing(tx: Transaction, query: pb.VersionQuery) -> pb.Versions:
    chosen = sa.select(*_LISTED).order_by(versions.c.model, *_NEWEST)
    if query.model:
        chosen = chosen.where(versions.c.model == query.model)
    if not query.archived:
        chosen = chosen.where(~versions.c.archived)
    states = _states([models.deployment_of(tx, query.model)] if query.model else models.deployments(tx))
    found, model, place = pb.Versions(), "", 0
    for row in tx.db.execute(chosen):
        model, place = row[0], place + 1 if row[0] == model else 1
        if not query.limit or place <= query.limit or row[1] in states:
            found.versions.add(**row._asdict(), state="archived" if row.archived else states.get(row.digest, ""))
    return found


def archive(tx: Transaction, request: pb.ArchiveRequest) -> pb.Version:
    row = find(tx, request.version)
    title = f"{row.model} version {row.version}"
    state = _states([models.deployment_of(tx, row.model)]).get(row.digest, "")
    if request.undo and not row.object:
        raise RefusedError(f"the file of {title} was purged; import it again from an export")
    if not request.undo and state not in ("", "rolled back"):
        why = "the rollback target" if state == "previous" else f"deployed ({state})"
        raise RefusedError(f"{title} is {why}, so it cannot be archived")
    purge = request.purge and not request.undo
    if purge and row.object:
        tx.discarded.append(row.object)
    tx.put(
        versions, model=row.model, digest=row.digest, archived=not request.undo, object=None if purge else row.object
    )
    deployment = models.deployment_of(tx, row.model)
    action = "unarchive" if request.undo else "purge" if purge else "archive"
    if not request.undo and any(old.digest == row.digest for old in deployment.history):
        kept = [old for old in deployment.history if old.digest != row.digest]
        deployment.ClearField("history")
        deployment.history.extend(kept)
        models.deploy(tx, deployment, action, f"version {row.version}")
    else:
        tx.audit(action, row.model, f"version {row.version}")
    return get(tx, pb.Reference(model=row.model, digest=row.digest))


def _describe(tx: Transaction, row: sa.Row[Any]) -> pb.Version:
    state = "archived" if row.archived else _states([models.deployment_of(tx, row.model)]).get(row.digest, "")
    return pb.Version(
        **{column.name: getattr(row, column.name) for column in _LISTED}, manifest=row.manifest, state=state
    )


def _states(deployments: Iterable[pb.Deployment]) -> dict[str, str]:
    states: dict[str, str] = {}
    for deployment in deployments:
        states |= {old.digest: "rolled back" for old in (*deployment.withdrawn, *deployment.rejected)}
        states |= {old.digest: "previous" for old in deployment.history[-1:]}
        states[deployment.candidate.digest] = "canary" if deployment.share else "shadow"
        states[deployment.stable.digest] = "stable"
    return states
