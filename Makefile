PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# An environment of its own for the real ttnn, which has wheels only for Python 3.10 and 3.12, and needs numpy 1.
REAL := .venv-real
LEFT_OUT := from workbench.hosts import what_is_left_out; print(what_is_left_out(), end="")

.PHONY: run test test-real lint benchmark docs

run: $(INSTALLED)
	@$(BIN)/python -c '$(LEFT_OUT)'
	$(BIN)/tilescope

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto --maxprocesses 4
	@$(BIN)/python -c '$(LEFT_OUT)'

test-real: $(REAL)/installed
	TILESCOPE_TEST_INSTALLED=1 TILESCOPE_TEST_OLDER_TTNN=$(abspath $(REAL))/older \
		TILESCOPE_TEST_CARDS_TTNN=$(abspath $(REAL))/cards \
		$(REAL)/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(INSTALLED)
	$(BIN)/pip install -q -c constraints.txt -e '.[benchmark]'
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/jobs.py
	$(BIN)/python benchmarks/tui.py

docs: $(INSTALLED)
	$(BIN)/python docs/make_reference.py
	$(BIN)/python docs/make_gallery.py
	$(BIN)/python docs/make_screenshot.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev,real]'
	$(BIN)/python -m compileall -q engine scenarios views workbench
	touch $@

$(REAL)/installed: pyproject.toml constraints.txt
	rm -rf $(REAL)
	micromamba create -q -y -p $(abspath $(REAL)) --override-channels -c conda-forge \
		python=3.10 "pytorch=2.6.*=cpu*" "numpy<2" pip
	$(REAL)/bin/pip install -q -e '.[real]' ttnn==0.81.1 hypothesis pytest-xdist
	$(REAL)/bin/pip install -q --no-deps --target $(REAL)/older ttnn==0.68.0
	$(REAL)/bin/pip install -q --no-deps --target $(REAL)/cards ttnn==0.78.0
	$(REAL)/bin/python -m compileall -q engine scenarios views workbench
	touch $@
