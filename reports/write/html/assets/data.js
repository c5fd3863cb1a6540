// The bulk of a run, which bulk.c deflates, and which is unpacked when first wanted.

const OUTCOME_TONES = {
  passed: "good",
  failed: "bad",
  error: "bad",
  crashed: "bad",
  timed_out: "bad",
  not_run: "warn",
  xpassed: "other",
  xfailed: "other",
  skipped: "idle",
  unknown: "idle",
};
const spoken = (outcome) => outcome.replace("_", " ");
const outcomeBadge = (outcome) => badge(OUTCOME_TONES[outcome], spoken(outcome));

function once(make) {
  let value;
  return () => (value ??= make());
}

async function unpackLines(id) {
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n").slice(0, -1);
}

const unpackObjects = async (id) => (await unpackLines(id)).map((line) => JSON.parse(line));

// A test's `id` is its index here.
const allTests = once(async () => {
  const lines = await unpackLines("data-tests");
  const tests = [];
  for (const suite of page.suites) {
    for (let i = 0; i < suite.named; i++) {
      const id = tests.length;
      const [name, outcome, us, task, flags, cause, at, message, whole] = lines[id].split("\t");
      tests.push({
        id,
        suite: suite.name,
        name,
        outcome: page.outcomes[+outcome],
        us: +us,
        task: +task,
        fails: flags?.includes("F"),
        flaky: flags?.includes("R"),
        known: flags?.includes("K"),
        cause,
        at: at * 1000,
        message: message ?? "",
        whole: whole ?? "",
        words: null,
      });
    }
  }
  return tests;
});

const byId = (items) => new Map(items.map((item) => [item.id, item]));
const allDetails = once(async () => byId(await unpackObjects("data-details")));
const allTasks = once(async () => byId(await unpackObjects("data-tasks")));
const allNodes = once(() => unpackObjects("data-nodes"));

// The address of a view, as in #tests?outcome=failing.
const address = (view, query) => `#${view}?${new URLSearchParams(query)}`;
