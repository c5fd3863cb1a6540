// A run's page. The address after # holds all state, so that any view can be linked to.

const VIEWS = {
  overview: ["Overview", overviewView],
  suites: ["Suites", suitesView],
  tests: ["Tests", testsView],
  timeline: ["Timeline", timelineView],
  environment: ["Environment", environmentView],
};

function route() {
  const [view, query] = location.hash.slice(1).split("?");
  return {
    view: Object.hasOwn(VIEWS, view) ? view : "overview",
    query: new URLSearchParams(query),
  };
}

function replaceRoute(view, query) {
  location.replace(address(view, query));
}

const main = h("main");
const tabs = Object.entries(VIEWS).map(([view, [title]]) => h("a", { href: `#${view}` }, title));
const search = h("input", {
  type: "search",
  placeholder: "Search tests and messages  ( / )",
  ariaLabel: "Search tests and messages",
  onfocus: allTests,
  oninput() {
    const { view, query } = route();
    query.set("q", search.value);
    if (view === "tests") replaceRoute(view, query);
    else location.hash = address("tests", { q: search.value });
  },
});
const dialog = h("dialog", {
  onclick: (event) => event.target === dialog && dialog.close(),
  onclose() {
    const { view, query } = route();
    if (!query.has("test")) return;
    query.delete("test");
    replaceRoute(view, query);
  },
});

// Each entry of the browser's history has the number of a visit, whose view is kept as it was left.
const VISITS_KEPT = 20;
const visits = new Map();
let shown = { number: 0 };
let visitsMade = 0;
history.scrollRestoration = "manual";

function display(visit) {
  if (visit !== shown) return;
  const hadFocus = document.activeElement.closest(".tools");
  main.replaceChildren(visit.view);
  scrollTo(0, visit.scroll);
  if (hadFocus) main.querySelector(".tools select")?.focus();
}

// The overview needs nothing unpacked, so it is there when the page has loaded.
function newVisit(view, query) {
  const visit = { number: ++visitsMade, address: address(view, query), scroll: 0 };
  visits.set(visit.number, visit);
  visits.delete(visit.number - VISITS_KEPT);
  const keep = (content) => (visit.view = fill(h(".view"), content));
  const apology = (error) => h(".card", h(".row.warn", `This view cannot be shown: ${error}`));
  const content = VIEWS[view][1](query);
  if (content instanceof Promise)
    content.catch(apology).then((ready) => keep(ready) && display(visit));
  else keep(content);
  return visit;
}

function showView(view, query) {
  const wanted = address(view, query);
  if (wanted !== shown.address) {
    shown.scroll = scrollY;
    const earlier = visits.get(history.state);
    shown = earlier?.address === wanted ? earlier : newVisit(view, query);
    for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${view}` ? "page" : null;
    if (view !== "tests" || document.activeElement !== search) search.value = query.get("q") ?? "";
    tip.hidden = true;
    if (shown.view) display(shown);
  }
  history.replaceState(shown.number, "");
}

async function navigate() {
  const { view, query } = route();
  const test = query.get("test");
  query.delete("test");
  showView(view, query);

  const detail = test && (await testDetail(test));
  if (test !== route().query.get("test")) return;
  if (!detail) return dialog.close();
  dialog.replaceChildren(detail);
  if (!dialog.open) dialog.showModal();
}

const context = [
  page.name,
  page.started_unix_ms > 0 && moment(page.started_unix_ms),
  page.elapsed_us > 0 && duration(page.elapsed_us),
  ...page.context,
];
const summary = [outcomeBar(page.totals), outcomeCounts(page.totals), h("nav", tabs, search)];
document.body.append(
  banner(page.verdict, context, page.reason, summary),
  main,
  h("footer", `testfan ${page.version}`),
  dialog,
  tip,
);
addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search || dialog.open) return;
  event.preventDefault();
  search.focus();
});
navigate();
