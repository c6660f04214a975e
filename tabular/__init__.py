"""The store-sales steps. They are installed as `saleslib.steps`, since `tabular` is too common a name to claim."""
