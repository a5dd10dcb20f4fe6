"""Time one of Banff's procedures in memory, and print its seconds. Run by a Python that has Banff."""

import sys
import time

import banff
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SHARED = {
    "unit_id": "id",
    "min_donors": 1,
    "percent_donors": 1,
    "seed": 1,
    "no_by_stats": True,
    "capture": None,
}


def donorimp(stays):
    stays = stays.select(["id", "sex", "age", "oldest", "charge", "distance"])
    gaps = stays.filter(pc.is_null(stays["age"]))["id"]
    status = pa.table({"id": gaps, "fieldid": ["age"] * len(gaps), "status": ["FTI"] * len(gaps)})
    job = {"by": "sex", "edits": "age <= oldest;", "must_match": "charge distance", "n": 50}
    return lambda: banff.donorimp(indata=stays, instatus=status, **job, **SHARED)


def massimp(stays):
    stays = stays.select(["id", "diagnosis", "sex", "age"])
    return lambda: banff.massimp(indata=stays, by="diagnosis sex", must_impute="age", random=True, **SHARED)


if __name__ == "__main__":
    table = pq.read_table(sys.argv[2])
    for name in ("id", "sex", "diagnosis"):
        table = table.set_column(table.column_names.index(name), name, table[name].cast(pa.string()))
    job = {"donorimp": donorimp, "massimp": massimp}[sys.argv[1]](table)
    start = time.perf_counter()
    filled = job().outdata.num_rows
    print(f"filled {filled} in", time.perf_counter() - start)
