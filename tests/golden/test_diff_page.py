"""The page of karat diff --html, as a file and in Chromium."""

import base64
import html
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from fixtures import saved, saved_model
from PIL import Image

from support import karat_command, node, random

HOSTILE = "</title></pre></script><img src=x onerror=\"document.title='broken'\">&amp;\x1b[2J"

# Clicks on headings, and leaves what it sees in the page.
PROBE = """<script>
addEventListener("load", () => {
  const names = () => [...document.querySelectorAll("tbody tr")].map((r) => r.cells[1].textContent);
  const sortedBy = (label) => {
    [...document.querySelectorAll("th button")].find((b) => b.textContent === label).click();
    return names();
  };
  const seen = {
    title: document.title,
    unsorted: names(),
    falling: sortedBy("max error"),
    rising: sortedBy("max error"),
    by_name: sortedBy("tensor"),
    images: [...document.images].map((image) => [image.naturalWidth, image.naturalHeight]),
    points: [...document.querySelectorAll("#chart circle")].map((c) => c.getBBox().y),
    requests: performance.getEntriesByType("resource").length,
  };
  document.body.textContent = JSON.stringify(seen);
});
</script>"""


@pytest.fixture
def page(tmp_path):
    """Three tensors, of which the second is wrong at [0, 1, 2, 5]."""
    x = random(1, 3, 4, 7)
    nodes = [
        node("Neg", "x", "z"),
        node("Abs", "z", [HOSTILE], name=HOSTILE),
        node("Mul", [HOSTILE, "tenth"], "y"),
    ]
    model = saved_model(tmp_path, nodes, {"x": x}, constants={"tenth": np.float32(0.1)})
    wrong = np.abs(x)
    wrong[0, 1, 2, 5] += 20
    theirs = {"x": x, "z": -x, HOSTILE: wrong, "y": wrong * np.float32(0.1), HOSTILE[::-1]: x}
    arguments = [model.rename(tmp_path / "<b>.onnx"), saved(tmp_path / "theirs.npz", theirs)]
    done = karat_command("diff", *arguments, "--html", tmp_path / "page.html", status=1)
    assert "\x1b" not in done.stdout
    return (tmp_path / "page.html").read_text()


def test_names_stay_text_and_nothing_is_fetched(page):
    assert not re.search("<img src=x|<b>|\x1b|https?:", page)
    assert all(url.startswith(("data:", "#")) for url in re.findall(r"(?:src|href)='(.*?)'", page))


def test_the_error_map_is_red_where_the_fault_is(page):
    plane, channels = (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(text))))
        for text in re.findall(r"base64,(.*?)'", page)
    )
    assert np.argwhere(plane[..., 0] > plane[..., 2]).tolist() == [[2, 5]]
    assert np.argwhere(channels[..., 0] > channels[..., 2]).tolist() == [[0, 1]]


@pytest.mark.usefixtures("plain_build")
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(page, tmp_path):
    probed = tmp_path / "probed.html"
    probed.write_text(page + PROBE)
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", *offline]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", probed.as_uri()]
    document = subprocess.run(
        command, capture_output=True, text=True, timeout=240, check=True
    ).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", document, re.S)[1]))

    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert seen["title"] == "karat diff: <b>.onnx"
    assert seen["unsorted"] == ["x", "z", shown, "y"]
    assert seen["falling"] == [shown, "y", "x", "z"]
    assert seen["rising"] == ["x", "z", "y", shown]
    assert seen["by_name"] == [shown, "x", "y", "z"]
    assert seen["images"] == [[7, 4], [3, 1]]
    assert np.argmin(seen["points"]) == 2
    assert seen["requests"] == 0
