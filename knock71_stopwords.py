"""Step 71: the stop list, of words too common to say much.

Writes  stopwords.txt, which step 72 reads for recipe `knock` or with --stopwords
Example python knock71_stopwords.py             writes the list
        python knock71_stopwords.py The film    says which of these are stop words
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from knocklib.base.messages import note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats import folder


@dataclass(frozen=True)
class Params(Checked):
    words: tuple[str, ...] = param((), "words to look up instead", positional=True, metavar="WORD", quiet=True)
    dir: Path = param(Path("data"), "the folder that the steps share")


# The 119 English stop words from xpo6.com, as used in segavvy's solutions to NLP 100 Knock 2015.
# "no", "nor" and "not" are among them, which is one reason why only the tutorial's recipe uses the list.
STOP_LIST = """
a able about across after all almost also am among an and any are as at be because been but by can cannot could dear
did do does either else ever every for from get got had has have he her hers him his how however i if in into is it
its just least let like likely may me might most must my neither no nor not of off often on only or other our own
rather said say says she should since so some than that the their them then there these they this tis to too twas us
wants was we were what when where which while who whom why will with would yet you your
"""
STOP_WORDS = frozenset(STOP_LIST.lower().split())


def is_stopword(word: str) -> bool:
    return word.lower() in STOP_WORDS


def run(params: Params) -> None:
    if params.words:
        for word in params.words:
            print(f"{printable(word)}\t{is_stopword(word)}")
        return
    show_settings(params)
    folder.write(params.dir, {"stopwords.txt": "".join(f"{word}\n" for word in sorted(STOP_WORDS)).encode()})
    note(f"wrote {len(STOP_WORDS)} stop words to {params.dir / 'stopwords.txt'}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
