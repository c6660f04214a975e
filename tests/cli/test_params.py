"""Keywords meet the same checks as flags."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from knocklib.base.messages import KnockError, note, silenced
from knocklib.cli import Checked, flags, param


@dataclass(frozen=True)
class Params(Checked):
    passes: int = param(1, "", at_least=1)
    rate: float | None = param(None, "", above=0)
    shuffle: bool = param(False, "")
    kind: str = param("a", "", choices=("a", "b"))
    columns: tuple[str, ...] = param((), "")
    pair: tuple[Path, Path] | None = param(None, "")


@pytest.mark.parametrize(
    "keywords",
    [
        {"passes": np.int64(3), "rate": np.float32(2), "shuffle": np.True_, "kind": np.str_("b"), "columns": ["xy"]},
        {"passes": 3.0, "rate": 2, "shuffle": True, "kind": "b", "columns": "xy"},
    ],
)
def test_keywords_give_just_what_flags_give(keywords):
    argv = ["--passes=3", "--rate=2", "--shuffle", "--kind=b", "--columns=xy", "--pair", "p", "q"]
    assert repr(Params(**keywords, pair=("p", Path("q")))) == repr(flags.parse(Params, argv))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("passes", 2.5),
        ("passes", "3"),
        ("passes", True),
        ("passes", 0),
        ("rate", "0.1"),
        ("rate", np.float32("nan")),
        ("rate", [0.1]),
        ("rate", 10**400),
        ("shuffle", "no"),
        ("kind", "c"),
        ("columns", [1]),
        ("pair", ("p",)),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_wrong_keyword_is_named(name, value):
    with pytest.raises(KnockError, match=name):
        Params(**{name: value})


def test_a_note_is_one_harmless_line_unless_silenced(capsys):
    with silenced():
        note("unheard")
    note("a\nb\x1b[2J")
    assert capsys.readouterr().err == "a\\nb\\x1b[2J\n"
