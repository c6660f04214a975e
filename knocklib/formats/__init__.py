"""The pipeline's own files, a module each, with their versions."""
