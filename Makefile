BIN := .venv/bin
READY := .venv/.ready

.PHONY: install demo test lint stubs lock prove bench-serving bench-federation

install: $(READY)

$(READY): requirements.lock pyproject.toml
	scripts/install
	touch $@

demo: $(READY)
	$(BIN)/wardround demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

prove: $(READY)
	WARDROUND_TEST_PROVE=1 $(BIN)/pytest -q --timeout 0 tests/trials tests/test_fuzzing.py $(ARGS)

bench-serving: $(READY)
	$(BIN)/python -m loadtests.serving $(ARGS)

bench-federation: $(READY)
	$(BIN)/python -m loadtests.federation $(ARGS)

# Each folder of proto/wardround becomes a package of wardround.rpc.
stubs: $(READY)
	cd proto && PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -Iwardround/rpc=wardround \
		--python_out=.. --grpc_python_out=.. --mypy_out=quiet:.. --mypy_grpc_out=quiet:.. $(or $(ARGS),wardround/*/*.proto)

lock:
	$(BIN)/uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 --all-extras --group dev \
		pyproject.toml -o requirements.lock

# BUILDER and LOAD are as scripts/build-images takes them. BUILD=true skips the building.
.PHONY: test-cluster
test-cluster: $(READY)
	@scripts/check-cluster
	$(or $(BUILD),scripts/build-images)
	WARDROUND_TEST_CLUSTER=1 $(BIN)/pytest -q --timeout 1800 tests/cluster $(ARGS)
