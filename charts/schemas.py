"""Writes each chart's values.schema.json: the keys and types of its values.yaml, narrowed by the rules here."""

import json
from pathlib import Path

import yaml

CHARTS = Path(__file__).parent
TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
NAME = "[A-Za-z0-9][A-Za-z0-9._-]{0,62}"


def text(pattern):
    return {"type": "string", "pattern": f"^({pattern})$"}


def number(least, most=None, kind="integer"):
    return {"type": kind, "minimum": least} | ({} if most is None else {"maximum": most})


def each(item, **more):
    return {"type": "array", "items": item, **more}


def record(*required, **properties):
    closed = {"type": "object", "additionalProperties": False, "properties": properties}
    return closed | ({"required": list(required)} if required else {})


def named(value):
    return {"type": "object", "additionalProperties": False, "patternProperties": {f"^{NAME}$": value}}


FLAG, STRING, OBJECT = {"type": "boolean"}, {"type": "string"}, {"type": "object"}
STRINGS = {"type": "object", "additionalProperties": STRING}
QUANTITY = {"type": ["string", "number"], "pattern": r"^[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?$"}
QUANTITIES = {"type": "object", "additionalProperties": QUANTITY}
OBJECT_NAME = text("|[a-z0-9]([a-z0-9.-]*[a-z0-9])?")
HOSTS = each(text("[a-z0-9]([a-z0-9.-]*[a-z0-9])?"))
INSIDE = {"type": "string", "not": {"pattern": r"(^|/)\.\.(/|$)"}}

# By the end of a key's path. The longest match wins.
RULES = {
    "address": text(r"|([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}"),
    "invitation": text(r"|\s*wr1_[A-Za-z0-9_\s-]+"),
    "proxy": text(r"|http://[^/\s]+/?"),
    "models": named(
        record(
            "version",
            version=number(1, 2**31 - 1),
            attempt=number(0, 2**31 - 1),
            steps=each(number(0, 100, "number"), maxItems=20),
            cases=number(1, 1_000_000),
            seconds=number(0, 90 * 86400, "number"),
            maxDisagreement=number(0, 100, "number"),
            maxSlowdown=number(1, 1000, "number"),
        )
    ),
    "datasets": named(
        record(
            existingClaim=OBJECT_NAME,
            volume=OBJECT,
            path=INSIDE,
            reading=OBJECT,
            budget=record("epsilon", "delta", epsilon=number(0, None, "number"), delta=number(0, 0.5, "number")),
        )
    ),
    "policy": record(minSites=number(1), minPatients=number(1), perSite=FLAG, unmasked=FLAG, approval=FLAG),
    "distances": each(number(0), minItems=1),
    "podSecurityContext": record(
        runAsUser=number(1), runAsGroup=number(0), fsGroup=number(0), supplementalGroups=each(number(0))
    ),
    "image.registry": text(r"[^/\s]+(/[^/\s]+)*"),
    "pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "accessMode": {"enum": ["ReadWriteOnce", "ReadWriteMany"]},
    "service.type": {"enum": ["ClusterIP", "NodePort", "LoadBalancer"]},
    "tls.mode": {"enum": ["issued", "existing", "none"]},
    "s3.url": text("|s3://.+"),
    "inference.url": text(r"|https://\S+"),
    "loadTest.model": text(f"|{NAME}"),
    "path": INSIDE,
    "size": QUANTITY,
    "rate": number(0.01, None, "number"),
    "callers": number(1, 256),
    "env": each({"type": "object", "required": ["name"]}),
    **dict.fromkeys(("resources", "residentResources"), record(requests=QUANTITIES, limits=QUANTITIES)),
    **dict.fromkeys(("count", "drainSeconds"), number(0)),
    **dict.fromkeys(("hosts", "grpcHosts"), HOSTS),
    **dict.fromkeys(("existingSecret", "existingClaim", "tlsSecret", "storageClass"), OBJECT_NAME),
    **dict.fromkeys(("trust", "pullSecrets", "spreadOver"), each(STRING)),
}


def schema(value, path=""):
    if ends := [end for end in RULES if path.endswith(f".{end}")]:
        return RULES[max(ends, key=len)]
    if isinstance(value, dict):
        inner = {key: schema(held, f"{path}.{key}") for key, held in value.items()}
        return record(*value, **inner) if value else STRINGS
    return {int: number(1), list: each(OBJECT)}.get(type(value), {"type": TYPES[type(value)]})


def schema_text(chart):
    whole = schema(yaml.safe_load((CHARTS / chart / "values.yaml").read_text()))
    whole["properties"] |= {"global": OBJECT, "shared": OBJECT}  # Helm adds these two itself
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **whole}, indent=1) + "\n"


if __name__ == "__main__":
    for chart in ("hub", "site"):
        (CHARTS / chart / "values.schema.json").write_text(schema_text(chart))
