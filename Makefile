PYTHON ?= python3
TOX := .venv/bin/tox

# Let tox find the interpreters that pyenv has installed but not activated.
empty :=
PYENV_BINS := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.*/bin)
export PATH := $(PATH)$(subst $(empty) ,,$(addprefix :,$(PYENV_BINS)))

.PHONY: matrix test lint

matrix: $(TOX)
	$(TOX) run -e tf214-matrix

test: $(TOX)
	$(TOX) run --skip-missing-interpreters false -e lint,tf214

lint: $(TOX)
	$(TOX) run -e lint

$(TOX):
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet "tox>=4"
