// Leaflet rounds its centre to whole pixels. Far out a pixel is hundreds of chunks, so zooming out
// and back in would land somewhere else. This map keeps the centre that it was given.

import * as L from "leaflet";

const ROUNDING_PIXELS = 2;
const { getCenter, setView } = L.Map.prototype;

export const ExactMap = L.Map.extend({
  setView(centre, zoom, options) {
    // Leaflet ignores the call in that case.
    if (!this._animatingZoom) this.givenCentre = L.latLng(centre);
    return setView.call(this, centre, zoom, options);
  },

  getCenter() {
    const rounded = getCenter.call(this);
    const { x, y } = this.project(this.givenCentre).subtract(this.project(rounded));
    const wasMoved = Math.max(Math.abs(x), Math.abs(y)) >= ROUNDING_PIXELS;
    return wasMoved ? rounded : this.givenCentre.clone();
  },

  /** The wheel calls this, with the pointer's point in the container. */
  setZoomAround(point, zoom, options) {
    const offset = point.subtract(this.getSize().divideBy(2));
    const anchor = this.unproject(this.project(this.getCenter()).add(offset));
    const centre = this.unproject(this.project(anchor, zoom).subtract(offset), zoom);
    return this.setView(centre, zoom, { zoom: options });
  },
});
