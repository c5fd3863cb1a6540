// The tables of suites and of tests, and one test at length.

const unknown = () => h("span.faint", { title: "The log does not say." }, "?");
const timeCell = (us) => (us > 0 || page.knows_times ? duration(us) : unknown());
const trouble = (suite) => (suite.state ? 1e9 : (suite.totals.failing ?? 0));
const worstFirst = (suites) => suites.slice().sort((a, b) => trouble(b) - trouble(a));

const suiteName = (suite) => [
  suite.named > 0
    ? h("a.name", { href: address("tests", { suite: suite.name }) }, suite.name)
    : h("span.name", suite.name),
  suite.state && badge("warn", suite.state),
  suite.place && badge("idle", suite.place),
  suite.reason && h("p.remark", suite.reason),
];

function suitesView() {
  const total = (title, key, tone, style = "") => ({
    title,
    style: `number.${style}`,
    key: (suite) => suite.totals[key] ?? 0,
    cell: (suite) => (suite.counts_unknown ? unknown() : numberCell(suite.totals[key] ?? 0, tone)),
  });
  const time = (title, key, style = "") => ({
    title,
    style: `number.${style}`,
    key,
    cell: (suite) => timeCell(key(suite)),
  });
  const columns = [
    { title: "Suite", style: "main", key: (suite) => suite.name, cell: suiteName },
    { title: "", style: "tight.optional", cell: (suite) => outcomeBar(suite.totals) },
    total("Tests", "tests"),
    total("Failing", "failing", "bad"),
    total("Flaky", "flaky", "warn", "optional"),
    total("Skipped", "skipped", null, "optional"),
    total("Xfailed", "xfailed", null, "optional"),
    page.totals.not_run && total("Not run", "not_run", "warn"),
    time("Loading", (suite) => suite.load_us, "optional"),
    time("Time", (suite) => suite.load_us + suite.test_us),
  ];
  const suites = worstFirst(page.suites);
  const aside = h("span.faint", count(suites.length));
  return card("suites", "Suites", aside, table(columns.filter(Boolean), suites, 500));
}

// A test that is not in this run has no id.
function testLink(test) {
  if (test.id === undefined) return h("span.name", testName(test));
  const query = new URLSearchParams(route().query);
  query.set("test", testAddress(test));
  return h("a.name", { href: address(route().view, query) }, testName(test));
}

const testMarks = (test) => [
  test.flaky && badge("warn", "flaky"),
  test.known && badge("idle", "known"),
];

function testFilter(query) {
  const { outcome, suite, cause, q } = Object.fromEntries(query);
  const words = (q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const kinds = {
    failing: (test) => test.fails,
    flaky: (test) => test.flaky,
    known: (test) => test.known && test.fails,
  };
  const isKind = kinds[outcome] ?? ((test) => !outcome || test.outcome === outcome);
  const hasWords = (test) => {
    test.words ??= `${testAddress(test)} ${test.message} ${test.whole}`.toLowerCase();
    return words.every((word) => test.words.includes(word));
  };
  return (test) =>
    isKind(test) &&
    (!suite || test.suite === suite) &&
    (!cause || test.cause === cause) &&
    (words.length === 0 || hasWords(test));
}

function filterTools(query) {
  const changed = (key, value) => {
    const next = new URLSearchParams(query);
    if (value) next.set(key, value);
    else next.delete(key);
    location.hash = address("tests", next);
  };
  const kinds = ["failing", "flaky", "known", ...Object.keys(OUTCOME_TONES)];
  const select = h(
    "select",
    { ariaLabel: "Outcome", onchange: () => changed("outcome", select.value) },
    h("option", { value: "" }, "any outcome"),
    kinds.map((kind) => page.totals[kind] > 0 && h("option", { value: kind }, spoken(kind))),
  );
  select.value = query.get("outcome") ?? "";
  const chip = (key, text) =>
    query.has(key) && h("button.button", { onclick: () => changed(key) }, `${text} ×`);
  return h(".tools", chip("suite", query.get("suite")), chip("cause", "one cause"), select);
}

async function testsView(query) {
  const tests = await allTests();
  const found = tests.filter(testFilter(query));
  const failingFirst = found.filter((t) => t.fails).concat(found.filter((t) => !t.fails));
  const name = (test) => [
    testLink(test),
    testMarks(test),
    test.message && h("p.remark", test.message),
  ];
  const columns = [
    {
      title: "Outcome",
      style: "tight",
      key: (t) => t.outcome,
      cell: (t) => outcomeBadge(t.outcome),
    },
    { title: "Test", style: "main", key: (t) => t.name, cell: name },
    { title: "Time", style: "number", key: (t) => t.us, cell: (t) => timeCell(t.us) },
  ];
  const unnamed = page.totals.tests - tests.length;
  return card(
    "tests",
    "Tests",
    [h("span.faint.found", `${count(found.length)} of ${count(tests.length)}`), filterTools(query)],
    unnamed > 0 &&
      h(".row.faint", `The log counts ${plural(unnamed, "test")} that it does not name.`),
    found.length ? table(columns, failingFirst, 100) : h(".row.faint", "No test matches."),
  );
}

function attemptSection(attempt, title, open, tasks) {
  const block = (label, text, style = "") => text && h("", h("h3", label), h(`pre.${style}`, text));
  const place = tasks.get(attempt.task)?.place;
  const facts = [title, timeCell(attempt.us), place, attempt.shortcuts].filter(Boolean);
  return h(
    "details",
    { open },
    h(
      "summary",
      outcomeBadge(attempt.outcome),
      h(
        "p.context",
        facts.map((fact) => h("span", fact)),
      ),
    ),
    block("Message", attempt.message),
    block("Traceback", attempt.traceback),
    block("Output", attempt.output, "output"),
    block("To run it alone", attempt.command),
  );
}

const shellWord = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

async function testDetail(wanted) {
  const [tests, details, tasks] = await Promise.all([allTests(), allDetails(), allTasks()]);
  const test = tests.find((each) => wanted.endsWith(each.name) && testAddress(each) === wanted);
  if (!test) return null;
  const detail = details.get(test.id);
  const attempts = detail?.attempts ?? [test];
  const title = (i) => attempts.length > 1 && `attempt ${i + 1} of ${attempts.length}`;
  const telling =
    attempts.filter((attempt) => attempt.traceback || attempt.output).at(-1) ?? attempts.at(-1);
  const close = h("button.button", { onclick: () => close.closest("dialog").close() }, "Close");
  return h(
    "",
    h(".top", h("", h("p.name.faint", test.suite), h("h2", test.name)), close),
    (test.flaky || test.known) && h("p", testMarks(test), " ", detail?.reason),
    detail?.blame && h("p", badge("warn", "shortcut"), ` It ${detail.blame}.`),
    h(
      "",
      attempts.map((attempt, i) => attemptSection(attempt, title(i), attempt === telling, tasks)),
      detail?.trials.map((trial) => attemptSection(trial, "a trial", false, tasks)),
    ),
    (test.fails || test.flaky) &&
      h(
        "p.faint",
        detail
          ? "Uncut, and with"
          : "This page has no room for its traceback and output. For those, and",
        " what ran before it in its process: ",
        h("code", `${page.report_command} --test ${shellWord(wanted)}`),
      ),
  );
}
