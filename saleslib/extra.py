"""polars, or one line that says how to get it: the text steps run without it, so it may be missing."""

from knocklib.base.messages import note

try:
    import polars as pl
except ModuleNotFoundError:
    note("error: the sales steps need polars; install it with: python -m pip install 'polars>=2.0'")
    raise SystemExit(2) from None

__all__ = ["pl"]
