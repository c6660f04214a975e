"""What two of the store-sales steps in tabular/ must agree on."""
