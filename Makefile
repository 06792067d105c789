PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint docs gifs install

demo: $(READY)
	$(BIN)/floorplan train hard --seconds 60
	$(BIN)/floorplan eval hard --agent pretrained --seed 1000000
	$(BIN)/floorplan place chip:1000000:100 --agent pretrained --out runs/general.png

# One thread each, as every worker has a core. Bytecode speeds up the commands that tests start.
test: $(READY)
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# The manual, into site/. A broken link or anchor fails the build.
docs: $(READY)
	$(BIN)/python tools/write_reference.py
	$(BIN)/zensical build --clean --strict

gifs: $(READY)
	$(BIN)/python tools/draw_gifs.py

install: $(READY)

# torch comes first, so that no other package picks its version.
$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[train,cells,exact,mcp,openenv,llm,dask,demos,dev,docs]"
	touch $@
