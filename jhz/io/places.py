"""Where the rows of a table lie along a transect: from distances, coordinates or a site table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jhz.errors import InputError, listing
from jhz.io.tables import Columns, Table, TableSource, read_table

SITE = (
    *("site", "site_id", "site_name", "locality", "locality_id", "location", "location_id", "loc"),
    *("population", "pop", "pop_id", "deme"),
)
DISTANCE = (
    *("distance", "dist", "distance_km", "dist_km", "km", "distance_m", "dist_m"),
    *("transect_distance", "transect_km", "transect_position"),
)
LATITUDE = ("latitude", "lat", "decimal_latitude")
LONGITUDE = ("longitude", "lon", "long", "lng", "decimal_longitude")
EARTH_RADIUS = 6371.0088
"""The mean, in km."""


@dataclass(frozen=True)
class Layout:
    """What a user says about places; see `jhz.fit_geoclines`."""

    distance_column: str | None = None
    site_column: str | None = None
    sites: TableSource | None = None
    transect: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.transect is None:
            return
        if len(self.transect) != 4 or not (np.abs(self.transect) <= [90, 360, 90, 360]).all():
            raise InputError("A transect is a latitude and a longitude for each of its two ends.")
        if self.distance_column:
            raise InputError("Give either a transect to project on or a distance column, not both.")

    def columns(self) -> Columns:
        """The optional columns that `locate` uses."""
        return {
            "distance": [self.distance_column] if self.distance_column else DISTANCE,
            "site": [self.site_column] if self.site_column else SITE,
            "latitude": LATITUDE,
            "longitude": LONGITUDE,
        }


class Places(NamedTuple):
    """Each row's distance (NaN if it has none), and the ends of any transect projected on."""

    distance: np.ndarray
    ends: list[float] | None = None


def locate(table: Table, layout: Layout) -> Places:
    """The places of a table that was read with `layout.columns()`."""
    if layout.site_column and "site" not in table.headers:
        table.column(layout.site_column)  # Refuses, and lists the headers.
    if layout.sites is None:
        return _own_places(table, layout)
    if "site" not in table.headers:
        raise InputError(f"{table.name} has no site column; name it with --site-column.")
    wanted = dict(layout.columns())
    sites = read_table(layout.sites, {"site": [*wanted.pop("site"), *SITE, "name", "id"]}, wanted)
    sites.check_unique("site")
    distance, ends = _own_places(sites, layout)
    rows = pd.Index(sites.cells["site"]).get_indexer(pd.Index(table.cells["site"]))
    if (rows < 0).all():
        raise InputError(
            f"No site of {table.name} ({listing(table.cells['site'].unique(), 3)}) is in "
            f"{sites.name} ({listing(sites.cells['site'], 3)}); make the names agree."
        )
    return Places(np.where(rows < 0, np.nan, distance[rows]), ends)


def _own_places(table: Table, layout: Layout) -> Places:
    if layout.distance_column and "distance" not in table.headers:
        table.column(layout.distance_column)
    if "distance" in table.headers and layout.transect is None:
        return Places(table.numbers("distance", missing=True))
    if not {"latitude", "longitude"} <= table.headers.keys():
        lack = "latitude and longitude" if layout.transect else "distance, nor coordinates"
        raise InputError(
            f"{table.name} has no {lack}; it has {table.listed_headers()}. Name the column with "
            "--distance-column, or give a table of sites with --sites."
        )
    latitude = table.numbers("latitude", low=-90, high=90, missing=True)
    longitude = table.numbers("longitude", low=-180, high=360, missing=True)
    return project(latitude, longitude, layout.transect)


def project(
    latitude: np.ndarray, longitude: np.ndarray, ends: Sequence[float] | None = None
) -> Places:
    """Kilometres along the great circle through two `ends`, from the first.

    By default the circle is the one closest to the points, and runs from the first of them
    eastwards, or northwards if it lies nearer to north and south.
    """
    points = _vectors(latitude, longitude)
    known = np.unique(points[np.isfinite(points).all(1)], axis=0)
    if len(known) < 2:
        return Places(0 * (latitude + longitude))
    if ends is None:
        start, along = np.linalg.svd(known, full_matrices=False)[2][:2]
        start *= np.sign(start @ known.sum(0))
        east = np.cross([0, 0, 1], start)
        along *= np.sign(max(along @ east, along @ np.cross(start, east), key=abs)) or 1
    else:
        start, end = _vectors(np.array(ends[::2]), np.array(ends[1::2]))
        along = end - (end @ start) * start
        if np.linalg.norm(along) < 1e-9:
            raise InputError("The transect's ends must be neither the same place nor opposite.")
        along /= np.linalg.norm(along)
    angle = np.arctan2(points @ along, points @ start)
    if ends is None:
        first, last = np.nanmin(angle), np.nanmax(angle)
        cosines = np.cos([first, last])
        sines = np.sin([first, last])
        x, y, z = np.outer(start, cosines) + np.outer(along, sines)
        ends = np.degrees(np.c_[np.arcsin(z), np.arctan2(y, x)]).ravel().tolist()
        angle -= first
    return Places(np.round(EARTH_RADIUS * angle, 6), list(ends))


def _vectors(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    north, east = np.radians(latitude), np.radians(longitude)
    return np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
