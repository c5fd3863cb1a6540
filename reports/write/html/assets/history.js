// The page of a folder of runs.

const runs = page.runs.map((run) => ({ ...run, started: run.created * 1000 }));
const CHART = { height: 190, left: 52, top: 10, bottom: 22 };

// The page lies in the folder of the runs, or else beside it.
const isInside = decodeURIComponent(location.pathname.split("/").at(-2)) === page.name;
const reportOf = (name) =>
  [...(isInside ? [] : [page.name]), name, "report.html"].map(encodeURIComponent).join("/");
const runLink = (name) => h("a.name", { href: reportOf(name) }, name);
const testReport = (test, name) =>
  `${reportOf(name)}#overview?${new URLSearchParams({ test: testAddress(test) })}`;

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function describeRun(run) {
  const { tests, flaky } = run.totals;
  return (
    `${run.name}: ${run.verdict}\n${moment(run.started)}, ${duration(run.seconds * 1e6)}\n` +
    `${plural(tests, "test")}, ${count(run.failing)} failing, ${count(flaky)} flaky`
  );
}

function hoverable(element, run) {
  element.onmousemove = (event) => showTip(event, describeRun(run));
  element.onmouseleave = (event) => showTip(event);
  element.onclick = () => location.assign(reportOf(run.name));
  element.style.cursor = "pointer";
  return element;
}

function bars(series, x, y, slot) {
  const width = Math.min(slot > 4 ? slot * 0.75 : slot, 36);
  return runs.map((run, i) => {
    let below = 0;
    return series.map(({ tone, of }) => {
      const height = y(below) - y((below += of(run)));
      const place = { x: x(i) - width / 2, y: y(below), width, height };
      return height > 0 && svg("rect", { class: `mark ${tone}`, ...place });
    });
  });
}

// An incomplete run is left out of a line, where it would look like an improvement.
function lines(series, x, y, slot) {
  return series.map(({ tone, of }) => {
    const points = runs.flatMap((run, i) =>
      run.verdict === "incomplete" ? [] : [[x(i), y(of(run))]],
    );
    return [
      svg("polyline", { class: `trend ${tone}`, points: points.join(" ") }),
      slot > 12 && points.map(([cx, cy]) => svg("circle", { class: `mark ${tone}`, cx, cy, r: 3 })),
    ];
  });
}

function plot({ series, marks, step, format }, width) {
  const heights = (run) => series.map(({ of }) => of(run));
  const top = (run) => heights(run).reduce((a, b) => (marks === bars ? a + b : Math.max(a, b)));
  const greatest = runs.reduce((most, run) => Math.max(most, top(run)), 1);
  const unit = step(greatest / 4);
  const ticks = Array.from({ length: Math.ceil(greatest / unit) + 1 }, (_, i) => i * unit);
  const floor = CHART.height - CHART.bottom;
  const slot = (width - CHART.left) / runs.length;
  const x = (i) => CHART.left + (i + 0.5) * slot;
  const y = (value) => floor - (value / ticks.at(-1)) * (floor - CHART.top);
  const labelled = (i) => i % Math.ceil(96 / slot) === 0 && x(i) + 32 < width;

  return svg(
    "svg",
    { height: CHART.height, role: "img" },
    ticks.map((tick) => [
      svg("line", { class: "grid", x1: CHART.left, x2: width, y1: y(tick), y2: y(tick) }),
      svg("text", { x: CHART.left - 8, y: y(tick) + 4, "text-anchor": "end" }, format(tick)),
    ]),
    marks(series, x, y, slot),
    runs.map((run, i) => [
      labelled(i) &&
        svg("text", { x: x(i), y: floor + 16, "text-anchor": "middle" }, day(run.started)),
      hoverable(
        svg("rect", { class: "column", x: x(i) - slot / 2, width: slot, height: floor }),
        run,
      ),
    ]),
  );
}

function chartCard(id, title, marks, series, step = roundStep, format = count) {
  const chart = h(".chart");
  whenSized(chart, (width) => chart.replaceChildren(plot({ series, marks, step, format }, width)));
  const keys = series.length > 1 && legend(series.map(({ tone, name }) => [tone, name]));
  return card(id, title, keys, chart);
}

function charts() {
  const failures = [
    { name: "failing before", tone: "idle", of: (run) => run.failing - run.began_failing },
    { name: "began to fail", tone: "bad", of: (run) => run.began_failing },
    { name: "flaky", tone: "warn", of: (run) => run.totals.flaky },
  ];
  const tests = [
    { name: "all", tone: "plain", of: (run) => run.totals.tests },
    { name: "skipped", tone: "idle", of: (run) => run.totals.skipped },
  ];
  const time = [{ tone: "other", of: (run) => run.seconds * 1e6 }];
  return [
    chartCard("failures", "Failures", bars, failures),
    h(
      ".pair",
      chartCard("counts", "Tests", lines, tests),
      chartCard("durations", "Duration", lines, time, roundTimeStep, axisTime),
    ),
  ];
}

const numeric = (title, key, tone, style = "") => ({
  title,
  style: `number.${style}`,
  key,
  cell: (row) => numberCell(key(row), tone),
});

function testsCard(id, title, tests, total, columns) {
  const cell = (test) => [
    h("a.name", { href: testReport(test, test.last_failed ?? runs.at(-1).name) }, testName(test)),
    test.known && badge("idle", "known"),
    h("p.remark", test.message),
  ];
  const name = { title: "Test", style: "main", key: (test) => test.suite + test.name, cell };
  const aside =
    total > tests.length ? `the first ${count(tests.length)} of ${count(total)}` : count(total);
  return total > 0 && card(id, title, h("span.faint", aside), table([name, ...columns], tests, 10));
}

function runsCard() {
  const verdict = (run) => badge(VERDICT_TONES[run.verdict], run.damaged ? "damaged" : run.verdict);
  const columns = [
    { title: "Run", key: (run) => run.name, cell: (run) => runLink(run.name) },
    {
      title: "Started",
      style: "tight.optional",
      key: (run) => run.started,
      cell: (run) => moment(run.started),
    },
    { title: "Verdict", style: "tight", key: (run) => run.verdict, cell: verdict },
    numeric("Tests", (run) => run.totals.tests, null, "optional"),
    numeric("Failing", (run) => run.failing),
    numeric("Began", (run) => run.began_failing, "bad", "optional"),
    numeric("Ended", (run) => run.stopped_failing, "good", "optional"),
    numeric("Flaky", (run) => run.totals.flaky, "warn", "optional"),
    {
      title: "Time",
      style: "number",
      key: (run) => run.seconds,
      cell: (run) => duration(run.seconds * 1e6),
    },
  ];
  const notes = page.left_out.map((sentence) => h(".row.faint", `Left out ${sentence}`));
  return card(
    "runs",
    "Runs",
    h("span.faint", count(runs.length)),
    table(columns, runs.slice().reverse(), 14),
    notes,
  );
}

function verdictStrip() {
  const strip = h(
    ".bar.strip",
    runs.map((run) => hoverable(h(`i.${VERDICT_TONES[run.verdict]}`), run)),
  );
  strip.classList.toggle("dense", runs.length > 60);
  const tally = Object.entries(VERDICT_TONES).map(([verdict, tone]) => {
    const number = runs.filter((run) => run.verdict === verdict).length;
    return number > 0 && h(`span.key.${tone}`, h("b", count(number)), ` ${verdict}`);
  });
  return [
    strip,
    h(".counts", h("span", h("b", count(runs.length)), runs.length > 1 ? " runs" : " run"), tally),
  ];
}

const latest = runs.at(-1);
const since = {
  title: "Since",
  style: "tight",
  key: (test) => runs.findIndex((run) => run.name === test.since),
  cell: (test) => h("a", { href: testReport(test, test.since) }, test.since),
};
document.body.append(
  banner(
    latest.verdict,
    [page.name, `${day(runs[0].started)} to ${day(latest.started)}`],
    `the latest run, ${latest.name}, has ${count(latest.failing)} failing of ${plural(latest.totals.tests, "test")}`,
    verdictStrip(),
  ),
  h(
    "main",
    charts(),
    testsCard("failing", "Failing", page.failing, page.failing_count, [
      since,
      numeric("Runs", (test) => test.runs),
    ]),
    testsCard("flakiest", "Flakiest", page.flakiest, page.flakiest_count, [
      numeric("Passed on a retry", (test) => test.flaky_runs, "warn"),
      numeric("Began to fail", (test) => test.failing_streaks, "bad"),
    ]),
    runsCard(),
  ),
  tip,
);
