"""Writing a report as one HTML file that loads nothing and runs nothing."""

from collections.abc import Iterable
from pathlib import Path

from geoinfer.errors import OutputError
from geoinfer.outputs import check_target, staged
from geoinfer.quality.report.blocks import Report
from geoinfer.version import __version__


def check_report_path(path: Path, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"Cannot write a report to {path}: it is a web page, so end its name in .html.")
    check_target(path, overwrite, inputs)


def write_report(report: Report, path: Path, overwrite: bool) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("geoinfer.quality.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(report=report, version=__version__)
    with staged(path, overwrite) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
