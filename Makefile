# make                        the bundled sample, or whatever SOURCE was last given
# make SOURCE=reviews.csv     your own texts; OPTIONS="--encoding cp1252" passes flags to step 70
# make RECIPE=fast            best, fast, lecture or knock; RECIPE= goes back to step 72's default
# make TEXT="not my thing"    what to predict at the end
# make tutorial | tabular | test | lint | bench

DIR := data
TEXT := a warm and clever film
SOURCE :=
OPTIONS :=
RECIPE :=
VENV := .venv
PYTHON := $(VENV)/bin/python

ENV := $(VENV)/.requirements
TABULAR_ENV := $(VENV)/.extra-tabular
FIRST_SOURCE := sample
MEMORY := $(DIR)/.make
LIBRARY := $(wildcard knocklib/*.py knocklib/*/*.py knocklib/*/*/*.py)
STEP = $(PYTHON) $(wildcard knock$(1)_*.py) --dir $(DIR)
PREDICT = printf '%s "%s"\n' '$(call STEP,74)' "$$KNOCK_TEXT"; $(call STEP,74) -- "$$KNOCK_TEXT"

# Users' words reach the shell as variables, never as part of a command.
export KNOCK_TEXT := $(value TEXT)
export KNOCK_SOURCE := $(if $(filter ~/%,$(firstword $(value SOURCE))),$(subst ~/,$(HOME)/,$(value SOURCE)),$(value SOURCE))
export KNOCK_OPTIONS := $(value OPTIONS)
export KNOCK_HAS_OPTIONS := $(filter command,$(origin OPTIONS))
unexport TEXT SOURCE OPTIONS RECIPE

$(if $(word 2,$(DIR)),$(error make cannot work in a DIR with spaces; run the scripts with --dir))
$(if $(filter-out best fast lecture knock,$(RECIPE)),$(error RECIPE must be best, fast, lecture or knock))

.PHONY: all tutorial test lint bench always
.NOTPARALLEL:
# Each step replaces its files whole, so make has nothing to clear up after Ctrl-C.
.PRECIOUS: $(addprefix $(DIR)/,sentiment.txt stopwords.txt features.txt theta.npy)

all: $(DIR)/score.txt
	@cat $<
	@$(PREDICT)

$(ENV): requirements.txt
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet -r requirements.txt
	@touch $@

$(VENV)/.extra-%: pyproject.toml $(ENV)
	$(PYTHON) -m pip install --quiet --editable ".[$*]"
	@touch $@

$(DIR)/sentiment.txt: always | $(ENV)
	@sh make/corpus.sh $(PYTHON) $(DIR) $(FIRST_SOURCE)

$(DIR)/stopwords.txt: knock71_stopwords.py | $(ENV)
	$(call STEP,71)

# These two files change only when what they record does. A recipe that step 72 was since run without counts as new.
$(MEMORY)/recipe: always
	@mkdir -p $(MEMORY); [ -e $@ ] || : > $@
ifeq ($(origin RECIPE),command line)
	@[ "$(RECIPE)" = "$$(cat $@)" ] && grep -qsF '"recipe": "$(RECIPE)' $(DIR)/features.json || printf %s "$(RECIPE)" > $@
endif

$(MEMORY)/test: $(DIR)/sentiment.txt always
	@now=$$(cat $(DIR)/test.txt 2>/dev/null | cksum); [ "$$now" = "$$(cat $@ 2>/dev/null)" ] || echo "$$now" > $@

$(DIR)/features.txt: $(DIR)/sentiment.txt $(DIR)/stopwords.txt $(MEMORY)/recipe knock72_features.py $(LIBRARY) \
        $(if $(wildcard $(DIR)/features.json),,always)
	$(call STEP,72) $(addprefix --recipe ,$(shell cat $(MEMORY)/recipe 2>/dev/null))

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
	$(PYTHON) -m benchmarks.speed

include tabular/Makefile.inc
