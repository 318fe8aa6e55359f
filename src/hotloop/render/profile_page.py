"""A profile as one HTML file that loads nothing and runs no script."""

from hotloop.render import amounts, profile_words, wording
from hotloop.render.pages import fill_template
from hotloop.report import ProfileReport


def render_profile(report: ProfileReport) -> str:
    return fill_template(
        "profile.html", report=report, words=profile_words, wording=wording, amounts=amounts
    )
