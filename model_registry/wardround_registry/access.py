"""Which roles may make each call. docs/access.md has the same table, and a test holds the two together."""

from wardround.rpc.identity import Role

_ADMIN = (Role.ADMIN,)
_OPERATORS = (Role.OPERATOR, *_ADMIN)
_LEADS = (Role.LEAD, *_ADMIN)
_STAFF = (Role.LEAD, *_OPERATORS)
_STUDIES = (Role.AGGREGATOR, Role.TRAINER)
_SERVING = (Role.INFERENCE, Role.CLINIC)
_MACHINES = (Role.SITE, *_STUDIES, *_SERVING)
_EVERYONE = (Role.VIEWER, *_STAFF, *_MACHINES)

ALLOWED: dict[str, tuple[Role, ...]] = {
    "GetVersion": _EVERYONE,
    "ListVersions": _EVERYONE,
    "ListWeights": _EVERYONE,
    "Watch": _EVERYONE,
    "GetStatus": (Role.VIEWER, *_STAFF, *_STUDIES, *_SERVING),
    "Fetch": (*_STAFF, Role.SITE, *_STUDIES, Role.INFERENCE),
    "Publish": (*_STAFF, *_STUDIES),
    "PutWeights": (*_LEADS, *_STUDIES),
    "FetchWeights": (*_LEADS, Role.SITE, *_STUDIES),
    "FixSalt": (*_LEADS, Role.SITE, *_STUDIES),
    "Archive": _OPERATORS,
    "Promote": _OPERATORS,
    "Rollback": _OPERATORS,
    "Pin": _OPERATORS,
    "Unpin": _OPERATORS,
    "StartRollout": _OPERATORS,
    "AdvanceRollout": _OPERATORS,
    "AbortRollout": _OPERATORS,
    "Declare": _OPERATORS,
    "Report": (Role.SITE, Role.INFERENCE),
    "Record": (*_OPERATORS, Role.INFERENCE),
    "RecordOutcome": _SERVING,
    "CreateKey": _OPERATORS,
    "ListKeys": _OPERATORS,
    "RevokeKey": _OPERATORS,
    "Invite": _ADMIN,
    "Revoke": _ADMIN,
    "ListMembers": (Role.VIEWER, *_STAFF, Role.AGGREGATOR),
    "Issue": _OPERATORS,
    "IssueForHosts": (*_OPERATORS, *_SERVING),
    "Renew": _MACHINES,
    "AppendAudit": (*_STAFF, *_STUDIES, Role.CLINIC),
    "ListAudit": (Role.VIEWER, *_STAFF),
    "VerifyAudit": (Role.VIEWER, *_STAFF),
}
