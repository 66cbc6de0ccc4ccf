// The few things that neither HTML nor htmx does by itself.

// A list that has stopped refreshing must not look like a quiet ward.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status > 0) document.getElementById("offline").hidden = detail.xhr.status < 500;
});
for (const failure of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(failure, () => (document.getElementById("offline").hidden = false));
}

document.addEventListener("click", ({ target }) => target.closest("[data-print]") && window.print());

// A second click while an upload is on its way would make a second report.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  form.ariaBusy = "true";
});
window.addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));
