# The clinic, with no TensorFlow. Build it from the repository's root.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS package
COPY scripts/image-layer requirements.lock /build/
COPY . /source
RUN --mount=type=cache,target=/root/.cache,sharing=locked /build/image-layer package /source

FROM ${BASE_IMAGE}
COPY scripts/image-layer requirements.lock pyproject.toml /build/
RUN --mount=type=cache,target=/root/.cache,sharing=locked \
    /build/image-layer dependencies clinic postgres
COPY --from=package /opt/wardround /opt/wardround
ENV PATH=/opt/wardround/bin:$PATH HOME=/tmp WARDROUND_HOME=/data PYTHONUNBUFFERED=1
USER 10001:10001
ENTRYPOINT ["wardround"]
CMD ["clinic", "run", "--host", "0.0.0.0"]
