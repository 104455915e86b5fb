// Bundlers follow only a literal `require` in a CommonJS file, and allow a missing package only inside `try`.
/** @returns {unknown} */
module.exports = function requireApi() {
  try {
    return require("@opentelemetry/api");
  } catch {
    return undefined;
  }
};
