"""Missing, damaged, stale and half-written files."""

import contextlib
import errno
import io
import os
import pickle
import shutil
import signal
import subprocess
import sys

import made_up
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import NBPLUS, featurised, reviews, trained
from steps import ROOT, command, knock, refusal

import knock72_features
import knock73_train
import knock74_predict
import knock76_label
from knocklib.formats import bundle, model
from knocklib.text import tokens
from knocklib.training import cache


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    folder = featurised(tmp_path_factory.mktemp("ready"), reviews())
    trained(folder, *NBPLUS)
    assert made_up.run(knock76_label, folder) == 0
    return folder


@pytest.fixture
def folder(ready, tmp_path):
    return shutil.copytree(ready, tmp_path / "data")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("damage", [None, b"", b"\xff\xfe\x00\x01 \x93NUMPY"], ids=["missing", "empty", "damaged"])
@pytest.mark.parametrize(
    ("name", "script", "flags", "mend"),
    [
        ("sentiment.txt", knock72_features, [], "knock70"),
        ("stopwords.txt", knock72_features, ["--stopwords"], "knock71"),
        ("sentiment.txt", knock73_train, [], "knock70"),
        ("features.txt", knock73_train, [], "knock72"),
        ("features.json", knock73_train, [], "knock72"),
        ("theta.npy", knock74_predict, ["text"], "knock73"),
        ("theta.npy", knock76_label, [], "knock73"),
    ],
)
def test_a_bad_file_names_the_step_to_run(folder, capsys, name, script, flags, mend, damage):
    (folder / name).unlink() if damage is None else (folder / name).write_bytes(damage)
    before = contents(folder)
    assert made_up.run(script, folder, *flags) == 2
    last_line = capsys.readouterr().err.split("\n")[-2]
    assert name in last_line
    assert mend in last_line
    assert contents(folder) == before


def test_a_missing_folder_names_the_step_to_run(tmp_path):
    assert "knock70" in refusal(73, "--dir", tmp_path / "nowhere")
    assert "knock73" in refusal(74, "--dir", tmp_path / "nowhere", "text")


def test_a_typo_in_a_hand_made_corpus_is_named(tmp_path):
    rows = reviews(40)
    made_up.write(tmp_path / "sentiment.txt", [*rows[:6], ("+l", "nice"), *rows[6:]])
    assert "line 7" in refusal(72, "--dir", tmp_path)


def test_a_corpus_saved_by_windows_gives_the_same_features(folder):
    before = (folder / "features.txt").read_bytes()
    text = (folder / "sentiment.txt").read_bytes().replace(b"+1 ", b"1\t", 3)
    (folder / "sentiment.txt").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n").rstrip())
    assert made_up.run(knock72_features, folder, "--recipe", "best") == 0
    assert (folder / "features.txt").read_bytes() == before
    assert trained(folder, *NBPLUS).labels == ["-1", "+1"]


@given(st.data())
def test_a_cut_or_changed_model_is_refused_or_the_same(ready, data):
    whole = (ready / "theta.npy").read_bytes()
    place = data.draw(st.integers(0, len(whole) - 1))
    changed = whole[:place] + data.draw(
        st.just(b"") | st.binary(min_size=1, max_size=1).map(lambda byte: byte + whole[place + 1 :])
    )
    (ready / "changed.npy").write_bytes(changed)
    try:
        assert np.array_equal(model.read(ready / "changed.npy").theta, np.load(ready / "theta.npy"))
    except model.KnockError as error:
        assert "knock73" in str(error)
    (ready / "changed.npy").unlink()


def test_a_model_from_elsewhere_runs_no_code(folder):
    class Touch:
        def __reduce__(self):
            return (folder / "ran").touch, ()

    np.save(folder / "array.npy", np.array([Touch()], object))
    (folder / "pickle.npy").write_bytes(pickle.dumps(Touch()))
    for name in ("array.npy", "pickle.npy"):
        assert "not a model" in refusal(74, "--theta", folder / name, "text")
    assert not (folder / "ran").exists()


def test_a_model_whose_parts_do_not_fit_is_refused(folder):
    header, arrays = bundle.read(folder / "theta.npy")
    for index, broken in [(0, arrays[0][1:]), (0, arrays[0] * np.nan), (-1, arrays[-1] + 10**6), (-2, -arrays[-2])]:
        changed = list(arrays)
        changed[index] = broken
        bundle.write(folder / "other.npy", header, changed)
        with pytest.raises(model.KnockError, match="damaged"):
            model.read(folder / "other.npy")


def test_plain_numpy_sees_the_weights(folder):
    theta = np.load(folder / "theta.npy")
    assert (theta.dtype, theta.shape) == (np.float64, (1 + (folder / "features.txt").read_text().count("\n"),))
    assert str(folder.parent).encode() not in (folder / "theta.npy").read_bytes()


@pytest.mark.parametrize("change", ["swap", "step 72"])
def test_a_model_outlives_its_features(folder, tmp_path, change):
    before = knock(74, "--dir", folder, "c1x1 w3")
    shutil.copy(folder / "theta.npy", tmp_path / "old.npy")
    if change == "swap":
        first, second, rest = (folder / "features.txt").read_text().split("\n", 2)
        (folder / "features.txt").write_text(f"{second}\n{first}\n{rest}")
    else:
        assert made_up.run(knock72_features, folder, "--recipe", "lecture") == 0
    own, copy = knock(74, "--dir", folder, "c1x1 w3"), knock(74, "--theta", tmp_path / "old.npy", "c1x1 w3")
    assert before.stdout == own.stdout == copy.stdout
    assert "knock73_train.py is due" in own.stderr
    assert before.stderr == copy.stderr == ""


def test_the_cache_saves_tokenising_and_changes_nothing(folder, monkeypatch):
    before, content = (folder / "theta.npy").read_bytes(), bytearray((folder / cache.CACHE).read_bytes())
    content[200] ^= 1
    (folder / cache.CACHE).write_bytes(content)
    trained(folder, *NBPLUS)
    assert (folder / "theta.npy").read_bytes() == before
    monkeypatch.delattr(tokens.Reader, "tokens")
    trained(folder, *NBPLUS)
    assert (folder / "theta.npy").read_bytes() == before


def test_a_new_corpus_is_not_trained_from_the_old_cache(folder, capsys):
    made_up.write(folder / "sentiment.txt", reviews(classes=("x", "y")))
    assert trained(folder, *NBPLUS).labels == ["x", "y"]
    assert "knock72_features.py is due" in capsys.readouterr().err


def test_step_72_keeps_a_copy_of_edited_features(folder):
    (folder / "features.txt").write_text("w1\nw2\n")
    assert made_up.run(knock72_features, folder) == 0
    assert (folder / "features.edited.txt").read_text() == "w1\nw2\n"


def test_edited_features_stay_if_their_copy_cannot_be_written(folder, monkeypatch):
    replace = os.replace

    def fail_on_the_copy(source, target):
        if target.name == "features.edited.txt":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    (folder / "features.txt").write_text("w1\nw2\n")
    monkeypatch.setattr(os, "replace", fail_on_the_copy)
    assert made_up.run(knock72_features, folder) == 2
    assert (folder / "features.txt").read_text() == "w1\nw2\n"


def test_an_input_is_no_output(folder):
    assert "inputs" in refusal(73, "--dir", folder, "--out", folder / "sentiment.txt")


REWRITES = [(70, ["sample"]), (72, ["--recipe", "lecture"]), (73, ["--model", "nb"]), (76, ["--threshold", 1])]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(("step", "flags"), REWRITES)
def test_a_full_disk_leaves_the_earlier_files_whole(folder, step, flags):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    before = contents(folder)
    done = subprocess.run(command(step, "--dir", folder, *flags), preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.split("\n")[-2].startswith("error: cannot write")
    assert contents(folder) == before
    assert not list(folder.glob(".*.tmp"))


DIE_AT_A_RENAME = """
import os, runpy, sys
left, rename, sys.argv = int(sys.argv[1]), os.replace, sys.argv[2:]
def replace(*names):
    global left
    left -= 1
    os._exit(9) if left < 0 else rename(*names)
os.replace = replace
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_step_72_killed_between_renames_leaves_no_mismatched_pair(folder, tmp_path, renames):
    old = contents(folder)
    flags = ["--dir", folder, "--recipe", "lecture"]
    killed = subprocess.run([sys.executable, "-c", DIE_AT_A_RENAME, str(renames), *command(72, *flags)[1:]], cwd=ROOT)
    left = contents(folder)
    knock(72, *flags)
    pairs = [(state["features.txt"], state.get("features.json")) for state in (left, old, contents(folder))]
    assert killed.returncode == 9
    assert pairs[0] in pairs[1:] or pairs[0][1] is None


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_training_quietly(folder):
    before = contents(folder)
    arguments = command(73, "--dir", folder, *NBPLUS, "--iterations", 10**7, "--calibrate")
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline().startswith("settings")
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(signal.SIGINT)
        try:
            assert process.communicate(timeout=30)[1] == "interrupted\n"
        finally:
            process.kill()
    assert process.returncode == 130
    assert contents(folder) == before


@pytest.mark.parametrize("flags", [["--iterations", 0], ["--learning-rate", "nan"], ["--model", "svm"], ["--nope"]])
def test_a_bad_flag_is_one_line(folder, flags):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        assert made_up.run(knock73_train, folder, *flags) == 2
    assert errors.getvalue().count("\n") == 1
    assert flags[0] in errors.getvalue()
