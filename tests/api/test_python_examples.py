"""The examples in the docs, and the one for Spark, run as they stand."""

import os
import re
import subprocess
import sys

import made_up
import pytest
from steps import ROOT, knock


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run(page, tmp_path):
    program = "\n".join(re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S))
    assert "TextClassifier" in program
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_two_spark_executors_give_the_labels_of_step_74(tmp_path):
    pytest.importorskip("pyspark")
    import pyarrow as pa
    from pyarrow import parquet

    made_up.trained(made_up.featurised(tmp_path, made_up.reviews(classes="abc")))
    texts = [*(text for _, text in made_up.reviews(200, "abc", seed=1)), "c1x1\nc1x2", "好", "", None]
    rows = pa.table({"row": range(len(texts)), "text": texts})
    parquet.write_to_dataset(rows, tmp_path / "source", max_rows_per_file=60, row_group_size=60)
    env = os.environ | {
        "PYTHONPATH": str(ROOT),
        "PYSPARK_PYTHON": sys.executable,
        "PYSPARK_SUBMIT_ARGS": "--master local-cluster[2,1,1024] --conf spark.ui.enabled=false pyspark-shell",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
    }
    command = [sys.executable, ROOT / "examples/label_on_spark.py", "theta.npy", "source", "labelled"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr

    labelled = parquet.read_table(tmp_path / "labelled").sort_by("row")
    answers = knock(74, "--dir", tmp_path, *(text or "" for text in texts)).stdout.splitlines()
    assert labelled["text"].to_pylist() == texts
    assert labelled["predicted"].to_pylist() == [answer.split("\t")[0] for answer in answers]
