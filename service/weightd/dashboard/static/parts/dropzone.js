// A place to drop or choose a file.
import { useState } from "preact/hooks";
import { h } from "../lib/dom.js";

/** @param {{invitation: string, onFile(file: File): void}} props */
export function Dropzone({ invitation, onFile }) {
  const [over, setOver] = useState(false);
  const take = (file) => {
    setOver(false);
    if (file) onFile(file);
  };
  const onChange = ({ target }) => {
    take(target.files[0]);
    target.value = "";
  };
  return h(
    over ? "label.dropzone.over" : "label.dropzone",
    {
      onDragOver: () => setOver(true),
      onDragLeave: () => setOver(false),
      onDrop: (event) => take(event.dataTransfer.files[0]),
    },
    h("input.unseen", { type: "file", onChange }),
    h("strong", {}, invitation),
    h("span.note", {}, "or choose one: CSV, TSV, JSON, JSON Lines, xlsx, Parquet or .npy"),
  );
}

/** @param {Action} action @param {number} share */
export const uploadProgress = (action, share) =>
  action.busy && h("progress", { max: 1, value: share, "aria-label": "Upload" });
