"""Label the `text` column of Parquet files on Spark. Each executor needs sentiment-knocks and pyspark[sql].

Example spark-submit examples/label_on_spark.py data/theta.npy reviews.parquet labelled.parquet
"""

import sys
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import SparkSession, functions

from sentiment_knocks import TextClassifier

theta, source, destination = sys.argv[1:]
spark = SparkSession.builder.appName("label").getOrCreate()
model = spark.sparkContext.broadcast(TextClassifier.load(theta))  # sent to each executor once


def labelled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        predicted = model.value.predict(batch["text"].fill_null(""))
        yield batch.append_column("predicted", pa.array(predicted))


rows = spark.read.parquet(source)
with_label = rows.withColumn("predicted", functions.lit(model.value.predict([""]).tolist()[0]))
rows.mapInArrow(labelled, with_label.schema).write.parquet(destination)
