# make                        the bundled sample, or whatever SOURCE was last given
# make SOURCE=reviews.csv     your own texts; OPTIONS="--encoding cp1252" passes flags to step 70
# make RECIPE=fast            any of step 72's recipes; RECIPE= goes back to its default
# make TEXT="not my thing"    what to predict at the end
# make tutorial | tabular | test | lint | bench

DIR := data
TEXT := a warm and clever film
SOURCE :=
OPTIONS :=
RECIPE := $(shell cat $(DIR)/.make/recipe 2>/dev/null)
VENV := .venv
PYTHON := $(VENV)/bin/python
PYTHON3 := $(or $(wildcard $(VENV)/bin/python),python3)

ENV := $(VENV)/.requirements
TABULAR_ENV := $(VENV)/.extra-tabular
FIRST_SOURCE := sample
MEMORY := $(DIR)/.make
LIBRARY := $(shell find knocklib -name '*.py')
STEP = $(PYTHON) $(wildcard knock$(1)_*.py) --dir $(DIR)
INSTALL = $(PYTHON) -m pip install --quiet --editable ".[$(1)]"
PREDICT = printf '%s "%s"\n' '$(call STEP,74)' "$$KNOCK_TEXT"; $(call STEP,74) -- "$$KNOCK_TEXT"

# Users' words reach the shell as variables, never as part of a command.
export KNOCK_TEXT := $(value TEXT)
export KNOCK_SOURCE := $(if $(filter ~/%,$(firstword $(value SOURCE))),$(subst ~/,$(HOME)/,$(value SOURCE)),$(value SOURCE))
export KNOCK_OPTIONS := $(value OPTIONS)
export KNOCK_HAS_OPTIONS := $(filter command,$(origin OPTIONS))
unexport TEXT SOURCE OPTIONS RECIPE

$(if $(word 2,$(DIR)),$(error make cannot work in a DIR with spaces; run the scripts with --dir))

# Whether features.json has that recipe, and whether RECIPE= asks for other features than there are.
HAS_RECIPE = $(shell grep -lsF '"recipe": "$(1)' $(DIR)/features.json)
ifeq ($(origin RECIPE),command line)
IS_NEW_RECIPE := $(shell [ "$(RECIPE)" = "$$(cat $(MEMORY)/recipe 2>/dev/null)" ] && [ "$(call HAS_RECIPE,$(RECIPE))" ] || echo yes)
endif
RECIPE_ENV := $(if $(filter pretrained,$(RECIPE))$(call HAS_RECIPE,pretrained),$(VENV)/.extra-pretrained)

.PHONY: all tutorial test lint bench always
.NOTPARALLEL:
# Each step replaces its files whole, so make has nothing to clear up after Ctrl-C.
.PRECIOUS: $(addprefix $(DIR)/,sentiment.txt stopwords.txt features.txt theta.npy)

all: $(DIR)/score.txt
	@cat $<
	@$(PREDICT)

$(ENV): requirements.txt
	@$(PYTHON3) -m knocklib.start || { echo "remove $(VENV) if it is there, and run: make PYTHON3=python3.13" >&2; exit 2; }
	$(PYTHON3) -m venv $(VENV)
	$(PYTHON) -m pip install --quiet -r requirements.txt
	@touch $@

$(VENV)/.extra-%: pyproject.toml $(ENV)
	$(call INSTALL,$*)
	@touch $@

$(DIR)/sentiment.txt: always | $(ENV)
	@sh make/corpus.sh $(PYTHON) $(DIR) $(FIRST_SOURCE) '$(call INSTALL,formats)'

$(DIR)/stopwords.txt: knock71_stopwords.py | $(ENV)
	$(call STEP,71)

# This file changes only when test.txt does, which includes its coming and going.
$(MEMORY)/test: $(DIR)/sentiment.txt always
	@mkdir -p $(MEMORY); now=$$(cat $(DIR)/test.txt 2>/dev/null | cksum); [ "$$now" = "$$(cat $@ 2>/dev/null)" ] || echo "$$now" > $@

$(DIR)/features.txt: $(DIR)/sentiment.txt $(DIR)/stopwords.txt knock72_features.py $(LIBRARY) \
        $(if $(IS_NEW_RECIPE),always) $(if $(wildcard $(DIR)/features.json),,always) | $(RECIPE_ENV)
	$(call STEP,72) $(addprefix --recipe ,$(RECIPE))
	@mkdir -p $(MEMORY); printf %s "$(RECIPE)" > $(MEMORY)/recipe

$(DIR)/theta.npy: $(DIR)/features.txt knock73_train.py
	$(call STEP,73)

# Never a score on the training rows: test.txt if there is one, and otherwise cross-validation.
$(DIR)/score.txt: $(DIR)/theta.npy $(MEMORY)/test $(wildcard knock7[678]_*.py)
	@if [ -e $(DIR)/test.txt ]; then set -x; $(call STEP,76) $(DIR)/test.txt && $(call STEP,77) > $@.new; \
	else set -x; $(call STEP,78) > $@.new; fi
	@mv $@.new $@

tutorial: DIR := data-tutorial
tutorial: $(VENV)/.extra-plot
	@$(MAKE) --no-print-directory DIR=$(DIR) RECIPE=knock FIRST_SOURCE=polarity $(DIR)/theta.npy
	@$(PREDICT)
	$(call STEP,75)
	$(call STEP,76)
	$(call STEP,77)
	$(call STEP,78)
	$(call STEP,79)

test: $(VENV)/.extra-dev
	$(PYTHON) -m pytest -q

lint: $(VENV)/.extra-dev
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

bench: $(VENV)/.extra-bench
	$(PYTHON) -m benchmarks.accuracy
	$(PYTHON) -m benchmarks.shapes
	$(PYTHON) -m benchmarks.several_labels
	$(PYTHON) -m benchmarks.speed

include tabular/Makefile.inc
