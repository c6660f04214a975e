"""Messages, threads, array helpers, the sparse matrix and safe writes. Nothing here knows of texts or models."""
