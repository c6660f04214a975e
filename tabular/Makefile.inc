# The store-sales steps. The root Makefile includes this, and defines PYTHON, TABULAR_ENV and KNOCK_SOURCE.
# `make tabular` runs on a made-up chain of stores, `make tabular SOURCE=folder` on Kaggle's tables.

SALES = $(PYTHON) $(wildcard tabular/sales$(1)_*.py) --dir $(DIR)

.PHONY: tabular
tabular: DIR := data-tabular
# Step 3 runs twice: once to score the last days, then on all the days for the forecast.
tabular: $(TABULAR_ENV)
	$(if $(KNOCK_SOURCE),,$(call SALES,0))
	$(call SALES,1) $(if $(KNOCK_SOURCE),-- "$$KNOCK_SOURCE")
	$(call SALES,2)
	$(call SALES,3)
	$(call SALES,3) --valid-days 0
	$(call SALES,4)
