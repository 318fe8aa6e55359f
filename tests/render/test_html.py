import html
import re

from hotloop.render.html import render_html
from sample_reports import OPTIMIZED, PATCH, PATCHED, TOO_SHORT


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def test_the_page_holds_the_result():
    text = text_of(render_html(PATCHED))
    for expected in ["interval 2.50× to 2.74×", "1.52×", "heat.c:40-44", "Line 42", "fused sweeps"]:
        assert expected in text


def test_the_diff_is_highlighted_and_reads_as_the_patch():
    diff = re.search(r"<pre.*</pre>", render_html(PATCHED), re.DOTALL)[0]
    assert text_of(diff) == PATCH
    assert (diff.count("line added"), diff.count("line removed")) == (3, 1)
    assert '<span class="k">for</span>' in diff


def test_the_page_loads_nothing():
    assert not re.search(r"<script|<link|src=|href=|url\(|@import", render_html(PATCHED))


def test_the_users_text_is_escaped_and_encodable():
    odd = "<img> caf\udce9"
    loop = OPTIMIZED.model_copy(update={"file": odd, "reason": odd})
    changes = {"summary": odd, "loops": [loop], "patch_text": f"@@ {odd}\n+/* {odd} */\r\n"}
    page = render_html(PATCHED.model_copy(update=changes)).encode()
    assert b"<img>" not in page
    assert page.count("&lt;img&gt; café".encode()) == 5


def test_a_report_without_results_has_no_empty_sections():
    assert re.findall(r"<h2>(.*)</h2>", render_html(TOO_SHORT)) == ["The run"]
