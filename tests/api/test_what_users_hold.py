import made_up
import numpy as np
import pytest
from scipy import sparse

from sentiment_knocks import TextClassifier

TEXTS = [text for _, text in made_up.reviews(60)]
NUMBERS = [row % 2 for row in range(60)]
TAGGED = [f"{text} {'third' if row % 3 == 0 else 'other'}" for row, text in enumerate(TEXTS)]
MATRIX = np.array([[row % 3 == 0, row % 2] for row in range(60)])


def library(name):
    return pytest.importorskip(name)


COLUMNS = {
    "tuple": tuple,
    "generator": lambda values: (value for value in values),
    "numpy": np.array,
    "numpy objects": lambda values: np.array(values, object),
    "numpy scalars": lambda values: list(np.array(values)),
    "numpy column": lambda values: np.array(values)[:, None],
    "pandas": lambda values: library("pandas").Series(values, index=range(len(values), 0, -1)),
    "pandas nullable": lambda values: library("pandas").Series(values).convert_dtypes(),
    "pandas categories": lambda values: library("pandas").Series(values, dtype="category"),
    "pandas frame": lambda values: library("pandas").DataFrame({"column": values}),
    "polars": lambda values: library("polars").Series(values),
    "polars frame": lambda values: library("polars").DataFrame({"column": values}),
    "arrow": lambda values: library("pyarrow").chunked_array([values]),
    "arrow table": lambda values: library("pyarrow").table({"column": values}),
}


@pytest.fixture(scope="module")
def from_lists():
    return TextClassifier().fit(TEXTS, NUMBERS)


@pytest.mark.parametrize("held", COLUMNS.values(), ids=COLUMNS)
def test_any_column_is_as_good_as_a_list(held, from_lists):
    classifier = TextClassifier().fit(held(TEXTS), held(NUMBERS), held([1.0] * 60))
    assert np.array_equal(classifier.predict_proba(held(TEXTS)), from_lists.predict_proba(TEXTS))
    assert classifier.predict(held(TEXTS)).dtype.kind == "i"


@pytest.mark.parametrize("classes", [("1", "0"), (10, 9), (True, False), (2.0, 1.0), (-1, 2**70), ("é\n", " [x]")])
def test_labels_come_back_in_their_type_also_from_a_file(classes, tmp_path):
    labels = [classes[number] for number in NUMBERS]
    classifier = TextClassifier().fit(TEXTS, labels)
    classifier.save(tmp_path / "theta.npy")
    for model in (classifier, TextClassifier.load(str(tmp_path / "theta.npy"))):
        assert repr(model.classes_.tolist()) == repr(sorted(classes))
        assert repr(model.predict(["c0x1 c0x2", "c1x1 c1x2"]).tolist()) == repr(list(classes))


def test_a_model_of_the_scripts_scores_numbers_however_they_are_spelled():
    classifier = TextClassifier().fit(TEXTS, [("-1", "+1")[number] for number in NUMBERS])
    assert classifier.score(["c0x1", "c1x1", "c1x1", "c1x1"], [-1, 1, -1, 7]) == 0.5


MATRICES = {
    "integers": (lambda: MATRIX, [0, 1], "i"),
    "booleans": (lambda: MATRIX == 1, [0, 1], "b"),
    "lists": (MATRIX.tolist, [0, 1], "i"),
    "sparse": (lambda: sparse.csr_matrix(MATRIX), [0, 1], "i"),
    "pandas": (lambda: library("pandas").DataFrame(MATRIX, columns=["z", "a"]), ["z", "a"], "i"),
    "pandas nullable": (lambda: library("pandas").DataFrame(MATRIX).convert_dtypes(), [0, 1], "i"),
    "polars": (lambda: library("polars").DataFrame(MATRIX, schema=["z", "a"]), ["z", "a"], "i"),
}


@pytest.mark.parametrize("held, classes, kind", MATRICES.values(), ids=MATRICES)
def test_a_matrix_of_labels_comes_back_as_one(held, classes, kind, tmp_path):
    TextClassifier().fit(TAGGED, held()).save(tmp_path / "theta.npy")
    classifier = TextClassifier.load(tmp_path / "theta.npy")
    predicted = classifier.predict(TAGGED)
    assert classifier.classes_.tolist() == classes and predicted.dtype.kind == kind
    assert classifier.score(TAGGED, held()) == classifier.score(TAGGED, MATRIX) == (predicted == MATRIX).all(1).mean()
    assert (predicted == MATRIX).mean() > 0.9
    assert ((classifier.predict_proba(TAGGED) > 0.5) == MATRIX).mean() > 0.9


@pytest.mark.parametrize("held", [list, COLUMNS["generator"], COLUMNS["pandas"], COLUMNS["polars"], COLUMNS["arrow"]])
@pytest.mark.parametrize("names", [("z", "a"), (10, 9), (0, 1)])
def test_lists_of_labels_come_back_as_lists(held, names):
    lists = [sorted(name for name, has in zip(names, row, strict=True) if has) for row in MATRIX]
    classifier = TextClassifier().fit(TAGGED, held(lists))
    is_right = [found == true for found, true in zip(classifier.predict(TAGGED), lists, strict=True)]
    assert classifier.score(TAGGED, held(lists)) == np.mean(is_right) > 0.8


def test_a_column_with_no_label_keeps_its_place():
    classifier = TextClassifier().fit(TAGGED, np.insert(MATRIX, 1, 0, axis=1))
    assert classifier.predict(TAGGED).any(axis=0).tolist() == [True, False, True]


@pytest.mark.parametrize(
    "texts, labels, message",
    [
        ("ab", [0, 1], "not a single string"),
        (np.array("ab"), [0, 1], "not a single string"),
        (["a", "b"], "01", "not a single string"),
        ({"a": 0, "b": 1}, [0, 1], "not dict"),
        (None, [0, 1], "not NoneType"),
        (np.array([["a", "b"], ["c", "d"]]), [0, 1], "one column"),
        (["a", None], [0, 1], "row 1: the text is missing"),
        (["a", np.nan], [0, 1], "row 1: the text is missing"),
        (["a", 7], [0, 1], "row 1: a text must be a string, not int"),
        ([b"a", b"\xff"], [0, 1], "row 1: the bytes are not UTF-8"),
        (["a", "b", "c"], [0, 1], "3 texts but 2 labels: row 2 has no label"),
        (["a"], [0, 1], "row 1 has no text"),
        (["a", "b"], [0, None], "row 1: the label is missing"),
        (["a", "b"], [0.0, np.nan], "row 1: the label is missing"),
        (["a", "b"], [1, True], "row 1: the label True is a boolean"),
        (["a", "b"], [0, "x"], "row 1: the label 'x' is a string"),
        (["a", "b"], [0, 0.37], "row 1: .* continuous"),
        (["a", "b"], ["x", ["y"]], "row 1: a label must be"),
        (["a", "b"], [["x"], "y"], "row 1: row 0 has a list"),
        (["a", "b"], [["x", "y"], [None]], "row 1: the label is missing"),
        (["a", "b"], np.array([[0, 1], [2, 0]]), "row 1: a matrix of labels holds 0 and 1, not 2"),
        (["a", "b"], [1, 1], "one class"),
        (["a", "b"], [[], []], "no text has a label"),
        ([], [], "no texts"),
    ],
)
def test_bad_rows_are_named(texts, labels, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(texts, labels)


@pytest.mark.parametrize("held", ["pandas", "pandas nullable", "polars", "arrow"])
def test_a_gap_in_a_column_is_named(held, from_lists):
    with pytest.raises(ValueError, match="row 1: the text is missing"):
        from_lists.predict(COLUMNS[held](["a", None]))


@pytest.mark.parametrize(
    "weights, message",
    [([1], "row 1 has no weight"), ([1, -1], "row 1"), ([1, np.nan], "row 1"), ([0, 0], "zero"), ([1, 0], "one class")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(["a", "b"], [0, 1], weights)
