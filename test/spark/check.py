"""Run by run.js. Holds the example to its word, with a task that fails once after it has been given IDs."""
import os
import runpy
import sys

from pyspark import TaskContext
from pyspark.sql import SparkSession

example, url, folder = sys.argv[1:]
ROWS = 400_000
write_with_ids = runpy.run_path(example)["write_with_ids"]
spark = SparkSession.builder.master("local[2,2]").getOrCreate()
failure_note = f"{folder}/failed"


def fail_once(batches):
    task = TaskContext.get()
    for index, batch in enumerate(batches):
        if (task.partitionId(), task.attemptNumber(), index) == (1, 0, 8):
            open(failure_note, "x").close()
            raise RuntimeError("This task fails once.")
        yield batch


rows = spark.range(0, ROWS, numPartitions=4).selectExpr("id AS n", "sha2(string(id), 512) AS text")
rows.write.parquet(f"{folder}/input")
result = write_with_ids(rows.mapInArrow(fail_once, rows.schema), f"{folder}/retried", url)

assert os.path.exists(failure_note), "no task failed"
counts = tuple(result.selectExpr("count(*)", "count(DISTINCT id)", "count(DISTINCT n)").first())
assert counts == (ROWS, ROWS, ROWS), counts
first, second = (sorted(map(tuple, result.select("n", "id").collect())) for _ in range(2))
assert first == second, "a second action saw other IDs"
assert write_with_ids(rows.where("n < 0"), f"{folder}/empty", url).count() == 0
print(ROWS)
