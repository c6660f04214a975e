"""The `Params` of steps 72 and 73 as keywords: a field that is added to either script is a keyword here too."""

import dataclasses
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import knock72_features
import knock73_train
from knock71_stopwords import STOP_WORDS
from knocklib.cli import flag, param
from knocklib.formats.model import Model
from sentiment_knocks.inputs import InputError, shown
from sentiment_knocks.targets import name_of

FILES = ("dir", "out")  # no use to a class that writes none


@dataclasses.dataclass(frozen=True)
class InPython:
    """The keywords that no flag has, and those that take more than their flags can."""

    stopwords: bool | Collection[str] | None = param(None, "leave out step 71's stop words, or the words of this list")
    class_weight: str | Mapping[Any, float] | None = param(None, '"balanced", or a dict from label to weight')
    verbose: bool = param(False, "print the steps' notes and progress on stderr")


FIELDS = {
    field.name: field
    for params in (knock72_features.Params, knock73_train.Params, InPython)
    for field in dataclasses.fields(params)
    if field.name not in FILES
}

if TYPE_CHECKING:  # a type checker can follow inheritance, but not a class that is made as the program runs

    @dataclasses.dataclass(frozen=True)
    class Keywords(InPython, knock73_train.Params, knock72_features.Params): ...

else:  # scikit-learn wants keywords kept as they come, and checked only by `fit`
    declared = [(name, field.type, field.default) for name, field in FIELDS.items()]
    Keywords = dataclasses.make_dataclass("Keywords", declared, kw_only=True, eq=False, repr=False)


def described() -> str:
    """A line for each keyword, for help()."""
    lines = []
    for name, field in FIELDS.items():
        choices = field.metadata.get("choices")
        lines.append(f"    {name}: {field.metadata['help']}" + (f" ({', '.join(choices)})" if choices else ""))
    return without_flags("\n".join(lines))


def without_flags(message: str) -> str:
    """The scripts speak of `--min-count`, where a caller knows `min_count`."""
    names = {flag(name): name for name in FIELDS}
    return re.sub(r"--[a-z-]+", lambda found: names.get(found[0], found[0]), message)


def for_scripts(given: dict[str, Any]) -> tuple[knock72_features.Params, knock73_train.Params]:
    """The two scripts' `Params`, which check their own types and ranges."""
    as_flags = {name: os.fspath(value) if isinstance(value, Path) else value for name, value in given.items()}
    if isinstance(given["class_weight"], Mapping):
        as_flags["class_weight"] = [f"{name_of(label)}={weight}" for label, weight in given["class_weight"].items()]
    if isinstance(given["stopwords"], Collection):
        as_flags["stopwords"] = True

    def params_of(kind: Any) -> Any:
        names = [field.name for field in dataclasses.fields(kind)]
        return kind(**{name: as_flags[name] for name in names if as_flags.get(name) is not None})

    return params_of(knock72_features.Params), params_of(knock73_train.Params)


def of_model(trained: Model) -> dict[str, Any]:
    """The keywords that would train such a model again."""
    asked: dict[str, Any] = dict(trained.features.asked)
    if trained.trainer == knock73_train.__name__:
        asked |= trained.asked
    if trained.features.stop_words not in (STOP_WORDS, frozenset()):
        asked["stopwords"] = sorted(trained.features.stop_words)
    return {name: value for name, value in asked.items() if name in FIELDS and value != []}


def stop_words(given: Any) -> frozenset[str]:
    if not isinstance(given, Collection):
        return STOP_WORDS
    if isinstance(given, str) or not all(isinstance(word, str) for word in given):
        raise InputError(f"stopwords must be True, False or a list of words, not {shown(given)}")
    return frozenset(word.lower() for word in given)
