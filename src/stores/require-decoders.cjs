// Loads each on first use without an await. Bundlers follow only a literal `require` in a CommonJS file.
module.exports = {
  chardet: () => require("chardet"),
  iconv: () => require("iconv-lite"),
};
