// For the clients that choose the window with which a model is loaded.
import * as s from "../core/shape.js";

/** Room for tools and some files. The attention cache of a usual 8B model takes 2 GiB at this size. */
export const DEFAULT_WINDOW = 16_384;

export const windowShape: s.Shape = (value) => (value === Infinity ? undefined : s.positive(value));
