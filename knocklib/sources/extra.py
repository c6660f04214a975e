"""The libraries of the `formats` extra. As a program, this fails if a source needs one that is missing: make asks."""

import importlib
import shlex
import sys
from pathlib import Path
from typing import Any

from knocklib.base.messages import KnockError

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
NEEDED_FOR = {".parquet": "pyarrow", ".arrow": "pyarrow", ".xlsx": "openpyxl", ".xlsm": "openpyxl", ".zst": ZSTD}
PROJECT = Path(__file__).parents[2]


def load(module: str, file_name: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        is_clone = (PROJECT / "pyproject.toml").exists()
        wanted = ["--editable", f"{PROJECT}[formats]"] if is_clone else ["sentiment-knocks[formats]"]
        command = shlex.join([sys.executable, "-m", "pip", "install", *wanted])
        raise KnockError(f"{file_name} needs {module}; run: {command}") from None


if __name__ == "__main__":
    suffixes = {path.suffix.lower() for source in map(Path, sys.argv[1:]) for path in [source, *source.rglob("*")]}
    try:
        for suffix in suffixes & NEEDED_FOR.keys():
            load(NEEDED_FOR[suffix], suffix)
    except KnockError:
        sys.exit(1)
