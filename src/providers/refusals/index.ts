export { Learner, type QuirkRule, type Written } from "./learner.js";
export type { Fields, Lessons } from "./lessons.js";
