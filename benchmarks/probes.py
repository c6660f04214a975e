"""Short sentences that show whether a model trained on polarity reads a negation. Model-written and model-labelled.

They are a test set: a setting that is chosen by looking at them makes their score worthless.
"""

from benchmarks.corpora import Rows

GOOD = (
    *("good", "great", "funny", "interesting", "enjoyable", "clever", "beautiful", "entertaining"),
    *("impressive", "convincing", "charming", "memorable", "exciting", "pleasant", "satisfying"),
)
BAD = (
    *("bad", "boring", "terrible", "dull", "awful", "stupid", "annoying", "disappointing"),
    *("ugly", "tedious", "predictable", "weak", "confusing", "horrible", "pointless"),
)
# Each form plain, and negated.
FORMS = (
    ("{}", "not {}"),
    ("It is {}.", "It is not {}."),
    ("this movie was {}", "this movie was not {}"),
    ("The story is {}.", "The story isn't {}."),
    ("the acting was very {}", "the acting was not very {}"),
    ("I found it {}", "I did not find it {}"),
    ("The ending was really {}.", "The ending wasn't {} at all."),
    ("they are always {}", "they are never {}"),
)


def by_kind() -> dict[str, Rows]:
    plain, negated = zip(*FORMS, strict=True)
    kinds = {
        "a good word": (plain, GOOD, "+1"),
        "a bad word": (plain, BAD, "-1"),
        "a good word, negated": (negated, GOOD, "-1"),
        "a bad word, negated": (negated, BAD, "+1"),
    }
    return {
        kind: [(label, form.format(word)) for form in forms for word in words]
        for kind, (forms, words, label) in kinds.items()
    }
