"""The Makefile, the packaging and the project's shape."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib

import made_up
import pytest
from steps import ROOT, knock

SCRIPTS = sorted(ROOT.glob("knock7*.py"))


def test_every_script_is_installed_as_a_command():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["setuptools"]["py-modules"]) >= {path.stem for path in SCRIPTS}
    for path in SCRIPTS:
        assert project["project"]["scripts"][path.stem.split("_")[0]] == f"{path.stem}:main"


def test_nothing_imports_a_script():
    for path in [*SCRIPTS, *ROOT.glob("knocklib/**/*.py")]:
        imports = [
            node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        assert not any("knock7" in ast.unparse(node) for node in imports), path


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_help(path):
    assert "--dir" in knock(path.name, "--help").stdout


def test_stop_words(tmp_path):
    knock(71, "--dir", tmp_path)
    word = (tmp_path / "stopwords.txt").read_text().split()[0]
    assert knock(71, word.upper(), "zzqx").stdout == f"{word.upper()}\tTrue\nzzqx\tFalse\n"


@pytest.fixture
def make(tmp_path):
    """Run make in a copy of the project that borrows this environment, and return the steps that it ran."""
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    for path in [*SCRIPTS, ROOT / "Makefile", ROOT / "requirements.txt"]:
        shutil.copy(path, tmp_path)
    for name in ("knocklib", "make", "tabular"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/.requirements").touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS", "KNOCK_"))}

    def run(*args):
        arguments = ["make", f"PYTHON={sys.executable}", *args]
        done = subprocess.run(
            arguments, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, done.stdout
        return list(map(int, re.findall(r"knock(\d+)_\w+\.py --dir", done.stdout)))

    return run


def test_make_runs_just_what_an_edit_calls_for(make, tmp_path):
    assert make() == [70, 71, 72, 73, 78, 74]
    assert make() == [74]
    before = (tmp_path / "data/theta.npy").read_bytes()
    script = tmp_path / "knock73_train.py"
    script.write_text(re.sub(r"(learning_rate: [^=]*= param\()[^,]*", r"\g<1>0.0123", script.read_text()))
    assert make() == [73, 78, 74]
    assert (tmp_path / "data/theta.npy").read_bytes() != before


def test_make_remembers_the_source_and_keeps_a_corpus_that_is_not_its_own(make, tmp_path):
    source = made_up.write(tmp_path / "it's $my reviews.txt", made_up.reviews())
    own = made_up.write(tmp_path / "data/sentiment.txt", made_up.reviews(seed=1))
    before = own.read_bytes()
    assert make("data/theta.npy") == [71, 72, 73]
    assert own.read_bytes() == before
    assert make(f"SOURCE={source.name}", "OPTIONS=--test-fraction 0.2", "RECIPE=lecture") == [70, 72, 73, 76, 77, 74]
    assert make("data/theta.npy") == []
    made_up.write(source, made_up.reviews(seed=2))
    os.utime(source, (0, 0))
    assert make("data/theta.npy") == [70, 72, 73]
    assert own.read_text().count("\n") == 96
    assert '"lecture"' in (tmp_path / "data/features.json").read_text()
    assert make("OPTIONS=", "RECIPE=") == [70, 72, 73, 78, 74]
    assert not (tmp_path / "data/test.txt").exists()
    source.unlink()
    assert make() == [74]
