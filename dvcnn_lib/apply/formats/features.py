"""Writing nuclei as QuPath's detections."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from PIL import ImageColor
from shapely.geometry import mapping, shape

from dvcnn_lib.apply.formats import ids, outlines
from dvcnn_lib.apply.formats.geojson import CENTRE, GEOMETRY_KEYS, Json, measurements, repaired
from dvcnn_lib.apply.formats.tables import AREA, GEOMETRY, REGION, RESULT_COLUMNS, RUN_COLUMNS
from dvcnn_lib.data.colours import colours

#: Properties of a given feature that ours replace.
REPLACED = ("object_type", "color", "colorRGB", "measurements", "metadata", CENTRE)
GIVEN_DECIMALS = 6  # of a position that the user gave


def _joined(*parts: str | pa.Array) -> pa.Array:
    """Each row's text, from texts that all the rows share and arrays with a value for each."""
    return pc.binary_join_element_wise(*(pc.cast(part, pa.string()) for part in parts), "")


def _quoted(column: pd.Series) -> pa.Array:
    """Each text of a column that has few different ones, as JSON."""
    numbers, texts = pd.factorize(column)
    return pa.array([json.dumps(text) for text in texts], pa.string()).take(numbers)


def _pairs(xy: np.ndarray) -> pa.Array:
    return _joined("[", pa.array(xy[:, 0]), ",", pa.array(xy[:, 1]), "]")


def _geometry_texts(geometries: np.ndarray, origin: np.ndarray) -> pa.Array:
    """Each geometry as JSON, counted from `origin`. Shapely alone takes several times as long."""

    def shifted(xy: np.ndarray) -> np.ndarray:
        return np.asarray((xy - origin).round(GIVEN_DECIMALS))

    counts = shapely.get_num_coordinates(geometries)
    corners = _pairs(shifted(shapely.get_coordinates(geometries)))
    lists = pc.binary_join(pa.ListArray.from_arrays(np.append(0, counts.cumsum()), corners), ",")
    kinds = shapely.get_type_id(geometries)
    is_point = kinds == shapely.GeometryType.POINT
    texts = pc.if_else(
        is_point,
        _joined('{"type": "Point", "coordinates": ', lists, "}"),
        _joined('{"type": "Polygon", "coordinates": [[', lists, "]]}"),
    )

    has_several_rings = ~is_point & (kinds != shapely.GeometryType.POLYGON)
    has_several_rings |= shapely.get_num_interior_rings(geometries) > 0
    others = shapely.to_geojson(shapely.transform(geometries[has_several_rings], shifted))
    return pc.replace_with_mask(texts, has_several_rings, pa.array(others, pa.string()))


def _without_nulls(values: Json) -> Json:
    """QuPath rejects a whole file for one null."""
    return {name: value for name, value in values.items() if value is not None}


def _given_feature(text: str) -> Json:
    """The user's feature, without what QuPath would refuse."""
    item = _without_nulls(json.loads(text))
    for key in GEOMETRY_KEYS:
        if key in item and "Polygon" in item[key]["type"]:
            outline = shape(item[key])
            if not outline.is_valid:
                item[key] = mapping(repaired(outline))
    return item


def _properties(item: Json, computed: Json, measured: Json, own: Json) -> Json:
    """`own` has the user's id and columns. Without any, there is no `metadata` to upset 0.5."""
    given = _without_nulls(item.get("properties", {}))
    properties = {name: value for name, value in given.items() if name not in REPLACED}
    kept = {
        name: value
        for name, value in _without_nulls(measurements(given)).items()
        if name not in measured
    }
    metadata = {
        name: str(value)
        for name, value in own.items()
        if not _is_blank(value) and name not in properties and name not in kept
    }
    properties["objectType"] = "cell" if "nucleusGeometry" in item else "detection"
    properties |= computed
    properties["measurements"] = kept | measured
    if metadata:
        properties["metadata"] = metadata
    return properties


def _is_blank(value: Any) -> bool:
    return np.ndim(value) == 0 and (pd.isna(value) or value == "")


def _records(table: pd.DataFrame) -> Iterator[Json]:
    for values in zip(*(table[name].tolist() for name in table), strict=True):
        yield dict(zip(table.columns, values, strict=True))


@dataclass(frozen=True, eq=False)
class Features:
    """Turns the prediction tables of one image into the text of a feature for each row."""

    image: str
    origin: np.ndarray  # QuPath's, in our coordinates
    classes: list[str]
    has_areas: bool  # whether the column of that name is ours, and not the user's
    has_regions: bool  # likewise

    @cached_property
    def _classifications(self) -> dict[str, Json]:
        palette = colours(self.classes)
        return {name: {"name": name, "color": ImageColor.getrgb(palette[name])} for name in palette}

    @property
    def _measured(self) -> list[str]:
        """The columns that become measurements."""
        return [f"p_{name}" for name in self.classes] + ([AREA] if self.has_areas else [])

    def _centres(self, table: pd.DataFrame) -> np.ndarray:
        return np.asarray((table[["x", "y"]].to_numpy(float) - self.origin).round(GIVEN_DECIMALS))

    def _geometries(self, table: pd.DataFrame) -> pa.Array:
        xy = table[["x", "y"]].to_numpy(float)
        return _geometry_texts(outlines.or_points(table[GEOMETRY].to_numpy(), xy), self.origin)

    def found(self, table: pd.DataFrame) -> list[str]:
        """Of nuclei that we found. There may be millions, so each step takes a whole column."""
        number = pc.utf8_lpad(pa.array(table.id.to_numpy()).cast(pa.string()), ids.DIGITS, "0")
        classifications = pa.array([json.dumps(value) for value in self._classifications.values()])
        classification = classifications.take(pd.Index(self.classes).get_indexer(table["class"]))

        parts = ['{"type": "Feature", "id": "', ids.prefix(self.image), number]
        parts += ['", "geometry": ', self._geometries(table)]
        parts += [', "properties": {"objectType": "detection", "classification": ', classification]
        if self.has_areas:
            parts += [f', "{CENTRE}": ', _pairs(self._centres(table))]
        if self.has_regions:
            parts += [f', "{REGION}": ', _quoted(table[REGION])]
        before = ', "measurements": {'
        for name in self._measured:
            parts += [f"{before}{json.dumps(name)}: ", pa.array(table[name].to_numpy())]
            before = ", "
        return list(_joined(*parts, "}}}").to_pylist())

    def given(self, tables: Iterable[pd.DataFrame], given: pd.DataFrame) -> Iterator[str]:
        """Of the user's nuclei, whose `feature` and `has_id` are in `given` by the same index."""
        uses: Counter[str] = Counter()  # QuPath needs unique ids, and users' may repeat
        for table in tables:
            known = given.loc[table.index, ["feature", "has_id"]].assign(
                geometry=self._geometries(table).to_pylist(), centre=self._centres(table).tolist()
            )
            rows = _records(table.drop(columns=[GEOMETRY, *RUN_COLUMNS]))
            for row, source in zip(rows, _records(known), strict=True):
                identity = str(row["id"])
                uses[identity] += 1
                unique = identity if uses[identity] == 1 else f"{identity}/{uses[identity]}"
                yield json.dumps(self._feature(row, source, ids.to_uuid(self.image, unique)))

    def _feature(self, row: Json, source: Json, uuid: str) -> Json:
        text = source["feature"]
        item = _given_feature(text) if text else {"geometry": json.loads(source["geometry"])}
        computed = {"classification": self._classifications[row["class"]]}
        if item["geometry"]["type"] != "Point":
            computed[CENTRE] = source["centre"]
        if self.has_regions:
            computed[REGION] = row.pop(REGION)
        measured = {name: row.pop(name) for name in self._measured}
        measured = {name: value for name, value in measured.items() if not np.isnan(value)}

        own = {name: value for name, value in row.items() if name not in RESULT_COLUMNS}
        if source["has_id"] and uuid not in (row["id"], item.get("id")):
            own = {"id": row["id"]} | own
        properties = _properties(item, computed, measured, own)
        return item | {"type": "Feature", "id": uuid, "properties": properties}
