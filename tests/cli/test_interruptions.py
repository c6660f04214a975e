"""Readers that leave, streams that are closed, and Ctrl-C."""

import os
import signal
import subprocess
import sys

import made_up
import pytest
from steps import ROOT, command

import knock73_train

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a POSIX shell")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = made_up.featurised(tmp_path_factory.mktemp("data"), made_up.reviews())
    assert made_up.run(knock73_train, folder) == 0
    return folder


@pytest.fixture
def unread():
    """A pipe whose reader has left."""
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_a_step_finishes_its_job_though_nobody_reads(folder, tmp_path, unread, unbuffered):
    def status(*arguments):
        env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        return subprocess.run(command(*arguments, "--dir", folder), stdout=unread, stderr=unread, env=env).returncode

    assert status(73, "--iterations", 1, "--out", tmp_path / "other.npy") == 0
    assert status(75, "--diff", folder / "theta.npy", tmp_path / "other.npy") == 1


def test_a_filter_ends_in_silence_when_its_reader_leaves(folder, unread):
    pipes = {"stdin": subprocess.PIPE, "stdout": unread, "stderr": subprocess.PIPE}
    with subprocess.Popen(command(74, "--dir", folder), **pipes) as process:
        os.write(process.stdin.fileno(), b"a text\n")  # and stdin stays open
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("redirection", ["<&-", "text >&-", "text 2>&-", "<&- >&- 2>&-"])
def test_closed_streams_give_no_traceback(folder, redirection):
    done = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *command(74, "--dir", folder)], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_results_that_cannot_be_written_are_a_failure():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(command(71, "word"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: ") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("script", sorted(ROOT.glob("knock7*.py")), ids=lambda path: path.stem)
def test_ctrl_c_during_the_imports_is_quiet(script, tmp_path):
    (tmp_path / "dataclasses.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    done = subprocess.run([sys.executable, script], env=os.environ | {"PYTHONPATH": str(tmp_path)}, capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_importing_a_step_leaves_the_program_alone():
    program = "import gc, signal, knock71_stopwords; print(gc.isenabled(), signal.getsignal(signal.SIGINT))"
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == f"True {signal.default_int_handler}\n"
