"""The few calls that a pod makes to the Kubernetes API, in its own namespace, with objects as plain JSON."""

import base64
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from kubernetes import client, config
from urllib3.exceptions import HTTPError

from wardround.errors import NotFoundError, RefusedError, UnavailableError

Object = dict[str, Any]
_MERGE = "application/merge-patch+json"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Namespace:
    def __init__(self, name: str, api: client.ApiClient) -> None:
        self.name, self._core, self._batch = name, client.CoreV1Api(api), client.BatchV1Api(api)

    @classmethod
    def own(cls) -> Self:
        if not _OWN_NAMESPACE.exists():
            raise RefusedError("this command runs only in a pod of Wardround's Helm charts")
        config.load_incluster_config()
        return cls(_OWN_NAMESPACE.read_text(), client.ApiClient())

    def config_map(self, name: str) -> dict[str, str]:
        return dict(self._call(self._core.read_namespaced_config_map, name=name).get("data", {}))

    def secret(self, name: str) -> dict[str, str]:
        data = self._call(self._core.read_namespaced_secret, name=name).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def fill_secret(self, name: str, values: Mapping[str, str]) -> None:
        """The chart makes each Secret empty, so no pod needs the right to create one."""
        data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
        self._call(self._core.patch_namespaced_secret, name=name, body={"data": data}, _content_type=_MERGE)

    def pod_template(self, name: str) -> Object:
        return self._call(self._core.read_namespaced_pod_template, name=name)

    def job(self, name: str) -> Object | None:
        try:
            return self._call(self._batch.read_namespaced_job, name=name)
        except NotFoundError:
            return None

    def pods_of(self, job: Object) -> list[Object]:
        selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
        return list(self._call(self._core.list_namespaced_pod, label_selector=selector)["items"])

    def create_job(self, job: Object) -> None:
        self._call(self._batch.create_namespaced_job, body=job)

    def delete_job(self, name: str) -> None:
        self._call(self._batch.delete_namespaced_job, name=name, propagation_policy="Background")

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Object:
        try:
            return dict(
                json.loads(method(namespace=self.name, _request_timeout=10, _preload_content=False, **arguments).data)
            )
        except client.ApiException as error:
            kind = NotFoundError if error.status == 404 else UnavailableError
            raise kind(f"Kubernetes answered {error.status}: {error.body or error.reason}") from None
        except HTTPError as error:
            raise UnavailableError(f"cannot reach the Kubernetes API: {error}") from None
