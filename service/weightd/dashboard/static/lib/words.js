// The page's words for the API's terms.

export const KINDS = {
  perceptron: ["Predictor", "Learns to give your answers. It is quick, and you can correct it."],
  art: ["Groups", "Finds groups by itself, and tells you when a row fits none of them."],
  som: ["Map", "Lays the rows out so that similar ones are close, and names the regions."],
  rnn: ["Word-order predictor", "For short texts in which the order of words matters. Slower."],
  lda: ["Label plot", "Draws the rows along the directions that best tell labels apart."],
  pca: ["Overview plot", "Draws the rows along the directions in which they differ most."],
  pls: ["Predictor for spectra", "Predicts from many columns that rise and fall together."],
};

/** @param {string} kind */
export const kindName = (kind) => KINDS[kind]?.[0] ?? kind;

export const METRICS = {
  accuracy: "The share of rows that got exactly the right answer.",
  macro_f1: "How well labels are found, with rare ones counting as much as common ones.",
  micro_f1: "How well labels are found, over all rows. 100% is perfect.",
  calibration_error: "How far the stated probabilities are from the truth. 0 is best.",
  rmse: "The usual size of a miss, with large ones counting more.",
  mae: "The mean size of a miss.",
  r2: "The share of the differences between rows that is explained. 1 is perfect.",
  quantization_error: "How far rows lie from their unit. Lower is closer.",
  topographic_error: "The share of rows whose two nearest units are no neighbours.",
  variance_explained: "How much of the differences between rows the components keep.",
  novel_share: "The share of rows that are unlike the training rows.",
  novelty_auc: "How well faults are ranked above ordinary rows. 1 is perfect.",
  fault_recall: "The share of faults that are flagged.",
  false_alarms: "The share of ordinary rows that are flagged.",
  empty_units: "Units on which no row landed.",
  units: "How many categories were found.",
  error: "How badly the training rows are fitted. Lower is better.",
};

export const MEASURED_ON = {
  test: "the test set",
  held_out: "rows that were held out from learning",
  cross_validation: "rows that were each held out from learning in turn",
  taught: "taught rows, which are harder than most, so the true figures are better",
  training: "the rows that it learned, which flatters it",
};

/** @type {[RegExp, string][]} */
const PHRASES = [
  [/ needs an answer for each row:.*/, " needs answers. Say which column to predict."],
  [/ PUT rows to \S+/, " Add one under Data."],
  [/,? or set new_labels=accept/, ""],
  [/ Rows that a run trained on are taken back by .*/, " Forget the row under Data instead."],
  [/ Set `active_version`.*/, " Make one live under Versions."],
  [/`(label|target)_column`/g, "the column to predict"],
  [/ Send new rows to `learn`.*/, " Choose “Learn from them instead”, or “Label them later”."],
  [
    / To go back to that version's, set `active_version`.*/,
    " Under Versions, make the candidate live or delete it.",
  ],
  [/`ignore` names it/g, "you chose so"],
  [/`(text_column|category_columns|feature_columns|ignore)`/g, "the choice of roles"],
  [/\bactive version\b/g, "live version"],
];

/** A message of the service. Names of settings become the titles of their fields. */
export function plainly(message = "") {
  const phrased = PHRASES.reduce((text, [from, to]) => text.replace(from, to), message);
  return phrased.replace(/`([a-z]\w*)(?:=(\S+?))?`/g, (_, name, value) => {
    const words = `“${name.replaceAll("_", " ")}”`;
    return value ? `${words} to ${value}` : words;
  });
}
