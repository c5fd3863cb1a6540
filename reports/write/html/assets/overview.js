// The first view: what needs attention, what changed, and why tests failed or were skipped.

function outcomeBar(totals) {
  const parts = Object.keys(OUTCOME_TONES).filter((outcome) => totals[outcome]);
  return h(
    ".bar",
    parts.map((outcome) => {
      const part = h(`i.${OUTCOME_TONES[outcome]}`);
      part.title = `${count(totals[outcome])} ${spoken(outcome)}`;
      part.style.flexGrow = totals[outcome];
      return part;
    }),
  );
}

function outcomeCounts(totals) {
  const link = (outcome, tone) =>
    totals[outcome] > 0 &&
    h(
      `a.key.${tone}`,
      { href: page.named[outcome] > 0 ? address("tests", { outcome }) : "#suites" },
      h("b", count(totals[outcome])),
      ` ${outcome === "error" && totals.error > 1 ? "errors" : spoken(outcome)}`,
    );
  return h(
    ".counts",
    h(
      "a",
      { href: page.named.tests > 0 ? "#tests" : "#suites" },
      h("b", count(totals.tests)),
      totals.tests === 1 ? " test" : " tests",
    ),
    Object.entries({ ...OUTCOME_TONES, flaky: "warn", known: "idle" }).map((entry) =>
      link(...entry),
    ),
  );
}

function fold(tone, number, open, heading, ...body) {
  const summary = h("summary", badge(tone, count(number)), h("", heading));
  return h("details", { open }, summary, h(".inside", body));
}

function findingFold({ warning, text, count: number, items }) {
  if (number === 0) return h(warning ? ".row.warn" : ".row", h("b", text));
  const unlisted =
    number > items.length && h("p.faint", `and ${count(number - items.length)} more`);
  const lines = items.map((item) => h("p", item));
  const open = warning ? number <= 10 : number <= 3;
  return fold(warning ? "warn" : "idle", number, open, h("b", text), lines, unlisted);
}

const findingsCard = (findings) =>
  findings.length > 0 && h("section.card", findings.map(findingFold));

const mention = (test) => h("", testLink(test), test.remark && h("p.remark", test.remark));

function changeFold(list, open = list.regression) {
  const tones = { fixed: "good", flaky: "warn", slower: "warn" };
  const rows = h(".inside");
  const more = paged(rows, list.rows, mention, 8);
  const unlisted = list.count - list.rows.length;
  const tone = list.regression ? "bad" : (tones[list.key] ?? "idle");
  const element = fold(tone, list.count, open, h("b", list.title), more);
  element.id = list.key;
  element.lastChild.before(rows);
  element.lastChild.hidden = more.hidden && !unlisted;
  if (unlisted) fill(element.lastChild, h("p.faint", `results.json has ${count(unlisted)} more.`));
  return element;
}

function changesCard(changes) {
  const value = (text) => (text ? h("code", text) : h("span.faint", "absent"));
  const columns = [
    { title: "What", style: "label", cell: (fact) => h("code", fact.key) },
    { title: "Before", cell: (fact) => value(fact.old) },
    { title: "Now", cell: (fact) => value(fact.new) },
  ];
  const facts = changes.environment;
  return card(
    "changes",
    "Changes",
    h("span.faint", `since ${changes.old}: ${changes.summary}`),
    changes.notes.map((note) => h(".row.warn", note)),
    changes.lists.map((list) => changeFold(list)),
    facts.length > 0 &&
      fold("plain", facts.length, facts.length <= 8, h("b", "Environment"), table(columns, facts)),
  );
}

function causeFold(cause, tone, open) {
  const where = cause.suites === 1 ? cause.examples[0].suite : plural(cause.suites, "suite");
  const known = cause.known > 0 && `${count(cause.known)} known`;
  const remark = [`in ${where}`, cause.differences, known].filter(Boolean).join(" · ");
  return fold(
    cause.known === cause.count ? "idle" : tone,
    cause.count,
    open,
    [h("code", cause.message), h("p.remark", remark)],
    cause.examples.map(mention),
    cause.count > cause.examples.length &&
      h("a", { href: address("tests", { cause: cause.id }) }, `All ${count(cause.count)} tests`),
  );
}

function causesCard(id, title, noun, causes, tone, first) {
  if (!causes.count) return null;
  const list = h("");
  const more = paged(
    list,
    causes.rows,
    (cause) => causeFold(cause, tone, causes.count === 1),
    first,
  );
  const shown =
    causes.count > causes.rows.length ? `; the largest ${causes.rows.length} are here` : "";
  const aside = `${plural(causes.tests, "test")}, ${plural(causes.count, noun)}${shown}`;
  return card(id, title, h("span.faint", aside), list, h(".scroll", more));
}

// A log may count failures that it does not name, and then they have no cause.
function failedSuitesCard() {
  const suites = worstFirst(page.suites.filter((suite) => trouble(suite) > 0));
  const failing = ({ counts_unknown, totals }) =>
    counts_unknown ? unknown() : `${count(totals.failing)} of ${count(totals.tests)}`;
  const columns = [
    { title: "Suite", style: "main", cell: suiteName },
    { title: "Failing", style: "number", cell: failing },
  ];
  const aside = h("span.faint", count(suites.length));
  return suites.length > 0 && card("failed", "Failed suites", aside, table(columns, suites, 25));
}

function unfinishedCard() {
  const suites = page.suites.filter((suite) => suite.state === "unfinished");
  const left = ({ totals }) =>
    totals.tests ? `${count(totals.not_run ?? 0)} of ${count(totals.tests)}` : "not loaded";
  const columns = [
    { title: "Suite", style: "main", cell: (suite) => suiteName({ ...suite, state: "" }) },
    { title: "Not run", style: "number", cell: left },
  ];
  const aside = h("span.faint", count(suites.length));
  return (
    suites.length > 0 && card("unfinished", "Unfinished suites", aside, table(columns, suites, 10))
  );
}

function overviewView() {
  const advice = [
    { style: "tight", cell: ([purpose]) => h("span.faint", purpose) },
    { cell: ([, command]) => h("code", command) },
  ];
  const allWell = !page.changes && !page.flaky && !page.causes.count && page.verdict === "passed";
  return [
    !page.knows_tests && failedSuitesCard(),
    findingsCard(page.findings.filter((finding) => finding.warning)),
    page.changes && changesCard(page.changes),
    allWell && !page.totals.failing && h("section.card", h(".row", "No test failed.")),
    causesCard("causes", "Failures by cause", "cause", page.causes, "bad", 15),
    page.knows_tests && unfinishedCard(),
    page.flaky && h("section.card", changeFold(page.flaky, true)),
    causesCard("skips", "Skips by reason", "reason", page.skips, "idle", 5),
    findingsCard(page.findings.filter((finding) => !finding.warning)),
    page.advice.length > 0 && card("advice", "What next", null, table(advice, page.advice)),
  ];
}
