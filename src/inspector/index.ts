export { type InspectorAuthorization, type InspectorOptions, inspector } from "./handler.js";
