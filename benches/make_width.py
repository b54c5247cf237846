"""Usage: make_width.py PAIR_FOLDER OUT_FOLDER narrow|wide. Copies the pair with 3 columns, or with 36."""

import shutil
import sys
from pathlib import Path

import duckdb
from make_variant import UNCHANGED

COLUMNS = {
    "narrow": "order_id, status, amount",
    "wide": ", ".join(["*", *(f"{name} AS {name}_{copy}" for copy in range(3) for name in UNCHANGED)]),
}

if __name__ == "__main__":
    pair, folder = Path(sys.argv[1]), Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    for side in ("old", "new"):
        rows = duckdb.read_parquet(str(pair / f"{side}.parquet")).select(COLUMNS[sys.argv[3]])
        rows.write_parquet(str(folder / f"{side}.parquet"))
    shutil.copy(pair / "expected.json", folder)
