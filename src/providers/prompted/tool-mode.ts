import * as s from "../../core/shape.js";

/**
 * How tools reach the model. `"native"` leaves that to its chat template, and `"prompted"` describes them in the system
 * prompt. `"auto"` is `"prompted"` only where the server discloses that the template has no tools. Where it lists
 * them but drops calls from the history, `"auto"` writes earlier calls there as text, in the template's own form.
 */
export type ToolMode = "auto" | "native" | "prompted";

export const toolModeShape: s.Shape = s.oneOf("auto", "native", "prompted");
