"""Where a raster lies on a map, as a GeoTIFF says it."""

from dataclasses import dataclass, replace
from typing import Self

PIXEL_SCALE, TIE_POINT, TRANSFORMATION = 33550, 33922, 34264
GEO_KEYS, GEO_NUMBERS, GEO_TEXTS = 34735, 34736, 34737
GDAL_METADATA, GDAL_NO_DATA = 42112, 42113

_MODEL_TYPE, _PROJECTED, _GEOGRAPHIC = 1024, 1, 2
_METRES_A_DEGREE = 111_320


@dataclass(frozen=True)
class Georeference:
    transform: tuple[float, float, float, float, float, float]
    """Pixel (i, j) lies at easting a·i + b·j + c, and northing d·i + e·j + f."""
    keys: tuple[int, ...] = ()
    numbers: tuple[float, ...] = ()
    texts: str = ""
    """These three are the GeoTIFF's tags for its coordinate system, which pass through unread."""

    @property
    def is_on_earth(self) -> bool:
        return self._model_type in (_PROJECTED, _GEOGRAPHIC)

    @property
    def pixel_metres(self) -> float:
        """From one row to the next."""
        _, b, _, _, e, _ = self.transform
        return abs(complex(b, e)) * (_METRES_A_DEGREE if self._model_type == _GEOGRAPHIC else 1)

    def of_part(self, x: int, y: int, step: int) -> Self:
        """For every `step`th pixel from (x, y) on."""
        a, b, c, d, e, f = self.transform
        east, north = a * x + b * y + c, d * x + e * y + f
        return replace(self, transform=(a * step, b * step, east, d * step, e * step, north))

    @property
    def _model_type(self) -> int | None:
        return dict(zip(self.keys[4::4], self.keys[7::4], strict=False)).get(_MODEL_TYPE)
