PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: reproduce test book notebooks

reproduce: $(READY)  # options go in ARGS, as in ARGS="--profile paper"
	$(BIN)/dvcnn reproduce $(ARGS)

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest --nbval --numprocesses 2 --dist loadscope
	$(MAKE) book

book: $(READY)  # from the committed outputs, into _build/html
	$(BIN)/jupyter-book build . --all -W -n --keep-going --quiet

notebooks: $(READY)  # needs the real data
	$(BIN)/python scripts/notebooks.py $(ARGS)

$(READY): .python-version pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
