"""From probabilities to answers, and from answers to scores."""
