// The batch: its funnel, its causes of failure, and a table of runs.

const PAGE_ROWS = 100;
const FIRST_CAUSES = 5;
const COLUMNS = [
  ["Project", (run) => run.name.toLowerCase()],
  ["Level", (run) => run.rank],
  ["Tests", testsRun],
  ["Repairs", (run) => run.repairs],
  ["Time", (run) => run.seconds],
  ["Cost", (run) => run.usage.cost ?? Infinity],
  ["Why it stopped", (run) => `${run.stop ?? ""} ${run.cause ?? ""}`],
];

function overview() {
  const runs = batch.runs;
  const table = runTable();
  const times = runs.map((run) => run.seconds).sort((a, b) => a - b);
  const median = (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2 || 0;
  const finished = runs.filter((run) => !["unfinished", "infrastructure_error"].includes(run.outcome));
  const passed = sum(runs, (run) => run.tests.passed);
  const repaired = runs.filter((run) => run.repairs).length;
  return el(
    "",
    el(
      "header",
      el(".crumb", "HerAgent report"),
      el("h1", batch.name),
      batch.began && el(".note", `Began ${batch.began.slice(0, 16).replace("T", " ")} UTC`),
    ),
    isOfTasks && taskOverview(),
    !isOfTasks && el(
      ".tiles",
      tile("Projects", number(runs.length), `${number(finished.length)} finished`),
      tile("Tests passed", number(passed), `of ${number(sum(runs, testsRun))}`),
      tile("Repairs kept", number(sum(runs, (run) => run.repairs)), `in ${counted(repaired, "project")}`),
      tile("Time", duration((new Date(batch.ended) - new Date(batch.began)) / 1000), `median run ${duration(median)}`),
      costTile(runs),
    ),
    !isOfTasks && [el(".pair", funnel(table.narrow), causes(table.narrow)), table.node],
  );
}

function funnel(narrow) {
  const total = batch.runs.length || 1;
  const rows = LEVELS.map((level, index) => {
    const reaches = (run) => run.rank > index && run.verdicts[index] === "passed";
    const count = batch.runs.filter(reaches).length;
    const share = count / total;
    const row = el(
      `button.tier.${level}`,
      el("span.name", level),
      bar(share, (1 - share) / 2),
      el("span.count", el("b", number(count)), ` ${Math.round(share * 100)}%`),
    );
    return set(row, { onclick: () => narrow(`${level} passed`, reaches) });
  });
  const note = el("p.note", "Projects that passed each level, judged from recorded evidence.");
  return el("section.card", el("h2", "The pyramid"), rows.reverse(), note);
}

function causes(narrow) {
  const groups = new Map();
  for (const run of batch.runs.filter((one) => one.stop)) {
    const key = `${run.stop}: ${run.cause}`;
    (groups.get(key) ?? groups.set(key, []).get(key)).push(run);
  }
  const rows = [...groups]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([key, runs]) => () => {
      const row = el("button.cause", el("b", number(runs.length)), el("span", el("em", runs[0].stop), runs[0].cause));
      return set(row, { title: key, onclick: () => narrow(key, (run) => `${run.stop}: ${run.cause}` === key) });
    });
  const made = (some) => some.map((make) => make());
  const rest = rows.slice(FIRST_CAUSES);
  return el(
    "section.card",
    el("h2", "Why projects fell short"),
    rows.length ? made(rows.slice(0, FIRST_CAUSES)) : el("p.note", "None did."),
    rest.length > 0 && fold(".more", counted(rest.length, "more cause"), () => made(rest)),
  );
}

function runTable() {
  const state = { words: "", keep: () => true, column: null, sign: 1, turn: 0 };
  const [body, status, chip] = [el("tbody"), el("span.note.status"), set(el("button.chip"), { hidden: true })];
  const more = el("button.wide", "Show more");
  const deep = set(el("input"), { type: "checkbox", onchange: () => update() });
  let found = [];

  async function update() {
    const turn = ++state.turn;
    const matches = [];
    for (const run of batch.runs.filter(state.keep)) {
      let match = holds([run.name, run.level, run.ecosystems, run.stop, run.reason], state.words);
      if (!match && deep.checked) {
        status.textContent = `Searching ${number(run.index + 1)} of ${number(batch.runs.length)}`;
        match = holds(await storyOf(run), state.words);
        if (turn !== state.turn) return;
      }
      if (match) matches.push(run);
    }
    const key = state.column ?? ((run) => run.index);
    found = matches.sort((a, b) => state.sign * ((key(a) > key(b)) - (key(a) < key(b))));
    status.textContent = `${number(found.length)} of ${counted(batch.runs.length, "project")}`;
    body.replaceChildren();
    showMore();
  }

  function showMore() {
    body.append(...found.slice(body.children.length, body.children.length + PAGE_ROWS).map(runRow));
    more.hidden = body.children.length >= found.length;
  }

  function narrow(label, keep) {
    set(chip, { hidden: !label, textContent: `${label} ✕` });
    state.keep = keep;
    update();
  }

  const headings = COLUMNS.map(([title, key]) => {
    const heading = el("th", el("button", title));
    heading.onclick = () => {
      set(state, { sign: state.column === key ? -state.sign : 1, column: key });
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = state.sign > 0 ? "ascending" : "descending";
      update();
    };
    return heading;
  });
  chip.onclick = () => narrow("", () => true);
  more.onclick = showMore;
  update();
  const box = searchBox("Search projects and causes", "", (words) => set(state, { words }) && update());
  const tools = el(".tools", box, el("label.note", deep, " in output and scripts too"), chip, status);
  return { narrow, node: el("section.card", tools, el(".scroll", el("table", el("thead", el("tr", headings)), body)), more) };
}

function runRow(run) {
  const dots = run.verdicts.map((verdict, index) => set(el(`i.dot.${verdict}`), { title: `${LEVELS[index]}: ${verdict}` }));
  return el(
    "tr",
    el("td.project", link(`${run.index}/verdicts`, run.name), el("span.note", run.ecosystems)),
    el("td", dots, badge(run.level)),
    el("td", testsRun(run) ? `${number(run.tests.passed)}/${number(testsRun(run))}` : "–"),
    el("td", run.repairs || "–"),
    el("td", duration(run.seconds)),
    el("td", run.usage.model_calls ? dollars(run.usage.cost) : "–"),
    set(el("td.why", run.reason), { title: run.reason ?? "" }),
  );
}
