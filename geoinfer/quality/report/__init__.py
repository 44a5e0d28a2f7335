"""Self-contained HTML reports. Describe one with these values; whatever text they hold stays text."""

from geoinfer.quality.report.blocks import Bar, Bars, Cell, Facts, Gallery, Picture, Report, Section, Table
from geoinfer.quality.report.charts import Chart, Charts, Series
from geoinfer.quality.report.page import check_report_path, write_report

__all__ = [
    "Bar",
    "Bars",
    "Cell",
    "Chart",
    "Charts",
    "Facts",
    "Gallery",
    "Picture",
    "Report",
    "Section",
    "Series",
    "Table",
    "check_report_path",
    "write_report",
]
