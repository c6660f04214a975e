"""The training corpus, for step 78."""

from knocklib.formats import corpus

read_corpus = corpus.read_for_training
