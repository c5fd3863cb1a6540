// The environment of the nodes.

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
