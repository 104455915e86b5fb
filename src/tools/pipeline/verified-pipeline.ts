import * as s from "../../core/shape.js";
import type { Middleware } from "../middleware.js";
import { type MemoizeOptions, memoize } from "./memoize.js";
import { type OutputCapOptions, outputCap } from "./output-cap.js";
import { type VerifyOptions, verify } from "./verify.js";

/** The options of each of its three middlewares. */
export interface VerifiedPipelineOptions {
  readonly outputCap?: OutputCapOptions | undefined;
  readonly verify?: VerifyOptions | undefined;
  readonly memoize?: MemoizeOptions | undefined;
}

const optionsShape = s.options({}, { outputCap: s.anyObject, verify: s.anyObject, memoize: s.anyObject });

/** The default pipeline, outermost first: `outputCap`, `verify`, `memoize`. */
export function verifiedPipeline(options: VerifiedPipelineOptions = {}): Middleware[] {
  s.check(options, optionsShape, "verifiedPipeline options");
  return [outputCap(options.outputCap), verify(options.verify), memoize(options.memoize)];
}
