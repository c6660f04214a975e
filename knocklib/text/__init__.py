"""From a text to tokens, to n-grams, to a row of X."""
