// Forms of a tool's schema for a server that refused it. They only loosen: the loop validates against the original.
import { isObject } from "../../core/json.js";
import type { JsonSchema } from "../../core/model.js";
import { objectRoot } from "../mend/object-root.js";
import { propertiesOf, referenced, requiredOf } from "../mend/schema-walk.js";

/** References that share references grow exponentially when they are written out. */
const MAX_INLINED = 256;
/** The model is told of these in the description. */
const TOLD =
  "default format pattern minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems".split(
    " ",
  );

/** In the keywords that every server knows: no references, one type for each node, and only strings in an `enum`. */
export function portableSchema(schema: JsonSchema): JsonSchema {
  let inlined = 0;
  const convert = (given: unknown, within: readonly JsonSchema[]): JsonSchema => {
    if (!isObject(given)) return {};
    const { $ref, allOf, ...own } = given;
    const target = referenced($ref, schema);
    if (target && (within.includes(target) || ++inlined > MAX_INLINED)) {
      return convert({ type: target.type, description: own.description }, within);
    }
    if (target) return convert(merged({ ...own, allOf }, target), [...within, target]);
    if (Array.isArray(allOf) && isObject(allOf[0])) {
      return convert(merged({ ...own, allOf: allOf.slice(1) }, allOf[0]), within);
    }
    return plainNode(own, (child) => convert(child, within));
  };
  return convert(objectRoot(schema), [schema]);
}

/** The fields at the top with their types and nothing else. The model reads the whole schema in the description. */
export function bareSchema(schema: JsonSchema): JsonSchema {
  const portable = portableSchema(schema);
  const typeAlone = (node: unknown): JsonSchema => {
    const { type, items, anyOf } = isObject(node) ? node : ({} as JsonSchema);
    if (Array.isArray(anyOf)) return typeAlone(anyOf.find((member) => member.type !== "null"));
    // The loop turns text into the number, list or object that a field wants.
    return type === "array" ? { type, items: typeAlone(items) } : { type: type ?? "string" };
  };
  const fields = Object.entries(propertiesOf(portable)).map(([name, field]) => [name, typeAlone(field)]);
  return {
    type: "object",
    description: `The arguments must fit this JSON Schema: ${JSON.stringify({ ...schema, $schema: undefined })}`,
    properties: Object.fromEntries(fields),
    required: portable.required,
  };
}

function merged(own: JsonSchema, base: JsonSchema): JsonSchema {
  const all = { ...base, ...own, allOf: [base.allOf ?? [], own.allOf ?? []].flat() };
  if (!own.properties && !base.properties) return all;
  const properties = { ...propertiesOf(base), ...propertiesOf(own) };
  return { ...all, properties, required: [...requiredOf(base), ...requiredOf(own)] };
}

function plainNode(node: JsonSchema, convert: (child: unknown) => JsonSchema): JsonSchema {
  const values: unknown[] | undefined =
    "const" in node ? [node.const] : Array.isArray(node.enum) ? node.enum : undefined;
  const listed = values?.length && values.every((value) => typeof value === "string" && value) ? values : undefined;
  const rules = TOLD.filter((keyword) => keyword in node).map(
    (keyword) => `(${keyword}: ${JSON.stringify(node[keyword])})`,
  );
  if (values && !listed) rules.push(`(one of: ${JSON.stringify(values)})`);
  const description =
    [typeof node.description === "string" ? node.description : [], rules].flat().join(" ") || undefined;

  const members = node.anyOf ?? node.oneOf;
  if (Array.isArray(members) && !node.properties) return { description, anyOf: members.map(convert) };
  const type = node.type ?? impliedType(node, values?.[0]);
  const typed = (one: unknown): JsonSchema => {
    if (one === "array") return { type: one, items: node.prefixItems ? {} : convert(node.items) };
    const hasFields = Object.keys(propertiesOf(node)).length + requiredOf(node).length > 0;
    if (one !== "object" || !hasFields) return { type: one, enum: one === "string" ? listed : undefined };
    const fields = Object.entries(propertiesOf(node)).map(([name, field]) => [name, convert(field)]);
    // A name that is required and not described may hold anything.
    const unlisted = requiredOf(node).filter((name) => !Object.hasOwn(propertiesOf(node), name));
    const properties = Object.fromEntries([...fields, ...unlisted.map((name) => [name, {}])]);
    const required = [...new Set(requiredOf(node))];
    return { type: one, properties, required: required.length > 0 ? required : undefined };
  };
  const plain = Array.isArray(type) ? { description, anyOf: type.map(typed) } : { ...typed(type), description };
  return Object.fromEntries(Object.entries(plain).filter(([, value]) => value !== undefined));
}

function impliedType(node: JsonSchema, sample: unknown): string | undefined {
  if (node.properties) return "object";
  if (node.items || node.prefixItems) return "array";
  return ["string", "number", "boolean"].find((type) => type === typeof sample);
}
