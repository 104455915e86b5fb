// The build puts the package's code into this file.
const { parse } = require("yaml");

/**
 * Every scalar stays text, so that a skill named 007 keeps its name.
 * @param {string} text
 * @returns {unknown}
 */
module.exports = (text) => parse(text, { schema: "failsafe", uniqueKeys: false, logLevel: "error" });
