// The timeline of slots.

const TIMELINE = { axis: 22, tallest: 26, height: 8000 };

// `span` is the time that is shown, and `chosen` the task that the keyboard is on.
function paintTimeline(canvas, lanes, failures, span, chosen) {
  const width = canvas.clientWidth;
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
  const share = (us) => Math.min(Math.max((us - span.from) / span.us, 0), 1);
  const x = (us) => left + share(us) * (width - left - 2);
  const isShown = (start, end) => end >= span.from && start <= span.from + span.us;
  const y = (index) => TIMELINE.axis + index * lane;
  const thick = lane > 6 ? lane - 4 : lane;

  const step = roundTimeStep((span.us * 90) / (width - left));
  for (let us = Math.ceil(span.from / step) * step; isShown(us, us); us += step) {
    use("line");
    pen.fillRect(Math.round(x(us)), 4, 1, height);
    use("faint");
    if (x(us) + 44 < width) pen.fillText(axisTime(us), x(us) + 4, 9);
  }
  lanes.forEach(({ label, tasks }, index) => {
    const middle = y(index) + thick / 2 + 1;
    use("faint");
    if (lane > 12) pen.fillText(label, 0, middle, left - 8);
    for (const task of tasks.filter(({ start, end }) => isShown(start, end))) {
      const loadedAt = task.loaded ? task.start + task.load : task.end;
      const [start, loaded, end] = [task.start, loadedAt, task.end].map(x);
      const { name } = page.suites[task.suite];
      use(task.load_failed ? "warn" : "idle");
      pen.fillRect(start, y(index), loaded - start, thick);
      use("link");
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
      lanes[Math.floor((offsetY - TIMELINE.axis) / lane)]?.tasks.find(
        ({ start, end }) => isShown(start, end) && x(start) <= offsetX && offsetX <= x(end) + 1,
      ),
  };
}

// The task that an arrow key leads to, or the same one at the edge.
function neighbour(lanes, task, key) {
  const own = lanes[task.lane].tasks;
  const sideways = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (sideways) return own[own.indexOf(task) + sideways] ?? task;
  const other = lanes[task.lane + (key === "ArrowUp" ? -1 : 1)]?.tasks ?? [task];
  return other.find(({ end }) => end >= task.start) ?? other.at(-1);
}

function describeTask(task) {
  const time = duration(task.end - task.start);
  const load = task.load_failed ? "and did not load" : `of which ${duration(task.load)} loading`;
  return `${page.suites[task.suite].name}\n${task.place}\n${time}, ${load}`;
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
    const top = canvas.getBoundingClientRect().top + layout.y(chosen.lane);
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
  const keys = legend([
    ["idle", "loading"],
    ["warn", "a failed load"],
    ["plain", "testing"],
    ["bad", "a failure"],
  ]);
  const chart = whenSized(h(".chart", canvas), paint);
  return card("timeline", "Timeline", keys, chart, caption, h(".row", page.timeline.usage));
}
