"""Streaming tables of nuclei to CSV, Parquet and GeoJSON, atomically."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dvcnn_lib.apply.formats.delimited import FORMULA
from dvcnn_lib.files import atomic

SIGNED_NUMBER = r"[+-][\d.,]+([eE][+-]?\d+)?"
GEOJSON_START = '{"type": "FeatureCollection", "features": ['


def _escaped(column: pd.Series) -> pd.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    is_formula = text.str.match(FORMULA, na=False)
    if not is_formula.any():
        return column
    is_number = text.str.fullmatch(SIGNED_NUMBER, na=False)
    return text.mask(is_formula & ~is_number, "'" + text)


def write_csv(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    """Write tables with the same columns as one."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(tables):
            header = list(_escaped(table.columns.to_series())) if number == 0 else False
            safe = pd.DataFrame({name: _escaped(column) for name, column in table.items()})
            safe.to_csv(file, index=False, header=header, lineterminator="\n")


def write_parquet(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    """Write one or more tables with the same columns as one."""
    import pyarrow as pa
    from pyarrow import parquet

    def convert(table: pd.DataFrame) -> pa.Table:
        text = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
        table = table.astype(dict.fromkeys(text, "string"))
        return pa.Table.from_pandas(table, preserve_index=False)

    converted = map(convert, tables)
    first = next(converted)
    with (
        atomic(path) as scratch,
        scratch.open("wb") as file,
        parquet.ParquetWriter(file, first.schema) as writer,
    ):
        writer.write_table(first)
        for table in converted:
            writer.write_table(table.cast(first.schema))


def write_geojson(path: Path, features: Iterable[str]) -> None:
    """Write a FeatureCollection, one feature to a line."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(GEOJSON_START)
        separator = "\n"
        for feature in features:
            file.write(separator + feature)
            separator = ",\n"
        file.write("\n]}\n")
