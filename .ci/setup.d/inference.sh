# Other projects' clients, which test the inference service. Their protobuf versions clash, so each set lives apart.
for clients in tf_serving open_inference; do
    .venv/bin/uv venv -q --allow-existing --python .venv/bin/python ".venvs/$clients"
    .venv/bin/uv pip install -q --python ".venvs/$clients" -r "tests/inference/clients/$clients.txt"
done
[ -x .tools/loadtools/bin/k6 ] || micromamba create -q -y -p "$PWD/.tools/loadtools" -c conda-forge k6 grpcurl
export PATH="$PATH:$PWD/.tools/loadtools/bin" WARDROUND_TEST_CLIENTS="$PWD/.venvs"
