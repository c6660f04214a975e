"""The training set, its batches, and the statistics that models start from."""
