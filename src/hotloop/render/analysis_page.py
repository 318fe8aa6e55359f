"""An analysis as one HTML file that loads nothing and runs no script."""

from hotloop.render import analysis_words as words
from hotloop.render.pages import fill_template
from hotloop.render.roofline.inline import roofline_drawing
from hotloop.report import AnalyzeReport


def render_analysis(report: AnalyzeReport) -> str:
    points = words.roofline_points(report)
    drawing = report.machine and points and roofline_drawing(report.machine, points, cores=1)
    return fill_template("analyze.html", report=report, words=words, drawing=drawing)
