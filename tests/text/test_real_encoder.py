"""The real encoder, which is downloaded once. Skipped without the extra."""

import http.server
import importlib.util
import json
import pickle
import socket
import threading

import made_up
import numpy as np
import pytest
from steps import knock

from knocklib.base.messages import KnockError
from knocklib.text import encoder, network
from sentiment_knocks import TextClassifier

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("sentence_transformers"), reason="needs .[pretrained]")

NAME = "intfloat/e5-small-v2"
TEXTS = [b"A delight from start to finish.", b"Dull, and far too long.", b"", "好吃 \0 [SEP]".encode(), b"\xff"]


@pytest.fixture(scope="module")
def e5():
    return encoder.named(NAME)


@pytest.fixture
def copy(tmp_path):
    """A folder of links to the encoder's files."""
    for path in network.located(NAME).glob("*.*"):
        (tmp_path / path.name).symlink_to(path)
    return tmp_path


def rewrite(path, **changes):
    facts = json.loads(path.read_text()) | changes
    path.unlink()  # the link, and not the hub's own file
    path.write_text(json.dumps(facts))


def distances(vectors, others):
    return np.linalg.norm(vectors.astype(float) - others, axis=1)


def test_vectors_are_those_of_plain_transformers_in_full_precision(e5):
    import torch
    import transformers

    folder = network.located(NAME)
    tokenise, run = transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder)
    expected = []
    for text in TEXTS:
        tokens = tokenise(network.PROMPT + text.decode(errors="replace"), return_tensors="pt")
        layers = run(**tokens, output_hidden_states=True).hidden_states[-network.LAYERS :]
        total = sum(torch.nn.functional.normalize(layer.mean(dim=1)) for layer in layers)
        expected.append(torch.nn.functional.normalize(total)[0].detach().numpy())
    assert distances(e5.vectors(TEXTS), np.array(expected)).max() < encoder.TOLERANCE / 2
    assert distances(e5.vectors(TEXTS[:1]), e5.vectors(TEXTS[1:2])) > 5 * encoder.TOLERANCE


def test_four_rows_teach_other_words():
    texts = ["A wonderful film.", "I loved it.", "A terrible film.", "I hated it."]
    fitted = TextClassifier(recipe="pretrained", encoder=NAME).fit(texts, ["good", "good", "bad", "bad"])
    assert fitted.predict(["Superb and delightful", "Dreadful and tedious"]).tolist() == ["good", "bad"]


def test_the_end_of_a_long_text_counts(e5):
    opening = b"The train leaves at noon. " * 90  # more than one window
    endings = [b"I loved every minute. " * 40, b"What a dreadful bore. " * 40]
    long, alone = e5.vectors([opening + ending for ending in endings]).astype(float), e5.vectors(endings).astype(float)
    assert np.corrcoef(long[0] - long[1], alone[0] - alone[1])[0, 1] > 0.7


def test_a_moved_encoder_is_found_and_a_changed_one_refused(e5, copy, monkeypatch):
    gone = encoder.Encoder(str(copy / "gone"), e5.revision, e5.probed)
    with pytest.raises(KnockError, match="is missing; set KNOCK_ENCODER"):
        gone.vectors(TEXTS)
    expected = e5.vectors(TEXTS)
    monkeypatch.setenv("KNOCK_ENCODER", str(copy))
    assert distances(gone.vectors(TEXTS), expected).max() < encoder.TOLERANCE

    rewrite(copy / "config.json", num_hidden_layers=11)
    encoder._load.cache_clear()
    with pytest.raises(KnockError, match="gives other vectors"):
        gone.vectors(TEXTS)


def test_a_mistyped_folder_is_named(tmp_path):
    with pytest.raises(KnockError, match="gone is neither a folder nor"):
        encoder.named(str(tmp_path / "gone"))


def test_pickled_weights_are_never_loaded(copy):
    (copy / "adapter_model.bin").write_bytes(pickle.dumps("no weights"))
    rewrite(copy / "config.json", transformers_weights="adapter_model.bin")
    assert encoder.named(str(copy)).size == 384

    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(KnockError, match="pickled weights are never loaded"):
        encoder.named(str(copy))


def test_a_folder_cannot_name_code_to_run(copy):
    (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    rewrite(copy / "config.json", model_type="own", auto_map={"AutoConfig": "own.Config"})
    with pytest.raises(KnockError, match="cannot load the encoder"):
        encoder.named(str(copy))
    assert not (copy / "ran").exists()


class EmptyHub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    def log_message(self, *_):
        pass


def step_72(folder, port, *args, **options):
    """What the step says after its settings, with a hub at this port of this machine."""
    made_up.write(folder / "sentiment.txt", made_up.reviews(8))
    env = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_OFFLINE": "0", "NO_PROXY": "127.0.0.1"}
    return knock(72, "--dir", folder, "--recipe", "pretrained", *args, env=env, **options).stderr.splitlines()[1:]


def test_an_unknown_name_gets_one_line(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        said = step_72(tmp_path, hub.server_port, "--encoder", "no-such/encoder", status=2)
        hub.shutdown()
    assert len(said) == 1 and "neither a folder nor on the model hub" in said[0]


def test_without_a_network_only_a_new_encoder_fails(e5, tmp_path):
    with socket.socket() as deaf:  # it never listens, so each connection is refused
        deaf.bind(("127.0.0.1", 0))
        said = step_72(tmp_path, deaf.getsockname()[1], "--encoder", "not-yet/downloaded", status=2)
        assert len(said) == 1 and "check its name and the network" in said[0]
        assert step_72(tmp_path, deaf.getsockname()[1], "--encoder", NAME)[-1].startswith("wrote")
