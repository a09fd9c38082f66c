"""Streaming tables of nuclei to CSV, Parquet and GeoJSON, atomically."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import shapely

from dvcnn_lib import formulas
from dvcnn_lib.apply.formats import outlines
from dvcnn_lib.apply.formats.tables import GEOMETRY
from dvcnn_lib.files import atomic

GEOJSON_START = '{"type": "FeatureCollection", '
GEOJSON_FEATURES = '"features": ['  # ends the first line
GEOPARQUET = {
    "version": "1.1.0",
    "primary_column": GEOMETRY,
    "columns": {GEOMETRY: {"encoding": "WKB", "geometry_types": [], "crs": None}},  # not on Earth
}


def write_csv(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    """Write tables with the same columns as one."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for number, table in enumerate(tables):
            header = list(formulas.escaped(table.columns.to_series())) if number == 0 else False
            safe = pd.DataFrame({name: formulas.escaped(column) for name, column in table.items()})
            safe.to_csv(file, index=False, header=header, lineterminator="\n")


def write_parquet(path: Path, tables: Iterable[pd.DataFrame]) -> None:
    """Write one or more tables with the same columns as one. With outlines, as GeoParquet."""
    import pyarrow as pa
    from pyarrow import parquet

    def convert(table: pd.DataFrame) -> pa.Table:
        plain = table.drop(columns=GEOMETRY, errors="ignore")
        text = [name for name in plain if pd.api.types.is_string_dtype(plain[name].dtype)]
        plain = plain.astype(dict.fromkeys(text, "string"))
        columns = pa.Table.from_pandas(plain, preserve_index=False)
        if GEOMETRY not in table:
            return columns
        geometries = outlines.or_points(table[GEOMETRY].to_numpy(), table[["x", "y"]].to_numpy())
        columns = columns.append_column(GEOMETRY, pa.array(shapely.to_wkb(geometries), pa.binary()))
        metadata = columns.schema.metadata | {b"geo": json.dumps(GEOPARQUET)}
        return columns.replace_schema_metadata(metadata)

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


def write_geojson(path: Path, features: Iterable[str], mpp: float, model: str) -> None:
    """Write a FeatureCollection, one feature to a line. Its first line says how it was made."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(f'{GEOJSON_START}"mpp": {mpp}, "model": {json.dumps(model)}, {GEOJSON_FEATURES}')
        separator = "\n"
        for feature in features:
            file.write(separator + feature)
            separator = ",\n"
        file.write("\n]}\n")
