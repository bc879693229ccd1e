"use strict";

const { charts, keptSeconds } = JSON.parse(document.getElementById("data").textContent);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const command = document.getElementById("command");
const changes = new Map();

function unitFor(seconds) {
  return seconds < 90 ? [1, "s"] : seconds < 5400 ? [60, "min"] : [3600, "h"];
}

function span(seconds) {
  const [size, unit] = unitFor(seconds);
  const digits = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
  return `${(seconds / size).toLocaleString("en", digits)} ${unit}`;
}

function draw(chart, card) {
  const starts = chart.edges.slice(0, -1);
  const step = chart.edges[1] - chart.edges[0];
  const counts = chart.measure.least_step === 1 && step === 1; // whole numbers sit on their tick
  const shift = counts ? -0.5 : 0;
  const tallest = Math.max(...starts.map((_, n) => chart.kept_s[n] + chart.failing_s[n] + chart.other_s[n]));
  const [size, unit] = unitFor(tallest / 2);
  const bars = [
    ["kept", chart.kept_s, "good"],
    ["fails this", chart.failing_s, "bad"],
    ["rejected otherwise", chart.other_s, "other"],
  ].map(([name, seconds, tone]) => ({
    type: "bar",
    x: starts.map((start) => start + shift + step / 2),
    y: seconds.map((value) => value / size),
    width: step * 0.88,
    marker: { color: colour(tone) },
    hoverinfo: "text",
    hovertext: seconds.map((value, n) => {
      const range = counts ? starts[n] : `${starts[n]} to ${chart.edges[n + 1]}`;
      return `${range} ${chart.measure.unit}<br>${span(value)} ${name}`;
    }),
  }));
  const line = (threshold, value, tone, dash) => {
    const x = value + (threshold.keeps === "at most" ? -shift : shift);
    return { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour(tone), width: 1.5, dash } };
  };
  const shapes = chart.thresholds.flatMap((threshold) => [
    threshold.value === null ? null : line(threshold, threshold.value, "ink", "dot"),
    (changes.get(threshold.key) ?? null) === null ? null : line(threshold, changes.get(threshold.key), "accent", "solid"),
  ]);
  const axis = { fixedrange: true, zeroline: false, gridcolor: colour("line"), automargin: true };
  const range = [starts[0] + shift - step / 4, chart.edges.at(-1) + shift + step / 4];
  Plotly.react(card.querySelector(".chart"), bars, {
    barmode: "stack",
    showlegend: false,
    dragmode: false,
    margin: { l: 46, r: 10, t: 6, b: 22 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 11, color: colour("muted") },
    xaxis: { ...axis, range, showgrid: false, nticks: 7, tickangle: 0, exponentformat: "none" },
    yaxis: { ...axis, ticksuffix: ` ${unit} `, nticks: 4, exponentformat: "none" },
    shapes: shapes.filter(Boolean),
  }, { displayModeBar: false, responsive: true });
}

function showThreshold(chart, threshold, label) {
  const place = label.querySelector("input").valueAsNumber;
  const value = threshold.choices[place];
  const moved = value !== threshold.value;
  const gain = threshold.kept_s[place] - keptSeconds;
  const difference = Math.abs(gain) < 0.05 ? "no change" : `${gain > 0 ? "+" : "−"}${span(Math.abs(gain))}`;
  const side = threshold.keeps === "at least" ? "lower" : "upper";
  const limit = value === null ? `No ${side} limit` : `Keep ${threshold.keeps} ${value} ${chart.measure.unit}`;
  label.classList.toggle("moved", moved);
  label.querySelector(".limit").textContent = limit;
  label.querySelector("output").textContent = moved
    ? `${span(threshold.kept_s[place])} (${difference})`
    : `${span(keptSeconds)} now`;
  if (moved) changes.set(threshold.key, value);
  else changes.delete(threshold.key);
  command.hidden = changes.size === 0;
  const options = [...changes].map(([key, chosen]) => ` --set ${key}=${chosen}`).join("");
  command.querySelector("code").textContent = `vorba publish DIR${options}`;
}

const draws = charts.map((chart) => {
  const card = document.getElementById(`measure-${chart.name}`);
  card.querySelectorAll(".threshold").forEach((label, n) => {
    showThreshold(chart, chart.thresholds[n], label);
    label.addEventListener("input", () => {
      showThreshold(chart, chart.thresholds[n], label);
      draw(chart, card);
    });
  });
  return () => draw(chart, card);
});
// One chart a turn, so that the page answers while they are drawn.
const drawAll = () => draws.forEach((drawOne) => setTimeout(drawOne));
drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);

document.getElementById("copy").addEventListener("click", () => {
  const code = command.querySelector("code");
  getSelection().selectAllChildren(code);
  navigator.clipboard?.writeText(code.textContent);
});
document.getElementById("undo").addEventListener("click", () => {
  for (const slider of document.querySelectorAll(".moved input")) {
    slider.value = slider.defaultValue;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  }
});

document.getElementById("find")?.addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const file of document.querySelectorAll(".files li")) {
    file.hidden = !file.textContent.toLowerCase().includes(wanted);
  }
});

// Media events do not bubble, so these listen on the way down.
document.addEventListener("play", (event) => {
  for (const other of document.querySelectorAll("audio")) if (other !== event.target) other.pause();
  event.target.closest(".clip").classList.add("playing");
}, true);
document.addEventListener("pause", (event) => {
  event.target.closest(".clip").classList.remove("playing");
}, true);

function openLinked() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", openLinked);
openLinked();
