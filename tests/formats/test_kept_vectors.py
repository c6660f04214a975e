"""Step 72 with recipe `pretrained`, on a stand-in for the encoder."""

import sys

import made_up
import numpy as np
import pytest
import stand_in

import knock72_features
from knocklib.base.messages import KnockError
from knocklib.formats import features, vectors
from knocklib.text import encoder

ROWS = made_up.reviews(60)
TEXTS = [text for _, text in ROWS]


@pytest.fixture
def network(monkeypatch):
    yield from stand_in.installed(monkeypatch)


def step_72(folder, rows):
    made_up.write(folder / "sentiment.txt", rows)
    return made_up.run(knock72_features, folder, "--recipe", "pretrained")


def test_each_distinct_text_is_encoded_once_even_when_rows_are_added(network, tmp_path):
    assert step_72(tmp_path, ROWS[:40] * 2) == 0
    assert sorted(network.encoded) == sorted(TEXTS[:40])
    network.in_a_new_process()
    assert step_72(tmp_path, ROWS) == 0
    assert sorted(network.encoded) == sorted(TEXTS[40:])


def test_a_second_run_does_not_even_load_the_encoder(network, tmp_path):
    step_72(tmp_path, ROWS)
    network.in_a_new_process()
    assert step_72(tmp_path, ROWS) == 0
    assert encoder._load.cache_info().currsize == 0


def test_an_interrupted_run_resumes(network, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "BYTES_IN_A_BLOCK", 300)
    network.stops_after = 25
    assert step_72(tmp_path, ROWS) != 0
    done, network.stops_after = network.encoded, None
    network.in_a_new_process()
    assert step_72(tmp_path, ROWS) == 0
    assert 25 <= len(done) < len(ROWS)
    assert sorted(done + network.encoded) == sorted(TEXTS)


def test_kept_vectors_are_the_fresh_ones_and_a_damaged_file_costs_only_its_texts(network, tmp_path, monkeypatch):
    monkeypatch.setattr(encoder, "BYTES_IN_A_BLOCK", 300)
    chosen, texts = vectors.encoder_named(tmp_path, "any"), [text.encode() for text in TEXTS + TEXTS[::-3]]
    vectors.of(tmp_path, chosen, texts)
    block = next(path for path in (tmp_path / "vectors").iterdir() if not path.name.startswith("encoder"))
    block.write_bytes(block.read_bytes()[:200])
    network.in_a_new_process()
    kept = vectors.of(tmp_path, chosen, texts)
    assert 0 < len(network.encoded) < len(ROWS) / 2
    np.testing.assert_allclose(kept, network.vectors([text.decode() for text in texts]), atol=1e-3)
    np.testing.assert_array_equal(kept, chosen.vectors(texts))


def test_another_revision_shares_no_vectors(network, tmp_path):
    step_72(tmp_path, ROWS)
    network.seed = 1
    network.in_a_new_process()
    step_72(tmp_path, ROWS)
    assert sorted(network.encoded) == sorted(TEXTS)
    assert features.read(tmp_path).parsed().encoder.revision == "revision1"


def test_the_vector_ends_features_txt_and_the_words_above_it_may_be_edited(network, tmp_path):
    step_72(tmp_path, ROWS)
    path = tmp_path / "features.txt"
    lines = path.read_text().splitlines()
    assert lines[-stand_in.SIZE :] == [f"vector\t{i}" for i in range(stand_in.SIZE)]

    path.write_bytes("\r\n".join([*lines[5:], "", ""]).encode())
    assert features.read(tmp_path).parsed().names() == lines[5:]
    path.write_text("\n".join(lines[:-1]))
    with pytest.raises(KnockError, match="must end with the encoder's 24 `vector` lines"):
        features.read(tmp_path).parsed()


def test_an_encoder_is_refused_for_a_recipe_that_would_ignore_it(tmp_path, capsys):
    made_up.write(tmp_path / "sentiment.txt", ROWS)
    assert made_up.run(knock72_features, tmp_path, "--recipe", "fast", "--encoder", "any") == 2
    assert "add --recipe pretrained" in capsys.readouterr().err


def test_a_missing_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert step_72(tmp_path, ROWS) == 2
    assert "pip install '.[pretrained]'" in capsys.readouterr().err.splitlines()[-1]
