// Form fields from a JSON Schema. A field's text is kept as typed, and read only when it is sent.
import { h } from "../lib/dom.js";
import { title } from "../lib/format.js";
import { plainly } from "../lib/words.js";
import { field, input, select } from "./controls.js";

const written = (value) =>
  value === undefined ? "" : typeof value === "string" ? value : JSON.stringify(value);

/** For most settings null means "choose for me". For lists with no default it means "none". */
const nullIsAValue = (schema) => !("default" in schema) && schema.type?.includes("array");

function control(name, schema, text, set) {
  const type = [schema.type].flat()[0];
  const usual = schema.default == null ? "automatic" : `${written(schema.default)} (default)`;
  const listed = type === "boolean" ? [true, false] : schema.enum?.filter((it) => it !== null);
  if (listed) {
    return select([["", usual], ...listed.map((it) => [written(it), written(it)])], text, set, {
      name,
    });
  }
  const inputmode = type === "integer" || type === "number" ? "decimal" : undefined;
  return input(text, set, { name, placeholder: usual, inputmode });
}

/** `edits` has the text of each field that was changed, and `saved` the values of the others. */
export function schemaFields(properties, saved, edits, setEdits) {
  const fields = Object.entries(properties).map(([name, schema]) => {
    const value = nullIsAValue(schema) ? saved[name] : (saved[name] ?? undefined);
    const set = (text) => setEdits({ ...edits, [name]: text });
    const own = control(name, schema, edits[name] ?? written(value), set);
    return field(title(name), own, plainly(schema.description).replaceAll("`", ""));
  });
  return h("div.fields", {}, fields);
}

/** The edited settings. An emptied field gets the value that brings its default back. */
export function editedValues(properties, edits) {
  const read = (schema, text) => {
    if (!text) return nullIsAValue(schema) ? "auto" : null;
    try {
      return [schema.type].flat()[0] === "string" ? text : JSON.parse(text);
    } catch {
      // A plain word, or something that the service will refuse in its own words.
      return text;
    }
  };
  return Object.fromEntries(
    Object.entries(edits).map(([name, text]) => [name, read(properties[name], text.trim())]),
  );
}
