"""No step loses a file that is not its own work."""

import io
import shutil
import stat
import sys

import made_up
import numpy as np
import pytest
from steps import ROOT

import knock70_build_data
import knock71_stopwords
import knock72_features
import knock73_train
import knock74_predict
import knock76_label

STEPS = [knock70_build_data, knock71_stopwords, knock72_features, knock73_train, knock76_label]
EDITABLE = [
    ("sentiment.txt", knock70_build_data),
    ("stopwords.txt", knock71_stopwords),
    ("features.txt", knock72_features),
    ("theta.npy", knock73_train),
    ("result.txt", knock76_label),
]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and permissions")


@pytest.fixture(scope="module")
def ready(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ready")
    run(folder, *STEPS)
    return folder


@pytest.fixture
def folder(ready, tmp_path):
    return shutil.copytree(ready, tmp_path / "data")


def run(folder, *steps):
    for step in steps:
        assert made_up.run(step, folder) == 0


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def by_hand(name, version):
    if not name.endswith(".npy"):
        return f"+1 version {version}\n".encode()
    np.save(file := io.BytesIO(), np.full(3, version))
    return file.getvalue()


@pytest.mark.parametrize(("name", "step"), [*EDITABLE, ("sentiment.json", knock70_build_data)])
def test_every_edit_is_kept_under_a_name_of_its_own(folder, capsys, name, step):
    before = contents(folder)
    for version in (1, 2):
        (folder / name).write_bytes(by_hand(name, version))
        run(folder, step)
    kept = {other: content for other, content in contents(folder).items() if other not in before}
    assert kept == {name.replace(".", ".edited."): by_hand(name, 1), name.replace(".", ".edited2."): by_hand(name, 2)}
    notes = capsys.readouterr().err
    assert all(other in notes for other in kept)


def test_a_step_replaces_its_own_work_without_a_copy(folder):
    source = made_up.write(folder.parent / "reviews.txt", made_up.reviews())
    before = contents(folder)
    assert made_up.run(knock70_build_data, folder, source) == 0
    run(folder, *STEPS[1:])
    assert contents(folder).keys() == before.keys()


@posix_only
@pytest.mark.parametrize(("name", "step"), EDITABLE)
def test_no_step_writes_through_a_link(folder, tmp_path, name, step):
    own = tmp_path / "own"
    own.write_bytes(by_hand(name, 1))
    (folder / name).unlink()
    (folder / name).symlink_to(own)
    run(folder, step)
    assert own.read_bytes() == by_hand(name, 1)
    assert (folder / name.replace(".", ".edited.")).samefile(own)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o440])
def test_replaced_files_keep_their_permissions(folder, mode):
    paths = list(folder.iterdir())
    for path in paths:
        path.chmod(mode)
    run(folder, *STEPS)
    assert {path.name for path in paths if stat.S_IMODE(path.stat().st_mode) != mode} == set()


def test_a_folder_of_format_1_loses_nothing(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/format1/knock", tmp_path / "data")
    (folder / "stopwords.txt").write_text("mine\n")
    (folder / "features.edited.txt").write_text("an earlier edit\n")
    before = contents(folder)
    run(folder, *STEPS)
    assert {name: content for name, content in contents(folder).items() if ".edited" in name} == {
        "sentiment.edited.txt": before["sentiment.txt"],
        "stopwords.edited.txt": before["stopwords.txt"],
        "features.edited.txt": before["features.edited.txt"],
        "theta.edited.npy": before["theta.npy"],
    }


@pytest.mark.parametrize("name", ["sentiment.txt", "features.txt", "test.txt"])
@pytest.mark.parametrize("step", [knock73_train, knock74_predict])
def test_no_output_flag_names_another_steps_file(folder, tmp_path, capsys, step, name):
    (tmp_path / "new.csv").write_text("text\nfine\n")
    flags = ["--input", tmp_path / "new.csv", "--output"] if step is knock74_predict else ["--out"]
    before = contents(folder)
    assert made_up.run(step, folder, *flags, folder / ".." / folder.name / name) == 2
    assert "another output" in capsys.readouterr().err
    assert contents(folder) == before


def test_another_folder_of_the_steps_is_guarded_too_but_not_any_folder(folder, tmp_path):
    assert made_up.run(knock70_build_data, tmp_path / "other", "--out", folder / "theta.npy") == 2
    assert made_up.run(knock70_build_data, folder, "--out", tmp_path / "result.txt") == 0
