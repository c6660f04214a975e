# The store-sales steps. The root Makefile includes this, and defines PYTHON and TABULAR_ENV.
# `make tabular` runs on a made-up chain of stores, `make tabular SOURCE=folder` on Kaggle's tables.

.PHONY: tabular
# Step 3 runs twice: once to score the last days, then on all the days for the forecast.
tabular: $(TABULAR_ENV)
	$(if $(SOURCE),,$(PYTHON) tabular/sales0_sample.py)
	$(PYTHON) tabular/sales1_join.py $(if $(SOURCE),"$(patsubst ~/%,$(HOME)/%,$(SOURCE))")
	$(PYTHON) tabular/sales2_features.py
	$(PYTHON) tabular/sales3_train.py
	$(PYTHON) tabular/sales3_train.py --valid-days 0
	$(PYTHON) tabular/sales4_predict.py
