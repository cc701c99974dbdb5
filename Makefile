PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PACKAGES := $(patsubst %/py.typed,%,$(wildcard */py.typed))
PIP := $(BIN)/pip install --quiet --constraint constraints.txt
EDITABLE := --config-settings editable_mode=strict
SELDOM_IMPORTED := /tests/|-packages/(mypyc?|networkx|pip|sympy|torch/(_dynamo|_inductor|testing/_internal))/

.PHONY: demo test pytest lint install browser stubs contract clean

demo: install
	$(BIN)/inpp demo

# The checks run beside the tests, which spend much of their time waiting on processes.
test: install browser
	@$(MAKE) --no-print-directory --jobs 2 --keep-going --old-file install \
		--old-file browser lint pytest

pytest: install browser
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(addprefix -p inpp.,$(PACKAGES))
	$(BIN)/lint-imports

# A strict editable install links file by file, so it is redone when the list of files changes.
install: $(VENV)/dependencies
	@find $(PACKAGES) -type f -not -path '*/__pycache__/*' | sort > $(VENV)/files.new
	@test -d build && cmp -s $(VENV)/files.new $(VENV)/files || \
		{ $(PIP) --no-deps --no-build-isolation --editable . $(EDITABLE) && \
		  mv $(VENV)/files.new $(VENV)/files; }
	@$(BIN)/python -m compileall -q build

$(VENV)/dependencies: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"inpp needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	@echo "Installing inpp into $(VENV). The first time takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@$(PIP) 'pip>=23.1'
	@$(PIP) --no-compile --editable '.[dev]' $(EDITABLE)
	@# On every core, unlike pip. A few packages ship files that are not meant to compile.
	@$(BIN)/python -m compileall -qq -j 0 -x '$(SELDOM_IMPORTED)' $(VENV)/lib || true
	@touch $@

# Some tests need a browser: the machine's own, else Debian's, else Playwright's.
browser: install
	@command -v chromium >/dev/null || command -v google-chrome >/dev/null || \
		if [ "$$(id -u)" = 0 ] && grep -qsx ID=debian /etc/os-release; then \
			echo "Installing Debian's chromium, for the tests." && \
			apt-get -qq update && \
			DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends chromium; \
		else $(BIN)/playwright install --only-shell chromium; fi

# The oldest supported generator writes stubs that every supported runtime loads.
stubs:
	test -d .venv-stubs || $(PYTHON) -m venv .venv-stubs
	.venv-stubs/bin/pip install --quiet grpcio-tools==1.70.0 mypy-protobuf==3.6.0
	.venv-stubs/bin/python proto/generate.py

contract: install
	$(BIN)/python -m tests.support.contract

clean:
	rm -rf $(VENV) .venv-stubs build *.egg-info .*_cache .hypothesis
