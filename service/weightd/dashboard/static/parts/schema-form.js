// Form fields from a JSON Schema.
import { h, select } from "../lib/dom.js";
import { title } from "../lib/format.js";

const prose = (text = "") =>
  text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
const written = (value) =>
  value === undefined ? "" : typeof value === "string" ? value : JSON.stringify(value);

/** For most settings null means "choose for me". For lists with no default it means "none". */
export const nullIsAValue = (schema) => !("default" in schema) && schema.type?.includes("array");

/** A control, and how to read it: undefined leaves the setting to the service. */
function control(name, schema, value) {
  const type = [schema.type].flat()[0];
  const usual = schema.default == null ? "auto" : `${written(schema.default)} (default)`;
  const listed =
    type === "boolean" ? [true, false] : schema.enum?.filter((option) => option !== null);
  if (listed) {
    const options = [["", usual], ...listed.map((option, place) => [place, written(option)])];
    const input = select(options, listed.indexOf(value), { name });
    return [input, () => listed[input.value]];
  }
  if (type === "integer" || type === "number") {
    const bounds = {
      min: schema.minimum,
      max: schema.maximum,
      step: type === "integer" ? 1 : "any",
    };
    const input = h("input", { name, type: "number", placeholder: usual, value, ...bounds });
    return [input, () => (input.value === "" ? undefined : input.valueAsNumber)];
  }
  const input = h("input", { name, placeholder: usual, value: written(value) });
  const read = () => {
    const text = input.value.trim();
    try {
      return type === "string" ? text || undefined : JSON.parse(text);
    } catch {
      // A plain word, or something that the service will refuse in its own words.
      return text || undefined;
    }
  };
  return [input, read];
}

/** An element whose `values()` are the settings that are filled in. */
export function schemaFields(schema, given = {}) {
  const fields = Object.entries(schema.properties).map(([name, property]) => {
    const value = nullIsAValue(property) ? given[name] : (given[name] ?? undefined);
    const [input, read] = control(name, property, value);
    return {
      name,
      read,
      element: h(
        "label.field",
        {},
        title(name),
        input,
        h("small", {}, prose(property.description)),
      ),
    };
  });
  const values = () =>
    Object.fromEntries(
      fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined),
    );
  return Object.assign(
    h(
      "div.fields",
      {},
      fields.map((field) => field.element),
    ),
    { values },
  );
}

export const folded = (summary, ...content) => h("details", {}, h("summary", {}, summary), content);
