// The one line that tells the user what went wrong, or what has just happened.

import { byId } from "./dom.js";

export function notify(message, { canRetry = false, calm = false } = {}) {
  byId("notice").hidden = !message;
  byId("notice").classList.toggle("calm", calm);
  byId("notice").firstElementChild.textContent = message ?? "";
  byId("again").hidden = !canRetry;
  if (message) byId("notice").scrollIntoView({ block: "nearest" });
}

// A request that the page itself gave up is no failure.
export function report(error, options) {
  if (error.name !== "AbortError") notify(error.message, options);
}

// With a reason, the control is off and says why: when it is pointed at, and a button also when it is pressed.
export function disable(control, reason) {
  control.dataset.title ??= control.title;
  control.title = reason || control.dataset.title;
  if (control.matches("button")) return (control.ariaDisabled = Boolean(reason));
  control.disabled = Boolean(reason);
  control.closest("label").title = control.title;
}

export function explainDisabledButtons() {
  const explain = (event) => {
    const button = event.target.closest("button[aria-disabled=true], label:has(:disabled)");
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    notify(button.title, { calm: true });
  };
  document.addEventListener("click", explain, { capture: true });
  byId("dismiss").addEventListener("click", () => notify(null));
}
