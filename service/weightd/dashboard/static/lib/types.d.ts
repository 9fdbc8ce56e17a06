// The shapes that the modules share. Only the type checker reads this file.

type Children = import("preact").ComponentChildren;
// biome-ignore lint/suspicious/noExplicitAny: a reply has the fields of its model's kind.
type Json = Record<string, any>;
type Label = string | number | boolean;

/** What a piece of work has to say, if anything. */
type Outcome = Promise<Children> | Promise<void>;

interface Columns {
  texts: string[];
  numbers: string[];
  categories: string[];
  targets: string[];
  label: string | null;
  multi_label: boolean;
  id: string | null;
}

interface Model {
  id: number;
  name: string;
  kind: string;
  description: string;
  params: Json;
  input: Json;
  defaults: Json;
  capture: { max_rows: number } | null;
  active_version: number | null;
}

interface Version {
  version: number;
  updates: number;
  run: number | null;
  created: string;
  input: Json;
  params: Json;
  columns: Columns;
  labels: Label[];
  units: number;
  features: number;
  metrics: Json;
}

/** What every tab of a model knows. */
interface View {
  path: string;
  model: Model;
  kind: Json;
  inputSchema: Json;
  version: Version | null;
  /** The first unit, whose fields say which tabs apply. */
  unit: Json | null;
  /** Changes whenever what the page has loaded is out of date. */
  stamp: string;
  /** How often the page has called `refresh`, and has closed a table of rows. */
  turn: number;
  closedTables: number;
  colorOf(label: unknown): string;
  refresh(): Promise<void>;
  showRows(title: string, filter: Json): void;
}

interface TrainedView extends View {
  version: Version;
}

interface Loading<T> {
  data?: T;
  error?: Error;
  busy: boolean;
  reload(): void;
}

interface Action {
  busy: boolean;
  message?: Children;
  error?: Error;
  run(work: () => Outcome): Promise<void>;
}

interface Sending {
  body?: Json | File;
  options?: Json;
  signal?: AbortSignal;
  onProgress?(share: number): void;
}

interface Line {
  name: string;
  color: string;
  x: number[];
  y: (number | null)[];
  dashed?: boolean;
}

interface Point {
  x: number;
  y: number;
  color: string;
  name: string;
  /** The `_number` of its stored row. */
  row?: number;
  novel?: boolean;
}
