import json
import random
import string
from collections import Counter

import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from steps import ROOT, knock

from knocklib.formats import corpus
from knocklib.training import near_copies

SAMPLE = [line.split(" ", 1) for line in (ROOT / "knocklib/sample.txt").read_text("utf-8").splitlines()]
TEXTS = [text for _, text in SAMPLE]
WORDS = sorted({word for text in TEXTS for word in text.split() if word.isalpha()})


def ids_of(texts):
    return near_copies.groups([text.encode() for text in texts])


def largest_group(texts):
    return max(Counter(ids_of(sorted(set(texts))).tolist()).values())


def letters(chance):
    return "".join(chance.choices(string.ascii_letters, k=8))


def a_word_more(text, chance):
    words = text.split()
    words.insert(chance.randint(0, len(words)), chance.choice(["really", "just", "lol", "honestly", "wow", "ok"]))
    return " ".join(words)


def a_word_less(text, chance):
    words = text.split()
    if len(words) > 5:
        del words[chance.randrange(len(words))]
    return " ".join(words)


CHANGES = {
    "a word less": a_word_less,
    "a word more": a_word_more,
    "case and punctuation": lambda text, _: text.upper().translate(str.maketrans("", "", string.punctuation)) + "!!",
    "retweet": lambda text, chance: f"RT @{letters(chance)}: {text}",
    "reference": lambda text, chance: f"{text} (ref #{chance.randrange(10**6)})",
    "link": lambda text, chance: f"{text} https://example.com/{letters(chance)}",
}


def several_changes(text, chance):
    for change in CHANGES.values():
        if chance.random() < 0.5:
            text = change(text, chance)
    return text


def share_found(texts, change):
    chance = random.Random(0)
    ids = ids_of(texts + [change(text, chance) for text in texts * 2]).reshape(3, -1)
    return (ids == ids[0]).all(axis=0).mean()


@pytest.mark.parametrize("change", [*CHANGES.values(), several_changes], ids=[*CHANGES, "several"])
@pytest.mark.parametrize("sentences", [1, 4, 7, 20])
def test_changed_copies_of_short_and_long_texts_are_found(change, sentences):
    chance = random.Random(1)
    texts = TEXTS if sentences == 1 else [" ".join(chance.sample(TEXTS, sentences)) for _ in range(40)]
    assert share_found(texts, change) > 0.93


@pytest.mark.parametrize(
    "text, copy, other",
    [
        ("这家店的菜很新鲜，送餐也快。", "@小明：这家店的菜真的很新鲜送餐也快 #20931", "这家店的汤洒了，等了很久。"),
        ("Доставка пришла вовремя, спасибо", "ДОСТАВКА ПРИШЛА ВОВРЕМЯ — СПАСИБО!", "Доставка опоздала на неделю"),
        ("I don’t like e-mail", "i dont like email", "I don't like waiting"),
    ],
)
def test_other_scripts_and_spellings(text, copy, other):
    ids = ids_of([text, copy, other, *TEXTS])
    assert ids[0] == ids[1] != ids[2]


def test_distinct_texts_stay_apart():
    assert largest_group(TEXTS) <= 3
    assert largest_group([f"what is the capital of {word}" for word in WORDS[::40]] + TEXTS) <= 5
    assert largest_group([f"GET https://example.com/{word}" for word in WORDS]) == 1
    assert largest_group([f"product_code{number} product_code{number + 1}" for number in range(500)]) == 1


@pytest.mark.parametrize("signatures", [1, 10])
def test_a_long_header_and_signature_neither_join_texts_nor_part_them(signatures):
    chance = random.Random(0)
    header, *endings = (" ".join(chance.choices(WORDS, k=60)) for _ in range(1 + signatures))
    messages = [f"{header} {text} {chance.choice(endings)}" for text in TEXTS]
    assert largest_group(messages) <= 15
    assert share_found(messages, several_changes) > 0.93


def test_small_steps_do_not_chain_unlike_texts():
    assert largest_group([" ".join(WORDS[start : start + 8]) for start in range(500)]) < 30


def test_ids_stay_when_rows_are_added():
    chance = random.Random(0)
    before = ids_of(TEXTS[:300])
    after = ids_of(TEXTS + [CHANGES["retweet"](text, chance) for text in TEXTS])[:300]
    assert (before == after).mean() > 0.97


PIECES = st.sampled_from([*WORDS[:8], " ", " ", "RT @a", "http://x", "好", "é", "7", "\n", "!", " ".join(TEXTS[:9])])


@given(st.lists(st.lists(PIECES).map(" ".join) | st.text()), st.randoms())
def test_ids_depend_on_neither_order_nor_repeats(texts, chance):
    ids = ids_of(texts)
    assert ids.shape == (len(texts),) and ids.dtype == np.uint64
    order = [*range(len(texts)), *range(len(texts) // 2)]
    chance.shuffle(order)
    assert ids_of([texts[row] for row in order]).tolist() == ids[order].tolist()


def test_copies_do_not_flatter_either_kind_of_split(tmp_path):
    chance = random.Random(0)
    thrice = [
        (label, form) for label, text in SAMPLE for form in (text, *(several_changes(text, chance) for _ in "ab"))
    ]

    def cross_validated(folder, rows):
        made_up.trained(made_up.featurised(folder, rows))
        return json.loads(knock(78, "--dir", folder, "--json").stdout)["accuracy"]

    plain = cross_validated(tmp_path / "plain", SAMPLE)
    # Some changes drop a telling word, so the copies may well score less.
    assert plain - 0.06 < cross_validated(tmp_path / "thrice", thrice) < plain + 0.02

    knock(70, tmp_path / "thrice/sentiment.txt", "--dir", tmp_path, "--test-fraction", 0.2)
    original = {text.encode(): row // 3 for row, (_, text) in enumerate(thrice)}
    training, test = (corpus.read(tmp_path / name).texts for name in ("sentiment.txt", "test.txt"))
    seen = set(map(original.get, training))
    assert np.mean([original[text] in seen for text in test]) < 0.1  # which would add under 2 points
