// The timeline of slots, and the environment.

const TIMELINE = { axis: 22, tallest: 26, height: 8000 };

function paintTimeline(canvas, lanes, failures, width) {
  const lane = Math.max(1, Math.min(TIMELINE.tallest, Math.floor(TIMELINE.height / lanes.length)));
  const height = TIMELINE.axis + lane * lanes.length;
  const scale = height > 4000 ? 1 : devicePixelRatio;
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const use = (colour) => (pen.fillStyle = style.getPropertyValue(`--${colour}`));
  pen.scale(scale, scale);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  const widest = lanes.reduce((most, { label }) => Math.max(most, pen.measureText(label).width), 0);
  const left = Math.min(width / 3, widest + 12);
  const x = (us) => left + (us / Math.max(page.elapsed_us, 1)) * (width - left - 2);
  const y = (index) => TIMELINE.axis + index * lane;
  const thick = lane > 6 ? lane - 4 : lane;

  const step = roundTimeStep((page.elapsed_us * 90) / (width - left));
  for (let us = 0; us <= page.elapsed_us; us += step) {
    use("line");
    pen.fillRect(Math.round(x(us)), 4, 1, height);
    use("faint");
    if (x(us) + 44 < width) pen.fillText(axisTime(us), x(us) + 4, 9);
  }
  lanes.forEach(({ label, tasks }, index) => {
    const middle = y(index) + thick / 2 + 1;
    use("faint");
    if (lane > 12) pen.fillText(label, 0, middle, left - 8);
    for (const task of tasks) {
      const [start, loaded, end] = [task.start, task.start + task.load, task.end].map(x);
      const { name } = page.suites[task.suite];
      use("idle");
      pen.fillRect(start, y(index), loaded - start, thick);
      use("link");
      pen.fillRect(loaded, y(index), Math.max(end - loaded - 1, 0.5), thick);
      use("card");
      if (lane > 12 && pen.measureText(name).width + 12 < end - loaded)
        pen.fillText(name, loaded + 5, middle);
    }
  });
  use("bad");
  for (const { at, index } of failures) pen.fillRect(x(at) - 1, y(index) - 2, 2, thick + 4);

  return ({ offsetX, offsetY }) =>
    lanes[Math.floor((offsetY - TIMELINE.axis) / lane)]?.tasks.find(
      (task) => x(task.start) <= offsetX && offsetX <= x(task.end) + 1,
    );
}

async function timelineView() {
  const [tests, tasks] = await Promise.all([allTests(), allTasks()]);
  if (tasks.size === 0)
    return card("timeline", "Timeline", null, h(".row.faint", "No slots were recorded."));
  const lanes = page.timeline.lanes.map((label) => ({ label, tasks: [] }));
  for (const task of tasks.values()) lanes[task.lane].tasks.push(task);
  const failures = tests
    .filter((test) => test.fails && tasks.has(test.task))
    .map((test) => ({ at: test.at, index: tasks.get(test.task).lane }));

  let taskAt = () => null;
  const describe = (task) =>
    `${page.suites[task.suite].name}\n${task.place}\n` +
    `${duration(task.end - task.start)}, of which ${duration(task.load)} loading`;
  const canvas = h("canvas", {
    onmousemove: (event) => showTip(event, taskAt(event) && describe(taskAt(event))),
    onmouseleave: (event) => showTip(event),
    onclick: (event) => {
      const task = taskAt(event);
      if (task) location.hash = address("tests", { suite: page.suites[task.suite].name });
    },
  });
  const paint = () => (taskAt = paintTimeline(canvas, lanes, failures, canvas.clientWidth));
  matchMedia("(prefers-color-scheme: dark)").onchange = () => canvas.isConnected && paint();
  const keys = legend([
    ["idle", "loading"],
    ["plain", "testing"],
    ["bad", "a failure"],
  ]);
  const chart = whenSized(h(".chart", canvas), paint);
  return card("timeline", "Timeline", keys, chart, h(".row", page.timeline.usage));
}

// For each key, the nodes that have each value; the commonest value first.
function gatherFacts(nodes) {
  const keys = new Set(nodes.flatMap((node) => Object.keys(node.facts)));
  return [...keys].map((key) => {
    const values = new Map();
    for (const { node, facts } of nodes) {
      if (!values.has(facts[key])) values.set(facts[key], []);
      values.get(facts[key]).push(node);
    }
    return { key, values: [...values].sort((a, b) => b[1].length - a[1].length) };
  });
}

async function environmentView() {
  const nodes = await allNodes();
  if (nodes.length === 0)
    return card("environment", "Environment", null, h(".row.faint", "None was recorded."));
  const named = (names) => (names.length > 6 ? plural(names.length, "node") : names.join(", "));
  const values = (fact) =>
    fact.values.map(([value, names]) =>
      h(
        "p",
        h("code", value ?? "(absent)"),
        fact.values.length > 1 && h("span.faint", ` on ${named(names)}`),
      ),
    );
  const groups = [
    ["Differs between nodes", "", (fact) => fact.values.length > 1],
    ["Machine", "", (fact) => !/^(python|torch|package|env)\b/.test(fact.key)],
    ["Python and PyTorch", "", (fact) => /^(python|torch)\b/.test(fact.key)],
    ["Variables", "env.", (fact) => fact.key.startsWith("env.")],
    ["Packages", "package.", () => true],
  ];
  const all = gatherFacts(nodes);
  return groups.map((group, index) => {
    const [title, prefix] = group;
    const rows = all.filter((fact) => groups.find(([, , takes]) => takes(fact)) === group);
    const key = (fact) =>
      h("code.faint", fact.key.startsWith(prefix) ? fact.key.slice(prefix.length) : fact.key);
    const aside = title === "Machine" && h("span.faint", named(nodes.map(({ node }) => node)));
    const columns = [{ style: "label", cell: key }, { cell: values }];
    return rows.length > 0 && card(`facts-${index}`, title, aside, table(columns, rows, 1000));
  });
}
