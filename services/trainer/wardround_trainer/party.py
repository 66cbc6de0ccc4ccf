"""A site's side of one study: what it checks, computes and signs. It all blocks, and none of it uses the network."""

import hashlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pydantic import ValidationError

from wardround.arrays import Array
from wardround.errors import ForbiddenError
from wardround.federation import attest
from wardround.federation.charter import Charter, Step, digest_of
from wardround.federation.fixed import Layout, RangeError
from wardround.federation.masks import Secrets, Seed, seeds_of
from wardround.federation.parcel import open_parcel
from wardround.federation.task import Work
from wardround.files import write_atomically
from wardround.intake.dataset import Dataset, read_dataset, write_dataset
from wardround.rpc.certificates import load_key
from wardround.rpc.v1.federation_pb2 import Confirm, Joining, Order, Reply, Seeds
from wardround_trainer.answers import Answer, Answers
from wardround_trainer.datasets import check_patients, count_patients, read_cases
from wardround_trainer.folder import SiteFolder
from wardround_trainer.policy import SiteError, check_policy, shows_updates
from wardround_trainer.record import Record, Release

MakeWork = Callable[[Charter, str, Dataset, Path], Work]
"""From the charter, the site's name, its frozen cases, and a folder that lasts as long as the study."""


class Party:
    def __init__(self, folder: SiteFolder, record: Record, make_work: MakeWork) -> None:
        credentials = folder.credentials()
        self.site, self._signer = credentials.identity.name, load_key(credentials.key)
        self._folder, self._record, self._make_work = folder, record, make_work
        self._key_file, self._cases_file = record.live / "key", record.live / "cases"
        self._roster: dict[str, Joining] = {}
        self._charged = False

    @property
    def charter(self) -> Charter:
        try:
            return self._record.charter
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise SiteError(
                "version", f"this version of Wardround cannot read the study's {place}; upgrade it"
            ) from None

    def join(self, advance: Callable[[int, int], None]) -> Joining:
        """Freeze the list of cases, and make the study's key. Both then stay as they are."""
        charter, settings = self.charter, self._folder.settings()
        if charter.members.get(self.site) != attest.fingerprint(attest.public_bytes(self._signer.public_key())):
            raise SiteError("keys", f"the study lists another key for {self.site}")
        if not self._key_file.exists():
            if self._record.releases.read():
                raise SiteError("keys", "this site no longer has its key for the study, which must be submitted anew")
            self._folder.ledger().check(charter.study, settings.source(charter.study.dataset).path)
            dataset = read_cases(settings, charter.study, advance)
            self._record.live.mkdir(exist_ok=True)
            write_dataset(dataset, self._cases_file)
            write_atomically(self._record.live / "path", settings.source(charter.study.dataset).path.encode())
            write_atomically(self._key_file, X25519PrivateKey.generate().private_bytes_raw())
        if not self._record.releases.read():
            release = Release(at=datetime.now(UTC), study=charter.id, what="key", sites=tuple(charter.members))
            self._record.releases.append(release)
        return attest.sign_joining(self._signer, self._record.digest, self.site, self._public_key())

    @cached_property
    def _key(self) -> X25519PrivateKey:
        if not self._key_file.exists():
            raise SiteError("keys", "this site no longer has its key for the study, which must be submitted anew")
        return X25519PrivateKey.from_private_bytes(self._key_file.read_bytes())

    def _public_key(self) -> bytes:
        return self._key.public_key().public_bytes_raw()

    def meet(self, roster: Sequence[Joining]) -> None:
        """Accept the other sites' keys. The first roster is kept, so the hub cannot swap one in later."""
        if self._roster:
            return
        file = self._record.live / "roster"
        known = {each.site: each for each in (Order.FromString(file.read_bytes()).roster if file.exists() else roster)}
        if known.keys() != self.charter.members.keys() or known[self.site].exchange_key != self._public_key():
            raise SiteError("keys", "the hub's list of keys does not match the study's members")
        try:
            for joining in known.values():
                attest.check_joining(joining, self._record.digest, self.charter.members)
            self._secrets = Secrets(self.site, self._key, {name: each.exchange_key for name, each in known.items()})
        except (ForbiddenError, ValueError) as error:
            raise SiteError("keys", str(error)) from error
        write_atomically(file, Order(roster=known.values()).SerializeToString())
        self._roster = known

    @property
    def met(self) -> bool:
        return bool(self._roster)

    def read_step(self, text: str) -> tuple[Step, bytes]:
        """The step and its digest, if the charter allows it."""
        try:
            step = Step.model_validate_json(text)
        except ValidationError:
            raise SiteError("version", "this version of Wardround cannot read the hub's step; upgrade it") from None
        if step != self.charter.step(step.task({})) or self.site not in step.sites:
            raise SiteError("policy", f"the hub asked for {step.name} with other sites or masks than the study states")
        if step.alone and not (shows_updates(self.charter) if step.round else self.charter.study.per_site):
            raise SiteError("policy", f"the hub asked for this site's own {step.name}, which the study does not state")
        return step, digest_of(text, self._record.digest)

    def check(self) -> None:
        """Before anything leaves: the operator may have tightened the policy since the study was approved."""
        policy = self._folder.settings().policy
        check_policy(policy, self.charter)
        if self.met:
            check_patients(policy, self.charter.study, self._patients)

    @cached_property
    def _patients(self) -> int:
        return count_patients(read_dataset(self._cases_file))

    @cached_property
    def _work(self) -> Work:
        (folder := self._record.live / "work").mkdir(exist_ok=True)
        return self._make_work(self.charter, self.site, read_dataset(self._cases_file), folder)

    @cached_property
    def answers(self) -> Answers:
        return Answers(self._record)

    def compute(self, step: Step, parcel: Array, counted: str, advance: Callable[[float], None]) -> Answer:
        self._charge()
        inputs = hashlib.sha256(parcel.data).hexdigest() if step.masked else ""
        made = self._work.compute(step.task(open_parcel(parcel)[0]), self.answers.state(counted), advance)
        try:
            return Answer(
                Layout(step.slots).encode(made.arrays, 1 if step.alone else len(step.sites)), made.state, inputs
            )
        except RangeError:
            self.answers.refuse(step, self.site)
            raise

    def _charge(self) -> None:
        """Once for the whole study, before its first step. The key names the charge, so a replay pays nothing."""
        if not self._charged:
            path = (self._record.live / "path").read_text("utf-8")
            self._folder.change_ledger(lambda ledger: ledger.paying(self._public_key().hex(), self.charter, path))
            self._charged = True

    def seeds(self, step: Step) -> list[Seed]:
        peers = [site for site in step.sites if site != self.site or step.may_drop] if step.masked else []
        return seeds_of(self.site, self._secrets.keys(self.answers.context, peers))

    def confirm(self, order: Confirm) -> Reply:
        """Sign the list of survivors or, once all of them have signed that same list, reveal the step's seeds."""
        (step, digest), survivors = self.read_step(order.step), tuple(order.survivors)
        listed = survivors == tuple(site for site in step.sites if site in survivors)
        if not (step.may_drop and step.masked and listed and self.site in survivors and len(survivors) >= step.needs):
            raise SiteError("policy", f"the hub asked to open {step.name} over too few sites, or the wrong ones")
        self.answers.settle(step, digest, survivors)
        if not order.signatures:
            return Reply(place=order.place, signature=attest.sign_survivors(self._signer, digest, survivors))
        try:
            for site in survivors:
                attest.check_survivors(self._roster[site], order.signatures.get(site, b""), digest, survivors)
        except ForbiddenError as error:
            raise SiteError("keys", f"the sites disagree on who took part in {step.name}: {error}") from error
        peers = [site for site in step.sites if site == self.site or site not in survivors]
        return Reply(place=order.place, seeds=Seeds(keys=self._secrets.keys(self.answers.context, peers)))
