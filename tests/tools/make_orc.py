"""Writes ORC files, and Parquet files with the same and with other values. It prints the number of value columns."""

import random
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

# Before 1970, each number of trailing zeros in the nanoseconds is stored in another way.
NANOS = [-1, -1_500_000_000, -86_400_000_000_100, -999_999_000, 1_700_000_000_123_456_789]
YEARS = [datetime.min, datetime.max, datetime(1500, 6, 1, 1, 2, 3, 4), datetime(1970, 1, 1)]
COLUMNS = {
    "boolean": (pa.bool_(), [True, False]),
    "int8": (pa.int8(), [-128, 127]),
    "int16": (pa.int16(), [-(2**15), 2**15 - 1]),
    "int32": (pa.int32(), [-(2**31), 2**31 - 1]),
    "int64": (pa.int64(), [-(2**63), 2**63 - 1]),
    "float": (pa.float32(), [0.1, float("nan")]),
    "double": (pa.float64(), [0.1, float("-inf")]),
    "text": (pa.string(), ["", "é ", "\0"]),
    "binary": (pa.binary(), [b"", b"\xff"]),
    "date": (pa.date32(), [date(1, 1, 1), date(9999, 12, 31)]),
    "short": (pa.decimal128(5, 2), [Decimal("-999.99"), Decimal("0.10")]),
    "long": (pa.decimal128(38, 10), [Decimal("-" + "9" * 28 + "." + "9" * 10), Decimal("1e-10")]),
    "nanos": (pa.timestamp("ns"), NANOS),
    "zoned": (pa.timestamp("ns", "Asia/Kolkata"), NANOS),
    "years": (pa.timestamp("us"), YEARS),
    "list": (pa.list_(pa.timestamp("ns")), [[], [None], NANOS]),
    "lists": (pa.map_(pa.int8(), pa.list_(pa.list_(pa.int8()))), [[(1, [[2, 3], None])], [(1, None), (2, [[]])]]),
    "map": (pa.map_(pa.string(), pa.timestamp("us")), [[], [("a", YEARS[2]), ("b", None)]]),
    "struct": (
        pa.struct({"a": pa.list_(pa.int32()), "t": pa.timestamp("ns", "UTC")}),
        [{"a": None, "t": None}, {"a": [1], "t": NANOS[1]}],
    ),
}


def table(shift: int) -> pa.Table:
    columns = {"id": pa.array(range(6))}
    for name, (kind, values) in COLUMNS.items():
        cycle = [None, *values]
        columns[name] = pa.array([cycle[(row + shift) % len(cycle)] for row in range(6)], kind)
    return pa.table(columns)


for codec in ["uncompressed", "zlib", "snappy", "lz4", "zstd"]:
    orc.write_table(table(0), f"{codec}.orc", compression=codec)
pq.write_table(table(0), "same.parquet")
pq.write_table(table(1), "other.parquet")

random.seed(1)
times = [random.randrange(-(10**18), 10**18) // 10**zeros * 10**zeros for zeros in list(range(10)) * 2000]
many = pa.table({"id": range(len(times)), "t": pa.array(times, pa.timestamp("ns"))})
orc.write_table(many, "stripes.orc", stripe_size=100_000)
pq.write_table(many, "stripes.parquet")

# Lengths are stored as runs. This one is changed to claim a million million items for each list.
lists = pa.table({"id": range(7), "v": [[0] * length for length in [300, 1, 270, 2, 280, 3, 290]]})
orc.write_table(lists, "lists.orc")
stored = Path("lists.orc").read_bytes()
run = b"\x5e\x06\x01\x2c\x00\x01"
assert stored.count(run) == 1
Path("lists.orc").write_bytes(stored.replace(run, b"\x24\xff\xff\xff\xff\xff"))

union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1]), pa.array(["a"])])
orc.write_table(pa.table({"id": [1], "v": union}), "union.orc")
changes = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"]
orc.write_table(pa.table({name: [1] for name in changes}), "changes.orc")
print(len(COLUMNS))
