"""Forecast daily sales with entity embeddings: the steps, and what two of them must agree on."""
