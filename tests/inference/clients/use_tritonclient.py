"""Calls a replica with tritonclient, and prints what it saw.

Arguments: the HTTP and gRPC addresses, an X-ray, noise, and for TLS the authority's file and a key.
"""

import json
import sys
from pathlib import Path

import gevent.ssl
import numpy as np
import tritonclient.grpc
import tritonclient.http

files = np.array([Path(name).read_bytes() for name in sys.argv[3:5]], object)
authority, key = sys.argv[5:] or (None, None)

context = (lambda **_: gevent.ssl.create_default_context(cafile=authority)) if authority else None
clients = {
    tritonclient.http: tritonclient.http.InferenceServerClient(sys.argv[1], ssl=bool(key), ssl_context_factory=context),
    tritonclient.grpc: tritonclient.grpc.InferenceServerClient(sys.argv[2], ssl=bool(key), root_certificates=authority),
}
seen = []
for module, client in clients.items():
    headers = {"authorization": f"Bearer {key}"} if key else {}
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("pneumonia", "1", headers)
    assert not client.is_model_ready("lungs", headers=headers)
    assert "wardround" in str(client.get_server_metadata(headers))
    assert "probabilities" in str(client.get_model_metadata("pneumonia", headers=headers))
    tensor = module.InferInput("INPUT__0", [2], "BYTES")
    tensor.set_data_from_numpy(files)
    ways = [{}, {"compression_algorithm": "gzip"}]
    if module is tritonclient.http:
        plain = [module.InferRequestedOutput(name, binary_data=False) for name in ("probabilities", "status")]
        ways = [{}, {"outputs": plain}]
        ways += [
            {f"{side}_compression_algorithm": way for side in ("request", "response")} for way in ("gzip", "deflate")
        ]
    for way in ways:
        result = client.infer("pneumonia", [tensor], headers=dict(headers), **way)
        seen.append({name: result.as_numpy(name).tolist() for name in ("probabilities", "status")})
print(json.dumps(seen, default=bytes.decode))
