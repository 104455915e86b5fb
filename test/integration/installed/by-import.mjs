import usePackage from "./use-package.cjs";

console.log(JSON.stringify(await usePackage((name) => import(name))));
