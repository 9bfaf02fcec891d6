"""Gives every row of a Parquet dataset an ID from `flakepool serve`.

    spark-submit spark-ids.py http://127.0.0.1:8080 INPUT OUTPUT
"""
import json
import os
import sys
import time
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql.types import LongType, StructField, StructType

TRIES = 30


def take(url, token, count):
    """Returns new IDs. Asking again is always safe: the IDs of a lost answer are never used."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = Request(f"{url}/ids?count={count}&format=runs", headers=headers)
    for tries_left in reversed(range(TRIES)):
        try:
            with urlopen(request, timeout=30) as response:
                runs = json.load(response)["runs"]
            return np.concatenate([int(run["first"]) + np.arange(run["count"], dtype=np.int64) for run in runs])
        except (OSError, HTTPException) as error:
            is_refusal = isinstance(error, HTTPError) and error.code < 500
            if is_refusal or tries_left == 0:
                raise
            time.sleep(1)


def write_with_ids(frame, path, url, column="id"):
    """Writes the rows with their IDs, and returns them as read back, so that every later action sees the same IDs."""
    if column.lower() in (name.lower() for name in frame.columns):
        raise ValueError(f"The rows already have a column {column!r}. Rename it, or choose another for the IDs.")
    token = os.environ.get("FLAKEPOOL_TOKEN")

    def add_ids(batches):
        for batch in batches:
            if batch.num_rows > 0:
                ids = pa.array(take(url, token, batch.num_rows))
                yield pa.RecordBatch.from_arrays([ids, *batch.columns], [column, *batch.schema.names])

    schema = StructType([StructField(column, LongType()), *frame.schema.fields])
    # Spark keeps the files of one attempt at each task, and refuses a path that exists.
    frame.mapInArrow(add_ids, schema).write.parquet(path)
    return frame.sparkSession.read.parquet(path)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    url, source, target = sys.argv[1:]
    spark = SparkSession.builder.getOrCreate()
    print(write_with_ids(spark.read.parquet(source), target, url).count(), "rows have IDs")
