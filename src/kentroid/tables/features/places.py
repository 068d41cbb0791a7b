"""A latitude and a longitude as one position on the globe."""

from collections.abc import Sequence

import numpy as np

from kentroid.tables.features.columns import Column
from kentroid.tables.names import name_words

EARTH_RADIUS = 6371.0088  # The mean, in kilometres.
_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "lng", "long", "longitude"}


def is_in_range(latitude: Column, longitude: Column) -> bool:
    if latitude.kind != "number" or longitude.kind != "number":
        return False
    north, east = latitude.summary, longitude.summary
    return -90 <= north.low <= north.high <= 90 and -180 <= east.low <= east.high <= 360


def find_place(columns: Sequence[Column]) -> list[Column]:
    """The one pair whose names differ only in the words for latitude and longitude, if its values fit those."""

    def by_rest_of_name(words: set[str]) -> dict[tuple[str, ...], Column]:
        named = ((name_words(column.name), column) for column in columns)
        return {tuple(word for word in own if word not in words): column for own, column in named if words & set(own)}

    north, east = by_rest_of_name(_LATITUDE), by_rest_of_name(_LONGITUDE)
    pairs = [[north[rest], east[rest]] for rest in north if rest in east and is_in_range(north[rest], east[rest])]
    return pairs[0] if len(pairs) == 1 else []


def to_sphere(degrees: np.ndarray) -> np.ndarray:
    """From latitudes and longitudes in the last axis to vectors of length 1."""
    north, east = np.radians(degrees[..., 0]), np.radians(degrees[..., 1])
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north) + 0 * east], axis=-1)


def to_degrees(vectors: np.ndarray) -> np.ndarray:
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=-1))


def around(longitudes: np.ndarray, middle: float) -> np.ndarray:
    """The same longitudes, within 180° of `middle`."""
    return (longitudes - middle + 180) % 360 - 180 + middle
