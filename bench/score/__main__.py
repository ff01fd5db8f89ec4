"""Reruns published measurements on the simulated GPU, and prints the errors."""

import argparse
import importlib
from pathlib import Path

# A table is a module NAME_rows, with a function `score`.
TABLES = sorted(path.stem.removesuffix("_rows") for path in Path(__file__).parent.glob("*_rows.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev score", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of: {', '.join(TABLES)}")
    parser.add_argument(
        "--tuning", action="store_true", help="the rows for tuning, and not those kept apart"
    )
    options = parser.parse_args()
    for table in options.tables:
        if table not in TABLES:
            parser.error(f"'{table}' is not one of: {', '.join(TABLES)}")
    for table in options.tables or TABLES:
        importlib.import_module(f"score.{table}_rows").score(options.tuning)


main()
