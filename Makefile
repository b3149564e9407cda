# Needs Python 3.15. If python3 is another, use `make PYTHON=python3.15 ...` the first time.
PYTHON ?= python3
# Two peers in `make bench` get an environment of their own: NGSolve has no build for 3.15, and
# py-pde's Numba none for our NumPy.
PEERS_PYTHON ?= python3.14
NOTEBOOKS ?= $(sort $(wildcard notebooks/*.ipynb))

RUN = .venv/bin/python -m
# Whether a progress bar appears depends on the clock, so none is drawn in saved runs.
NO_BARS = TQDM_MININTERVAL=1e9

.PHONY: lab test lint unit nbval notebooks html audit bench
.NOTPARALLEL:

# JupyterLab's own options go in ARGS. In a container: make lab ARGS="--no-browser --allow-root"
lab: .venv/installed
	$(RUN) jupyterlab --LabApp.default_url=/lab/tree/notebooks $(ARGS)

test: lint unit nbval

lint: .venv/installed
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

unit: .venv/installed
	$(RUN) pytest

# Rerun the notebooks, one at a time, and compare their text with what is saved.
nbval: .venv/installed
	$(RUN) pytest --nbval --nbval-current-env $(or $(NOTEBOOKS),notebooks)

# Rerun and save them. For just one: make notebooks NOTEBOOKS=notebooks/06_eigenvalues.ipynb
notebooks: .venv/installed
	$(NO_BARS) $(RUN) scripts.run_notebooks $(NOTEBOOKS)
	$(RUN) scripts.gather_claims
	$(RUN) scripts.save_figure

html: .venv/installed
	$(RUN) scripts.export_html

# Random problems for solve, against their true solutions. For some: make audit ARGS="--seeds 0:64"
audit: .venv/installed
	$(RUN) benchmarks.audit $(ARGS)

# For just one case: make bench CASE=heat. CASE=report shows what is saved, ARGS=--help the rest.
bench: .venv-bench/installed $(if $(filter ngsolve py-pde,$(or $(CASE),ngsolve)),.venv-peers/installed)
	.venv-bench/bin/python -m benchmarks $(CASE) $(ARGS)

.venv-peers/installed:
	$(PEERS_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install ngsolve==6.2.2608 py-pde==0.60.0
	touch $@

.venv-bench/installed: EXTRA = -e ".[bench]"
.venv/installed .venv-bench/installed: requirements.txt pyproject.toml
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -r requirements.txt $(EXTRA)
	touch $@
