const usePackage = require("./use-package.cjs");

usePackage(require).then((report) => console.log(JSON.stringify(report)));
