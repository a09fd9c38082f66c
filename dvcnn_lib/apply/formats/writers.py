"""Streaming tables of nuclei to CSV, Parquet and GeoJSON, atomically."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dvcnn_lib.apply.formats.tables import FORMULA
from dvcnn_lib.files import atomic


def _as_text(column: pd.Series) -> pd.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    text = column.astype("string")
    risky = text.str.match(FORMULA, na=False)
    if not risky.any():
        return column
    return text.mask(
        risky & ~text.str.fullmatch(r"[+-][\d.,]+([eE][+-]?\d+)?", na=False), "'" + text
    )


def write_csv(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """Write tables with the same columns as one."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for number, chunk in enumerate(chunks):
            header = list(_as_text(chunk.columns.to_series())) if number == 0 else False
            safe = pd.DataFrame({name: _as_text(column) for name, column in chunk.items()})
            safe.to_csv(file, index=False, header=header, lineterminator="\n")


def write_parquet(path: Path, chunks: Iterable[pd.DataFrame]) -> None:
    """Write tables with the same columns as one."""
    import pyarrow as pa
    from pyarrow import parquet

    def convert(chunk: pd.DataFrame) -> pa.Table:
        text = {name: "string" for name in chunk if pd.api.types.is_string_dtype(chunk[name].dtype)}
        return pa.Table.from_pandas(chunk.astype(text), preserve_index=False)

    tables = map(convert, chunks)
    first = next(tables)
    with atomic(path) as scratch, parquet.ParquetWriter(scratch, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def write_geojson(path: Path, features: Iterable[str]) -> None:
    """Write a FeatureCollection, one feature to a line."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        file.writelines(
            f"{',' if number else ''}\n{feature}" for number, feature in enumerate(features)
        )
        file.write("\n]}\n")
