"""The robustness report. Every figure in it comes from the result that --json prints."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from geoinfer.quality.degradation.targets import band_list
from geoinfer.quality.report import (
    Cell,
    Chart,
    Charts,
    Facts,
    Gallery,
    Picture,
    Report,
    Section,
    Series,
    Table,
)
from geoinfer.quality.report.blocks import Block
from geoinfer.quality.robustness.sheets import FRAGILITY_STEPS, Sheets
from geoinfer.quality.robustness.wording import FAMILY_NAMES, condition_name, verdict

Result = dict[str, Any]

MEANINGS = {
    "drift": "each band gets a gain, a bias and noise, as from poor calibration or haze",
    "mask": "rectangles of 8 to 24 pixels are blanked in the target's bands: 10, 20 or 30% of the area",
    "kdrop": "one, two or three of the target's bands are dead",
    "cs2c": "drift, masking, blur, misregistration and dead bands at once",
}
MOST_CHANGES = 3


def robustness_report(result: Result, title: str, sheets: Sheets | None) -> Report:
    sections = [Section("By corruption", [_overview(result)])]
    if result["comparisons"]:
        sections.append(_comparisons(result))
    for index, model in enumerate(result["models"]):
        prefix = f"{model['name']}: " if len(result["models"]) > 1 else ""
        parts: dict[str, list[Block]] = {"Score by severity": [_severity_charts(result, model)]}
        if sheets is None:
            parts["Classes"] = [_chip_classes(model)]
        else:
            parts = {"Before and after": _maps(result, index, sheets), **parts}
            parts["Which classes turn into which"] = [_map_classes(model)]
        sections += [Section(prefix + heading, blocks) for heading, blocks in parts.items()]
    sections += [Section("Every condition", [_conditions(result)]), _method(result)]
    return Report(f"Robustness: {title}", verdict(result), sections, result["passed"])


def _kept(share: float, text: str | None = None) -> Cell:
    """Full colour where half is lost."""
    return Cell(text or f"{share:.1%}", bad=min(1.0, max(0.0, 2 * (1 - share))))


def _score(result: Result, row: Result) -> Cell:
    return _kept(row["retention"], f"{row['score']:.3f}" if result["kind"] == "chips" else None)


def _overview(result: Result) -> Table:
    on_chips = result["kind"] == "chips"
    rows = [
        [
            model["name"],
            FAMILY_NAMES[family],
            condition_name(figures["worst"]),
            _score(result, figures["worst"]),
            *([_score(result, figures)] if on_chips else []),
            _kept(figures["retention"]),
        ]
        for model in result["models"]
        for family, figures in {**model["corruptions"], "all": model}.items()
    ]
    scores = ["Worst macro-F1", "Mean macro-F1", "Retention"] if on_chips else ["Kept at worst", "Mean kept"]
    return Table(["Model", "Corruption", "Worst case", *scores], rows, labels=3)


def _comparisons(result: Result) -> Section:
    def shown(value: float | None, form: str) -> str:
        return "n/a" if value is None else format(value, form)

    rows = [
        [
            f"{row['model']} less {row['baseline']}",
            FAMILY_NAMES[row["corruption"]],
            f"{row['mean_difference']:+.4f}",
            "{:+.4f} to {:+.4f}".format(*row["interval"]) if row["interval"] else "n/a",
            f"{row['worst_difference']:+.4f}",
            shown(row["cohen_dz"], ".2f"),
            shown(row["t_p_holm"], ".2g"),
            shown(row["wilcoxon_p_holm"], ".2g"),
            f"{row['wins']} / {row['ties']} / {row['losses']}",
        ]
        for row in result["comparisons"]
    ]
    columns = ["Models", "Corruption", "Mean difference", "95% interval", "Worst case", "Cohen's dz"]
    columns += ["p, t test", "p, Wilcoxon", "Win / tie / loss"]
    note = (
        "A pair is two models under the very same damage. Intervals are bootstrapped over conditions, and p "
        "values carry Holm's correction. All conditions share their pixels, so these figures speak of this "
        "data, not of other places."
    )
    return Section("Between models", [Table(columns, rows, labels=2), note])


def _maps(result: Result, index: int, sheets: Sheets) -> list[Block]:
    model, is_sample = result["models"][index], result["sample"] is not None
    where = [
        Picture(sheets.scene(), "The sampled blocks" if is_sample else "The scene", photo=True),
        Picture(sheets.classes(index), "Before: the clean map"),
        Picture(sheets.fragility(index), "Fragility: the share of the corruptions that change a pixel"),
    ]
    if is_sample:
        where.append(
            Picture(
                sheets.locator(index), "Where the blocks lie, with their mean fragility (grey: not tested)"
            )
        )
    steps = [("never changes", FRAGILITY_STEPS[0])]
    steps += [(f"{low + 1} to {high}%", FRAGILITY_STEPS[high]) for low, high in pairwise(FRAGILITY_STEPS)]
    after = [
        Picture(
            sheets.classes(index, model["conditions"].index(figures["worst"])),
            f"After {condition_name(figures['worst'])}: {figures['worst']['score']:.1%} kept",
        )
        for figures in model["corruptions"].values()
    ]
    return [Gallery(where, steps, len(where)), Gallery(after, list(model["legend"].items()), 4)]


def _severity_charts(result: Result, model: Result) -> Charts:
    scale, charts = 100 if result["kind"] == "scene" else 1, []
    for family in model["corruptions"]:
        series = []
        for target in result["targets"]:
            rows = [
                row for row in model["conditions"] if (row["corruption"], row["target"]) == (family, target)
            ]
            scores = [model["clean_score"], *(row["score"] for row in rows)]
            series.append(
                Series(target, [0, *(row["severity"] for row in rows)], [scale * y for y in scores])
            )
        charts.append(Chart(FAMILY_NAMES[family], series))
    return Charts(charts, "severity", "% of the map kept" if result["kind"] == "scene" else "macro-F1")


def _map_classes(model: Result) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(row["name"], swatch=row["colour"]),
            ", ".join(f"{name} {share:.1%}" for name, share in list(row["becomes"].items())[:MOST_CHANGES]),
            f"{row['share']:.1%}",
            *(_kept(share) for share in (*row["corruptions"].values(), row["retention"])),
        ]
        for row in sorted(model["classes"], key=lambda row: -row["share"])
    ]
    columns = [
        "Class",
        "Turns into",
        "Share of map",
        *(FAMILY_NAMES[name] for name in model["corruptions"]),
        "All",
    ]
    return Table(columns, rows, "The share of each class that is kept, on average.", labels=2)


def _chip_classes(model: Result) -> Table:
    rows: list[list[str | Cell]] = [
        [
            Cell(row["name"], swatch=row["colour"]),
            f"{row['chips']:,}",
            f"{row['clean_f1']:.3f}",
            _kept(row["f1"] / row["clean_f1"] if row["clean_f1"] else 0.0, f"{row['f1']:.3f}"),
        ]
        for row in model["classes"]
    ]
    return Table(["Class", "Chips", "Clean F1", "Mean F1 under corruption"], rows)


def _conditions(result: Result) -> Table:
    models = result["models"]
    shows_change = result["kind"] == "scene" and len(models) == 1
    rows: list[list[str | Cell]] = []
    for matched in zip(*(model["conditions"] for model in models), strict=True):
        rows.append([condition_name(matched[0]), *(_score(result, row) for row in matched)])
        if shows_change:
            change = matched[0]["largest_change"]
            rows[-1].insert(1, "{from} to {to}, {share:.1%} of the map".format_map(change) if change else "")
    labels = ["Condition", "Largest change"] if shows_change else ["Condition"]
    caption = "Macro-F1." if result["kind"] == "chips" else "The share of the map that is kept."
    return Table([*labels, *(model["name"] for model in models)], rows, caption, len(labels))


def _method(result: Result) -> Section:
    facts = {"Source": result["source"], "Tested": _coverage(result), "Seed": str(result["seed"])}
    facts |= {FAMILY_NAMES[family]: MEANINGS[family] for family in result["models"][0]["corruptions"]}
    facts |= {f"Target {target}": band_list(bands) for target, bands in result["targets"].items()}
    for model in result["models"]:
        raster = f"; fragility in {model['fragility']}" if "fragility" in model else ""
        facts[f"Model {model['name']}"] = f"SHA-256 {model['sha256'][:16]}{raster}"
    return Section("How it was measured", [Facts(facts)])


def _coverage(result: Result) -> str:
    if result["kind"] == "chips":
        split = f" of the {result['split']} split" if result["split"] else ""
        return f"{result['chips']:,} chips{split}, each with its own draw of every corruption."
    size, sample = "{width:,} x {height:,} px".format_map(result), result["sample"]
    covered = f"All {size}."
    if sample:
        covered = (
            "A simple random sample: {drawn:,} of the {blocks:,} blocks of {block_size} px".format_map(sample)
            + f" that cover the {size}, of which {sample['with_data']:,} hold mapped pixels. "
            "The fragility raster is empty between them; --megapixels enlarges the sample."
        )
    return f"{covered} Each corruption is drawn once for the whole scene; another --seed gives other draws."
