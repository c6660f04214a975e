# make                        the bundled sample, or whatever SOURCE was last given
# make SOURCE=reviews.csv     your own texts; OPTIONS="--encoding cp1252" passes flags to step 70
# make RECIPE=fast            best, fast, lecture or knock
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
LIBRARY := $(wildcard knocklib/*.py)
STEP = $(PYTHON) $(wildcard knock$(1)_*.py) --dir $(DIR)
PREDICT = printf '%s "%s"\n' '$(call STEP,74)' "$$KNOCK_TEXT"; $(call STEP,74) -- "$$KNOCK_TEXT"

# Users' words reach the shell as variables, never as part of a command.
export KNOCK_TEXT := $(value TEXT)
export KNOCK_SOURCE := $(if $(filter ~/%,$(firstword $(value SOURCE))),$(subst ~/,$(HOME)/,$(value SOURCE)),$(value SOURCE))
export KNOCK_OPTIONS := $(value OPTIONS)
export KNOCK_RECIPE := $(value RECIPE)
unexport TEXT SOURCE OPTIONS RECIPE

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

# The checksum in $(MEMORY)/built tells a sentiment.txt that make built from one that it must leave alone.
$(DIR)/sentiment.txt: always | $(ENV)
	@mkdir -p $(MEMORY); recall() { cat $(MEMORY)/$$1 2>/dev/null || true; }; \
	ours=; [ -e $@ ] && [ "$$(cksum < $@)" = "$$(recall built)" ] && ours=yes; \
	if [ -e $@ ] && [ -z "$$ours$$KNOCK_SOURCE" ]; then \
	    echo "keeping $@, which make did not build; give SOURCE= to replace it"; exit 0; fi; \
	source=$${KNOCK_SOURCE:-$$(recall source)}; source=$${source:-$(FIRST_SOURCE)}; options=$$KNOCK_OPTIONS; \
	if [ "$$source" != "$$(recall source)" ]; then ours=; \
	elif [ "$(origin OPTIONS)" = file ]; then options=$$(recall options); fi; \
	if [ -e "$$source" ]; then set -- "$$source"; else set -- $$source; fi; \
	if [ -n "$$ours" ] && [ "$$options" = "$$(recall options)" ] && \
	    [ -z "$$(find -H knock70_build_data.py knocklib/sample.txt "$$@" -newer $@ 2>/dev/null | head -n 1)" ]; \
	    then exit 0; fi; \
	echo $(call STEP,70) "$$@" "$$options"; \
	eval '$(call STEP,70) "$$@"' "$$options" || exit; \
	printf %s "$$source" > $(MEMORY)/source; printf %s "$$options" > $(MEMORY)/options; cksum < $@ > $(MEMORY)/built

$(DIR)/stopwords.txt: knock71_stopwords.py | $(ENV)
	$(call STEP,71)

$(MEMORY)/recipe: always
	@mkdir -p $(MEMORY); [ -e $@ ] || : > $@; \
	if [ -n "$$KNOCK_RECIPE" ] && ! { [ "$$KNOCK_RECIPE" = "$$(cat $@)" ] && \
	    grep -qsF "\"recipe\": \"$$KNOCK_RECIPE\"" $(DIR)/features.json; }; then printf %s "$$KNOCK_RECIPE" > $@; fi

$(DIR)/features.txt: $(DIR)/sentiment.txt $(DIR)/stopwords.txt $(MEMORY)/recipe knock72_features.py $(LIBRARY) \
        $(if $(wildcard $(DIR)/features.json),,always)
	$(call STEP,72) $(addprefix --recipe ,$(shell cat $(MEMORY)/recipe 2>/dev/null))

$(DIR)/theta.npy: $(DIR)/features.txt knock73_train.py
	$(call STEP,73)

# Never a score on the training rows: test.txt if there is one, and otherwise cross-validation.
$(DIR)/score.txt: $(DIR)/theta.npy $(wildcard $(DIR)/test.txt knock7[678]_*.py)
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
