// A place to drop or choose a file.
import { h } from "../lib/dom.js";

export function dropzone(invitation, onfile) {
  const take = (file) => {
    zone.classList.remove("over");
    if (file) onfile(file);
    input.value = "";
  };
  const input = h("input.unseen", { type: "file", onchange: () => take(input.files[0]) });
  const events = {
    ondragover: () => zone.classList.add("over"),
    ondragleave: () => zone.classList.remove("over"),
    ondrop: (event) => take(event.dataTransfer.files[0]),
  };
  const formats = h(
    "span.note",
    {},
    "or choose one: CSV, TSV, JSON, JSON Lines, xlsx, Parquet or .npy",
  );
  const zone = h("label.dropzone", events, input, h("strong", {}, invitation), formats);
  return zone;
}
