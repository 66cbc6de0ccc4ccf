"""Calls a replica with KServe's clients, and prints what it saw. Arguments: the URL, the gRPC address, an X-ray."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import numpy as np
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig

url, address, xray = sys.argv[1], sys.argv[2], Path(sys.argv[3]).read_bytes()


def request():
    tensor = InferInput("input-0", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([xray], object))
    return InferRequest("pneumonia", [tensor])


async def main():
    first, second = InferenceRESTClient(RESTConfig(protocol="v1")), InferenceRESTClient(RESTConfig(protocol="v2"))
    over_grpc = InferenceGRPCClient(address)
    assert await first.is_model_ready(url, "pneumonia")
    assert await second.is_server_live(url)
    assert await second.is_server_ready(url)
    assert await second.is_model_ready(url, "pneumonia")
    assert await over_grpc.is_server_ready()
    assert await over_grpc.is_model_ready("pneumonia")
    instances = {"instances": [{"image_bytes": {"b64": base64.b64encode(xray).decode()}}]}
    seen = (await first.infer(url, instances, "pneumonia"))["predictions"][0]["probabilities"]
    for response in (await second.infer(url, request(), "pneumonia"), await over_grpc.infer(request())):
        seen.append(response.get_output_by_name("probabilities").as_numpy().item())
    print(json.dumps(seen))


asyncio.run(main())
