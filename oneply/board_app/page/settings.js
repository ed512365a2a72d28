// The choices in each mode's form, which the address and the browser both keep.

import { byId } from "./dom.js";

const STORED = "oneply-settings";
const FORMS = { play: "new-game", analyse: "analysis-settings", review: "review-settings" };
const TIME_CONTROL = /^[1-9]\d{0,4}\+\d{1,3}$/;

const fieldsOf = (mode) => [...byId(FORMS[mode]).elements].filter(({ name, type }) => name && type !== "checkbox");

export class Settings {
  #defaults = {};

  // Make it once the forms have their options.
  constructor() {
    for (const mode of Object.keys(FORMS)) {
      byId(FORMS[mode]).reset();
      for (const { name, value } of fieldsOf(mode)) this.#defaults[name] = value;
    }
    const stored = JSON.parse(sessionStorage.getItem(STORED) ?? localStorage.getItem(STORED)) ?? {};
    for (const mode of Object.keys(FORMS)) this.apply(mode, stored);
  }

  // The first field, and the others that were changed.
  of(mode) {
    const shown = fieldsOf(mode).filter(({ name, value }, place) => !place || value !== this.#defaults[name]);
    return Object.fromEntries(shown.map(({ name, value }) => [name, value]));
  }

  // Returns the values that no option has, as when the server has other players now.
  apply(mode, values) {
    const fields = fieldsOf(mode);
    if (!fields.some(({ name }) => name in values)) return [];
    return fields.flatMap((field) => {
      const value = values[field.name] ?? this.#defaults[field.name];
      const isOffered = !field.options || [...field.options].some((option) => option.value === value);
      if (!isOffered && field.name === "clock" && TIME_CONTROL.test(value))
        field.append(new Option(`${value} s`, value));
      field.value = value;
      if (field.selectedIndex !== -1) return [];
      field.value = this.#defaults[field.name];
      return [value];
    });
  }

  save() {
    const text = JSON.stringify(Object.assign({}, ...Object.keys(FORMS).map((mode) => this.of(mode))));
    try {
      for (const storage of [sessionStorage, localStorage]) storage.setItem(STORED, text);
    } catch {
      // The address still has them, and the desk says that the browser is full.
    }
  }
}
