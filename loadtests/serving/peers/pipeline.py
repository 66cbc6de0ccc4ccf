"""What every peer runs for one file. The environment says which network, and which decoder."""

import io
import json
import math
import os
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image

FOLDER = Path(os.environ["BENCH_FOLDER"])
PORT, PROCESSES, THREADS, NETWORK_THREADS, BATCH = (
    int(os.environ[f"BENCH_{name}"]) for name in ("PORT", "PROCESSES", "THREADS", "NETWORK_THREADS", "BATCH")
)
HANDED = os.environ["BENCH_PIPELINE"] == "handed"
"""The peer is handed Wardround's decoder, and the network that Wardround serves."""


class Pipeline:
    def __init__(self):
        manifest = json.loads((FOLDER / "manifest.json").read_text())
        self.slope, self.intercept = (manifest["calibration"][name][0] for name in ("slope", "intercept"))
        self.size = manifest["intake"]["size"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = NETWORK_THREADS
        network = FOLDER / f"{manifest['precision'] if HANDED else 'fp32'}.onnx"
        self.session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self.input = self.session.get_inputs()[0].name
        if HANDED:
            from wardround.intake import image, settings

            intake = settings.ImageIntake(**manifest["intake"])
            self.tensor = lambda file: image.to_tensor(image.read_image(file, intake).pixels[None], intake)

    def tensor(self, file):
        picture = Image.open(io.BytesIO(file)).convert("L").resize((self.size, self.size), Image.Resampling.BILINEAR)
        pixels = np.asarray(picture, np.float32)[None, :, :, None]
        return (pixels - pixels.mean()) / pixels.std()

    def several(self, files):
        [logits] = self.session.run(["logits"], {self.input: np.concatenate([self.tensor(file) for file in files])})
        odds = [math.exp(self.slope * logit + self.intercept) for logit in logits.ravel().tolist()]
        return [{"status": "ok", "probability": each / (1 + each)} for each in odds]

    def __call__(self, file):
        return self.several([file])[0]
