// The timeline of slots.

// Lanes shrink to fit `height`, but those of one node keep room for their labels.
const TIMELINE = { axis: 22, tallest: 26, labelled: 14, height: 640 };

const taskColour = (task) => (task.trial ? "other" : task.alone ? "good" : "link");

function laneHeight(lanes) {
  const least = lanes[0].node === lanes.at(-1).node ? TIMELINE.labelled : 1;
  return Math.max(least, Math.min(TIMELINE.tallest, Math.floor(TIMELINE.height / lanes.length)));
}

const beginsNode = (lanes, index) => lanes[index].node !== lanes[index - 1]?.node;

// Where each lane begins, and then where the last ends. Each node has room for its name.
function laneTops(lanes, height) {
  const tops = [TIMELINE.axis];
  let named;
  lanes.forEach((_, index) => {
    if (beginsNode(lanes, index)) named = tops[index] + TIMELINE.labelled;
    const endsNode = index + 1 === lanes.length || beginsNode(lanes, index + 1);
    tops.push(Math.max(tops[index] + height, endsNode ? named : 0));
  });
  return tops;
}

// Where lanes are too thin for a label each, the first of a node has the node's name.
const laneLabels = (lanes, height) =>
  lanes.map(({ node, rank, slot }, index) =>
    height >= TIMELINE.labelled ? `${node} ${rank}.${slot}` : beginsNode(lanes, index) ? node : "",
  );

// `span` is the time that is shown, and `chosen` the task that the keyboard is on.
function paintTimeline(canvas, lanes, failures, span, chosen) {
  const width = canvas.clientWidth;
  const lane = laneHeight(lanes);
  const labels = laneLabels(lanes, lane);
  const tops = laneTops(lanes, lane);
  const height = tops.at(-1);
  const scale = height > 4000 ? 1 : devicePixelRatio;
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const use = (colour) => (pen.fillStyle = style.getPropertyValue(`--${colour}`));
  pen.scale(scale, scale);
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  const widest = labels.reduce((most, label) => Math.max(most, pen.measureText(label).width), 0);
  const left = Math.min(width / 3, widest + 12);
  const share = (us) => Math.min(Math.max((us - span.from) / span.us, 0), 1);
  const x = (us) => left + share(us) * (width - left - 2);
  const isShown = (start, end) => end >= span.from && start <= span.from + span.us;
  const y = (index) => tops[index];
  const thick = lane - Math.floor(lane / 6);

  const step = roundTimeStep((span.us * 90) / (width - left));
  for (let us = Math.ceil(span.from / step) * step; isShown(us, us); us += step) {
    use("line");
    pen.fillRect(Math.round(x(us)), 4, 1, height);
    use("faint");
    if (x(us) + 44 < width) pen.fillText(axisTime(us), x(us) + 4, 9);
  }
  lanes.forEach(({ tasks }, index) => {
    const middle = y(index) + Math.max(thick / 2, 6);
    use("line");
    if (beginsNode(lanes, index)) pen.fillRect(0, y(index) - 1, width, 1);
    use("faint");
    pen.fillText(labels[index], 0, middle, left - 8);
    for (const task of tasks.filter(({ start, end }) => isShown(start, end))) {
      const loadedAt = task.loaded ? task.start + task.load : task.end;
      const [start, loaded, end] = [task.start, loadedAt, task.end].map(x);
      const { name } = page.suites[task.suite];
      use(task.load_failed ? "warn" : "idle");
      pen.fillRect(start, y(index), loaded - start, thick);
      use(taskColour(task));
      if (task.loaded) pen.fillRect(loaded, y(index), Math.max(end - loaded - 1, 0.5), thick);
      use("card");
      if (lane > 12 && pen.measureText(name).width + 12 < end - loaded)
        pen.fillText(name, loaded + 5, middle);
      pen.strokeStyle = style.color;
      if (task === chosen) pen.strokeRect(start, y(index) - 1, end - start, thick + 2);
    }
  });
  use("bad");
  for (const { at, index } of failures)
    if (isShown(at, at)) pen.fillRect(x(at) - 1, y(index) - 2, 2, thick + 4);

  return {
    y,
    timeAt: ({ offsetX }) => span.from + (span.us * (offsetX - left)) / (width - left - 2),
    taskAt: ({ offsetX, offsetY }) =>
      lanes[tops.findLastIndex((top) => top <= offsetY)]?.tasks.find(
        ({ start, end }) => isShown(start, end) && x(start) <= offsetX && offsetX <= x(end) + 1,
      ),
  };
}

const laneOf = (lanes, task) => lanes.findIndex(({ tasks }) => tasks.includes(task));

// The task that an arrow key leads to, or the same one at the edge.
function neighbour(lanes, task, key) {
  const index = laneOf(lanes, task);
  const own = lanes[index].tasks;
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (sideways) return own[own.indexOf(task) + sideways] ?? task;
  const other = lanes[index + (key === "ArrowUp" ? -1 : 1)]?.tasks ?? [task];
  return other.find(({ end }) => end >= task.start) ?? other.at(-1);
}

function describeTask(task) {
  const time = duration(task.end - task.start);
  const load = task.load_failed ? "and did not load" : `of which ${duration(task.load)} loading`;
  const name = `${page.suites[task.suite].name}${task.trial ? ", a trial" : ""}`;
  return `${name}\n${task.place}${task.alone ? ", alone" : ""}\n${time}, ${load}`;
}

// The lanes that have tasks on the node and the GPU, each of which may be absent.
function lanesOf(tasks, { node, gpu }) {
  const lanes = page.timeline.lanes.map((lane) => ({ ...lane, tasks: [] }));
  for (const task of tasks.values())
    if (!gpu || task.gpus.includes(gpu)) lanes[task.lane].tasks.push(task);
  return lanes.filter((lane) => lane.tasks.length > 0 && (!node || lane.node === node));
}

// A menu of the nodes and of their GPUs, if there is more than one place to choose.
function placeTools(tasks, query) {
  const gpus = new Map(page.timeline.lanes.map(({ node }) => [node, new Set()]));
  for (const task of tasks.values())
    for (const gpu of task.gpus) gpus.get(page.timeline.lanes[task.lane].node).add(gpu);
  const option = (text, place) => h("option", { value: address("timeline", place) }, text);
  const options = [...gpus].flatMap(([node, own]) => [
    option(node, { node }),
    ...[...own].sort().map((gpu) => option(`${node}, GPU ${gpu}`, { node, gpu })),
  ]);
  const select = h(
    "select",
    { ariaLabel: "Place", onchange: () => (location.hash = select.value) },
    option("everywhere", {}),
    options,
  );
  select.value = address("timeline", query);
  return options.length > 1 && h(".tools", select);
}

async function timelineView(query) {
  const [tests, tasks] = await Promise.all([allTests(), allTasks()]);
  const lanes = lanesOf(tasks, Object.fromEntries(query));
  if (lanes.length === 0)
    return card("timeline", "Timeline", null, h(".row.faint", "No slots were recorded."));
  const indices = new Map(lanes.flatMap((lane, i) => lane.tasks.map(({ id }) => [id, i])));
  const failures = tests
    .filter((test) => test.fails && indices.has(test.task))
    .map((test) => ({ at: test.at, index: indices.get(test.task) }));

  const whole = Math.max(page.elapsed_us, 1);
  const span = { from: 0, us: whole };
  let chosen, layout;
  const paint = () => (layout = paintTimeline(canvas, lanes, failures, span, chosen));
  const zoom = (factor, around = span.from + span.us / 2) => {
    span.us = Math.min(Math.max(span.us / factor, 1000), whole);
    span.from = Math.min(Math.max(around - span.us / 2, 0), whole - span.us);
    paint();
  };
  const open = (task) =>
    task && (location.hash = address("tests", { suite: page.suites[task.suite].name }));

  const caption = h(
    ".row.faint.caption",
    { ariaLive: "polite" },
    "Arrow keys choose a process, Enter lists its suite, and + and - or Ctrl and the wheel zoom.",
  );
  function choose(key) {
    chosen = chosen ? neighbour(lanes, chosen, key) : lanes[0].tasks[0];
    caption.textContent = describeTask(chosen).replaceAll("\n", " · ");
    zoom(1, chosen.start);
    const top = canvas.getBoundingClientRect().top + layout.y(laneOf(lanes, chosen));
    if (top < 0 || top > innerHeight - 100) scrollBy(0, top - innerHeight / 2);
  }
  const canvas = h("canvas", {
    tabIndex: 0,
    ariaLabel: "Timeline",
    onmousemove: (event) => {
      const task = layout?.taskAt(event);
      showTip(event, task && describeTask(task));
    },
    onmouseleave: (event) => showTip(event),
    onclick: (event) => open(layout.taskAt(event)),
    onwheel(event) {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoom(event.deltaY < 0 ? 1.5 : 1 / 1.5, layout.timeAt(event));
    },
    onkeydown(event) {
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (factor) zoom(factor, chosen?.start);
      else if (event.key.startsWith("Arrow")) choose(event.key);
      else if (event.key === "Enter") open(chosen);
      else return;
      event.preventDefault();
    },
  });
  matchMedia("(prefers-color-scheme: dark)").onchange = () => canvas.isConnected && paint();
  const occurs = (key) => lanes.some((lane) => lane.tasks.some((task) => task[key]));
  const keys = [
    ["idle", "loading"],
    occurs("load_failed") && ["warn", "a failed load"],
    ["plain", "testing"],
    occurs("alone") && ["good", "alone on its GPUs"],
    occurs("trial") && ["other", "a trial"],
    ["bad", "a failure"],
  ];
  const aside = [legend(keys.filter(Boolean)), placeTools(tasks, query)];
  const chart = whenSized(h(".chart", canvas), paint);
  return card("timeline", "Timeline", aside, chart, caption, h(".row", page.timeline.usage));
}
