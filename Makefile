PYTHON ?= python3
TOX := .venv/bin/tox

# Let tox find the interpreters that pyenv has installed but not activated.
empty :=
comma := ,
PYENV_BINS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.*/bin)
export PATH := $(PATH)$(subst $(empty) ,,$(addprefix :,$(PYENV_BINS)))

# Settings of `make matrix`, `nightly` and `site`. ARGS goes to `conformance run`.
ENVIRONMENTS ?= tf214 tf25 tfkeras newest keras3-tensorflow keras3-jax keras3-torch keras-hub \
	$(EXTRA_ENVIRONMENTS)
# Those that have no built-in suite, and serve only the census.
CENSUS_ENVIRONMENTS ?= $(basename $(notdir $(wildcard requirements/*-census.txt)))
MODES ?= eager graph xla
REPORTS ?= reports
ARGS ?=
LIBRARIES ?=
RESUME ?=
export TOX MODES REPORTS ARGS LIBRARIES RESUME

# For `make benchmark`, where ARGS names the benchmarks to run.
BACKENDS ?= tensorflow jax torch

# For `make accelerator` and `make accelerator-wheels`. The second describes the machine to run on.
IS_OFFLINE := $(or $(WHEELS),$(wildcard .wheels))
WHEELS ?= .wheels
FOR_PYTHON ?= 3.12
FOR_MACHINE ?= x86_64

.PHONY: accelerator accelerator-wheels
.PHONY: matrix nightly census patches site table picture test test-all test-extras lint calibrate benchmark

matrix: $(TOX)
	.ci/nightly matrix

# An environment that breaks must not keep the others from being published.
nightly: $(TOX)
	-for name in $(ENVIRONMENTS); do .ci/nightly run $$name; done
	-$(MAKE) census
	-$(MAKE) patches
	$(MAKE) --keep-going site test-extras

nightly-%: $(TOX)
	.ci/nightly run $*

census patches: $(TOX)
	status=0; for name in $(ENVIRONMENTS) $(CENSUS_ENVIRONMENTS); do \
		.ci/nightly $@ $$name || status=1; done; exit $$status

census-%: $(TOX)
	.ci/nightly census $*

patches-%: $(TOX)
	.ci/nightly patches $*

verify-%: $(TOX)
	$(TOX) run -e $* -- pytest tests/suites/test_published.py --published "$(REPORTS)" $(ARGS)

site: $(TOX)
	.ci/nightly publish $(ENVIRONMENTS) $(CENSUS_ENVIRONMENTS)

table: $(TOX)
	$(TOX) run -qq -e site -- python -m census table

picture: site
	$(TOX) run -e picture -- $(REPORTS)/site docs/site.png

test: lint
	TEST_MARKERS="not slow" $(TOX) run --skip-missing-interpreters false -e unit,tf214,keras3-jax

test-all: $(TOX)
	.ci/lint-workflows
	$(TOX) run --skip-missing-interpreters false

test-extras: $(TOX)
	$(TOX) run --skip-missing-interpreters false -m extras

test-%: $(TOX)
	$(TOX) run --skip-missing-interpreters false -e $*

calibrate: $(TOX)
	$(TOX) run -e tf214 -- python -m tests.calibrate --seeds 20

benchmark: $(TOX)
	$(TOX) run --notest -e $(subst $(empty) ,$(comma),$(addprefix keras3-,$(BACKENDS)))
	$(TOX) run -e tf214 -- python -m benchmarks $(ARGS) \
		$(foreach name,$(BACKENDS),--keras3 $(name) .tox/keras3-$(name)/bin/python)

# It needs no tox, and runs in the Python that has the device's framework.
accelerator:
	$(PYTHON) -m accelerator $(if $(IS_OFFLINE),--wheels "$(WHEELS)") \
		$(if $(BACKEND),--backend $(BACKEND)) $(ARGS)

accelerator-wheels: $(TOX)
	.venv/bin/python -m accelerator.wheels "$(WHEELS)" --python $(FOR_PYTHON) \
		--machine $(FOR_MACHINE) $(if $(BACKEND),--backend $(BACKEND))

lint: $(TOX)
	.ci/lint-workflows
	$(TOX) run -e lint

$(TOX):
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet "tox>=4" tox-uv
