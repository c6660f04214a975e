"""What makes nbplus work, each on a made-up corpus where that one thing decides."""

import random
from dataclasses import replace

import numpy as np
import pytest
from made_up import reviews
from sklearn.metrics import average_precision_score, f1_score
from steps import ROOT

import knock72_features
import knock73_train
from knock73_train import sigmoid, softmax
from knocklib.formats import corpus
from knocklib.training import calibration, near_copies, training_set

SAMPLE = [tuple(line.split(" ", 1)) for line in (ROOT / "knocklib/sample.txt").read_text("utf-8").splitlines()]


def encoded(rows):
    return [text.encode() for _, text in rows]


def data_of(rows, recipe="best", **flags):
    of = corpus.of_several_labels if isinstance(rows[0][0], list) else corpus.of_classes
    found = of(encoded(rows), [label for label, _ in rows])
    groups, params = near_copies.groups(found.texts), knock72_features.Params(recipe, **flags)
    chosen, X = knock72_features.choose_features(found.texts, params, frozenset(), len(found.labels), groups)
    return training_set.of(found, chosen, X, groups)


def fitted(rows, recipe="best", **flags):
    return knock73_train.train(data_of(rows, recipe), knock73_train.Params(**{"model": "nbplus"} | flags))


def probabilities(model, rows):
    z = model.scores(encoded(rows))
    return softmax(np.hstack([0 * z, z]) if z.shape[1] == 1 else z)


def accuracy(model, rows):
    return np.mean(np.array(model.labels)[probabilities(model, rows).argmax(axis=1)] == [label for label, _ in rows])


def new_words(chance, count):
    return ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=7)) for _ in range(count)]


def noise(count, seed=0):
    chance = random.Random(seed)
    words = new_words(random.Random(0), 300)
    return [(["-1", "+1"][index % 2], " ".join(chance.sample(words, 12))) for index in range(count)]


@pytest.mark.parametrize("classes", [("-1", "+1"), ("a", "b", "c")])
def test_a_margin_widens_the_lead_of_the_true_class(classes):
    rows = reviews(150, classes)

    def doubt(margin):
        model = fitted(rows, margin=margin, calibrate=False)
        return -np.log(
            probabilities(model, rows)[np.arange(len(rows)), [model.labels.index(y) for y, _ in rows]]
        ).mean()

    assert doubt(2.0) < 0.7 * doubt(0.0)


def test_left_out_evidence_is_never_trusted_backwards():
    """Each word is in one text of each class, so with a text left out, its words all speak against its label."""
    chance = random.Random(0)
    texts = [[[] for _ in range(40)] for _ in range(2)]
    for word in new_words(chance, 400):
        for side in texts:
            chance.choice(side).append(word)
    texts[1][0] += ["lovely"]
    rows = [(label, " ".join(text)) for label, side in zip(("-1", "+1"), texts, strict=True) for text in side]
    data = data_of(rows, "fast", ngrams=1, min_count=1)
    model = knock73_train.train(data, knock73_train.Params(model="nbplus", calibrate=False))
    assert model.theta[1 + model.features.names().index("lovely")] > 0


def test_a_corpus_given_three_times_is_no_surer_than_once():
    once, thrice = (fitted(SAMPLE[:300] * n, batch_size=10 * n, calibrate=False) for n in (1, 3))
    sizes = [np.abs(model.scores(encoded(SAMPLE[300:]))).mean() for model in (once, thrice)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.08)
    assert thrice.costs[0][1] == pytest.approx(once.costs[0][1] / 3)  # each copy is a third of a text in the cost


def test_naive_bayes_carries_the_model_when_the_penalty_leaves_features_no_weight_of_their_own():
    model = fitted(SAMPLE[:400], c=1e-6, calibrate=False)
    assert accuracy(model, SAMPLE[400:]) > 0.7
    assert np.abs(model.scores(encoded(SAMPLE[400:]))).mean() > 0.5


def test_a_rare_class_keeps_its_rate():
    def drawn(seed):
        chance, rows = random.Random(seed), noise(4000, seed)
        is_rare = [chance.random() < 0.03 for _ in rows]
        hints = [" urgent" if chance.random() < (0.6 if rare else 0.01) else "" for rare in is_rare]
        return [(["ok", "spam"][rare], text + hint) for rare, hint, (_, text) in zip(is_rare, hints, rows, strict=True)]

    fresh = drawn(1)
    chances, is_spam = probabilities(fitted(drawn(0), "fast"), fresh)[:, 1], [label == "spam" for label, _ in fresh]
    assert chances.mean() == pytest.approx(np.mean(is_spam), rel=0.3)
    assert average_precision_score(is_spam, chances) > 0.3


def test_many_classes_of_three_rows_are_known_by_their_own_words_even_past_the_budget(monkeypatch):
    chance = random.Random(0)
    common, keywords = new_words(chance, 150), [new_words(chance, 3) for _ in range(100)]

    def title(c):
        return f"c{c}", " ".join(chance.sample(chance.sample(keywords[c], 2) + chance.sample(common, 5), 7))

    monkeypatch.setattr(knock72_features, "WEIGHT_BUDGET", 600 * 100)
    model = fitted([title(c) for c in range(100) for _ in range(3)])
    assert model.features.size == 600
    assert accuracy(model, [title(c) for c in range(100)]) > 0.93


def test_the_samples_model_reads_negation():
    probes = [("-1", "not good"), ("+1", "not bad"), ("+1", "I like it"), ("-1", "I don't like it")]
    assert accuracy(fitted(SAMPLE), probes) == 1


@pytest.mark.parametrize("turns", [True, False], ids=["opinions", "topics"])
def test_a_word_never_seen_negated_follows_the_words_that_were(turns):
    chance, rows = random.Random(0), []
    words = {"-1": new_words(chance, 5), "+1": new_words(chance, 5)}
    for index, (label, filler) in enumerate(noise(600)):
        other = "-1" if label == "+1" else "+1"
        negated = f"not {chance.choice(words[other if turns else label][1:])}"
        rows.append((label, f"{filler}, {negated if index % 3 == 0 else chance.choice(words[label])}"))
    probes = [("-1" if turns else "+1", f"not {words['+1'][0]}"), ("+1" if turns else "-1", f"not {words['-1'][0]}")]
    assert accuracy(fitted(rows), probes) == 1


def test_a_stray_class_leaves_the_others_alone():
    strays = [("other", text) for text in ("Where is the car park?", "Tickets by post", "Opening hours vary")]
    assert accuracy(fitted(SAMPLE[:400] + strays), SAMPLE[400:]) > accuracy(fitted(SAMPLE[:400]), SAMPLE[400:]) - 0.03


@pytest.mark.parametrize(("classes", "reached"), [(2, 4), (10, 4), (45, 2), (150, 1)])
def test_among_many_classes_a_negation_covers_fewer_words(classes, reached):
    rows = [(f"topic{row % classes}", f"about thing{row} and others") for row in range(150)]
    words = ["alpha", "beta", "gamma", "delta", "omega"]
    text = f"not {' '.join(words)}"
    features = data_of([*rows, ("topic0", text)]).features
    held = features.names(features.matrix([text.encode()], counts=False).columns)
    assert [word for word in words if f"negated\t{word}" in held] == words[:reached]


def test_a_few_rows_of_noise_give_little_confidence():
    assert np.mean([probabilities(fitted(noise(20, seed)), noise(50, 99)).max(axis=1) for seed in range(8)]) < 0.58


def tagged(count, seed):
    chance = random.Random(seed)
    rows = []
    for _, filler in noise(count, seed):
        tags = [tag for tag, share in [("joy", 0.4), ("fear", 0.2), ("awe", 0.06)] if chance.random() < share]
        rows.append((tags, " ".join([filler, *(f"{tag}ful" for tag in tags if chance.random() < 0.9)])))
    return rows


@pytest.mark.parametrize("name", ["nbplus", "nbsvm", "logistic", "nb"])
def test_every_model_learns_several_labels_and_their_thresholds(name):
    model, fresh = fitted(tagged(1000, 0), "fast", model=name), tagged(500, 1)
    true = [[label in tags for label in model.labels] for tags, _ in fresh]
    assert f1_score(true, sigmoid(model.scores(encoded(fresh))) >= model.thresholds, average="micro") > 0.75


def test_a_label_with_no_row_is_never_given():
    data = data_of(tagged(300, 0), "fast")
    data = replace(data, labels=[*data.labels, "none"], y=np.hstack([data.y, np.zeros((300, 1), bool)]))
    model = knock73_train.train(data, knock73_train.Params())
    assert sigmoid(model.scores(encoded(tagged(50, 1))))[:, -1].max() < model.thresholds[-1]


def test_thresholds_lie_halfway_between_each_labels_best_and_the_best_for_all(monkeypatch):
    chance = np.random.default_rng(0)
    chances = chance.random((400, 3)) ** [1, 2, 6]
    y = chance.random((400, 3)) < chances

    def best(columns):
        f1 = np.array(
            [f1_score(y[:, columns].ravel(), chances[:, columns].ravel() >= t) for t in calibration.THRESHOLDS]
        )
        return calibration.THRESHOLDS[np.isclose(f1, f1.max(), rtol=1e-12)].mean()

    expected = [(best([label]) + best([0, 1, 2])) / 2 for label in range(3)]
    monkeypatch.setattr(calibration, "THRESHOLD_DOUBT", 0)
    assert calibration.thresholds(chances, y) == pytest.approx(expected, abs=1e-4)


def test_a_few_rows_do_not_give_every_text_every_label():
    model = fitted([([label], text) for label, text in SAMPLE[:20]])
    assert (sigmoid(model.scores(encoded(SAMPLE[400:]))) >= model.thresholds).all(axis=1).mean() < 0.5


@pytest.mark.parametrize("mark", ["RT ", "Re: ", "Fwd: RE: "])
def test_a_short_text_that_is_passed_on_is_still_one_text(mark):
    secret = "Zebulon Quarrington 4539148803436467"
    names = data_of([*SAMPLE[:60], ("-1", secret), ("-1", mark + secret)]).features.names()
    assert not [name for name in names if "4539" in name or "zebulon quarrington" in name]
