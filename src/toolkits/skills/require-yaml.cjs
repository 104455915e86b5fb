// Loads it on first use without an await. Bundlers follow only a literal `require` in a CommonJS file.
module.exports = () => require("./yaml.cjs");
