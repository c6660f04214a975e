"""A fingerprint of how text becomes features, by which a model can tell that the code has been edited since."""

import hashlib
import json

from knocklib.text.settings import Settings
from knocklib.text.streams import Speller

# A little of everything that a tokeniser or an own feature may care about, in characters that every version of
# Unicode treats alike. A change here makes every saved model seem out of date.
_REVIEW = "The plot wasn't good, but the actors were GREAT and I never stopped laughing. Not bad at all! "
PROBES = (
    "just ok",
    "WHAT A WASTE!!!",
    "Is it really so baaaad?",
    "I don’t like it; it is not very “funny”... no, hardly anyone's idea of fun :) :-(",
    "Paid $12.50 (20% off) on 3/4/2021 for 2 well-made MP3s: 10/10",
    "Mail a_b@example.com, see https://example.com/?q=1 #tag @name *wow* [x] {y} a+b=c | ~ ^ `z`",
    "it isn&#39;t &quot;new&quot; &amp; one\\ntwo<br />three <b>four</b>\tfive",
    "Café naïve STRAßE ＦＵＬＬ nicht gut, не плохо, 不好吃。 おいしい ดี अच्छा 👍 ❤",
    *(_REVIEW * times for times in (1, 3, 12, 60)),
)


def digest(settings: Settings, stop_words: frozenset[str]) -> str:
    """Of the terms that each family sees in each probe."""
    speller = Speller(settings, stop_words, settings.families)
    tokens = speller.reader.tokens([probe.encode() for probe in PROBES])
    found = hashlib.sha256(json.dumps(speller.learn_all()).encode())
    for stream in speller.streams(speller.with_negation(tokens), settings.families).values():
        found.update(stream.terms.astype("<i4").tobytes() + stream.rows.astype("<i4").tobytes())
    return found.hexdigest()
