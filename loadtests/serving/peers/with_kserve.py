"""The pipeline as a KServe custom predictor, which takes a file as the raw body."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import kserve
import uvicorn
from pipeline import PORT, PROCESSES, THREADS, Pipeline

configure = uvicorn.Config.__init__
# KServe has no setting for its address, and would listen on all of them.
uvicorn.Config.__init__ = lambda self, *args, **options: configure(
    self, *args, **{**options, "host": "127.0.0.1", "access_log": False}
)


class Pneumonia(kserve.Model):
    def __init__(self):
        super().__init__("pneumonia")
        # A session cannot be pickled to a worker process, so each makes its own at its first request.
        self.pipeline = self.threads = None
        self.ready = True

    async def predict(self, payload, headers=None):
        if self.pipeline is None:
            logging.disable(logging.INFO)
            self.pipeline, self.threads = Pipeline(), ThreadPoolExecutor(THREADS)
        if THREADS == 1:
            return self.pipeline(payload)
        return await asyncio.get_running_loop().run_in_executor(self.threads, self.pipeline, payload)


if __name__ == "__main__":
    server = kserve.ModelServer(http_port=PORT, workers=PROCESSES, enable_grpc=False, enable_latency_logging=False)
    server.start([Pneumonia()])
