import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from kentroid import cluster_table
from kentroid.report import charts, page

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
NAMES = ["价格", "Доход $x^$ [bold]", "</script><img src=x>"]
LEVELS = ["<b>{{ 7*7 }}</b>", "=1+1", "\"'><!--<script>"]
QUESTION = "How satisfied were you, all things considered, with the quality of the "
DESKTOP, PHONE = 1200, 360


@pytest.fixture(scope="module")
def penguins():
    return cluster_table(PENGUINS)


@pytest.fixture(scope="module")
def marked_up():
    rng, group = np.random.default_rng(0), np.arange(90) % 3
    columns = [rng.normal(20 * group), rng.normal(20 * (group == 1)), np.array(LEVELS)[group]]
    emails = [f"person{row}@example.org" for row in range(90)]
    frame = pd.DataFrame({**dict(zip(NAMES, columns, strict=True)), "email": emails})
    return cluster_table(frame, 3, names=["<img src=y>", "</script>", "a&b"])


@pytest.fixture(scope="module")
def shop_table():
    """29 columns, and more rows than the map has dots. The columns that define the clusters come last."""
    rng, group = np.random.default_rng(0), np.arange(4000) % 3
    columns = {"customer": [f"C-{7 * row:05}" for row in range(4000)]}
    columns |= {f"NoiseMeasure{letter}": rng.normal(1389, 90, 4000).round() for letter in "ABCDEFGHIJKLMNOPQRST"}
    columns[QUESTION + "food"] = rng.normal(5 + 9 * (group == 0)).round(2)
    columns[QUESTION + "drinks"] = rng.normal(5 + 9 * (group == 1)).round(2)
    columns["income"] = rng.normal(30_000 + 25_000 * group, 2000).round()
    columns["spend"] = rng.normal(500 + 400 * group, 30).round()
    columns["member"] = (rng.random(4000) < np.array([0.03, 0.2, 0.6])[group]).astype(int)
    columns["region"] = rng.choice(["north", "south", "isles"], 4000, p=[0.6, 0.37, 0.03])
    columns["churn"] = (rng.random(4000) < np.array([0.5, 0.1, 0.25])[group]).astype(int)
    columns["revenue"] = rng.normal(12_000 + 4000 * group, 500).round()
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def shop(shop_table):
    return cluster_table(shop_table, id="customer", describe="churn,revenue")


@pytest.fixture(scope="module")
def crowded():
    """25 slices of one cloud, whose centres crowd together on the map."""
    values = np.random.default_rng(0).standard_t(8, size=(3000, 5)) * [3, 2, 1, 1, 1]
    return cluster_table(pd.DataFrame(values, columns=list("abcde")), 25)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report, or HTML, from a file. The test fails if the page logs anything or asks for anything."""
    events, tabs = [], []

    def open_page(shown, width=DESKTOP, theme="light"):
        path = tmp_path / "report.html"
        path.write_text(shown if isinstance(shown, str) else page.render(shown), "utf-8")
        size = {"width": width, "height": 900 if width == DESKTOP else 700}
        tab = browser.new_page(viewport=size, has_touch=width == PHONE, color_scheme=theme, offline=True)
        tabs.append(tab)
        for kind in ("console", "pageerror", "dialog"):
            tab.on(kind, lambda event: events.append(event))
        tab.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
        tab.goto(path.as_uri())
        return tab

    yield open_page
    for tab in tabs:
        tab.close()
    assert events == []


def point_at(view, result, dot, act="hover"):
    x, y = charts.cluster_map(result).dots[dot]
    box = view.locator("#map").bounding_box()
    getattr(view.locator("#map"), act)(position={"x": x * box["width"] / 100, "y": y * box["height"] / 100})
    return view.locator("#tip").inner_text()


def boxes(tab, selector):
    return tab.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")


def table_lines(tab, section):
    """Each line's cells, by its heading."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    return {name: cells for name, *cells in tab.eval_on_selector_all(f"#{section} tbody tr:visible", script)}


def printed_pages(tab):
    """The text of each page of an A4 PDF, without the spaces and line breaks that depend on the layout."""
    pdfium = pytest.importorskip("pypdfium2")
    return [squeezed(sheet.get_textpage().get_text_bounded()) for sheet in pdfium.PdfDocument(tab.pdf(format="A4"))]


def squeezed(text):
    return re.sub(r"[\s\-\x02\ufffe]", "", text)  # A hyphen at the end of a line comes back as a control code.


@pytest.mark.parametrize(("width", "act"), [(DESKTOP, "hover"), (PHONE, "tap")])
def test_the_page_has_every_part_and_fits_the_screen(visit, penguins, width, act):
    tab = visit(penguins, width)
    assert tab.locator(".heading h2").all_inner_texts() == [
        *("Map and search", "Compare the clusters", "Categories", "Simple rules", "Typical rows", "Unusual rows"),
        *(f"Why {penguins.k} clusters", "Stability", "What was decided"),
    ]
    text = tab.inner_text("body")
    for said in [*penguins.sentences, penguins.sweep.explanation, *(each.text for each in penguins.decisions)]:
        assert said in text
    dot = charts.cluster_map(penguins).dots[:, 0].argmax()  # The rightmost has no close neighbour.
    row = penguins.fitted[dot]
    details = point_at(tab, penguins, dot, act)
    assert details.startswith(f"Row {row + 1} · cluster {penguins.labels[row]}")
    assert f"Body Mass (g)\n{pd.read_csv(PENGUINS)['Body Mass (g)'][row]:.0f}" in details
    assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_the_first_page_stands_alone(visit, shop, shop_table):
    tab = visit(shop)
    assert boxes(tab, "#summary")[0]["bottom"] < 900
    assert tab.inner_text("#trust").startswith("You can rely on these clusters")
    for cluster, text in enumerate(tab.locator(".roll li").all_inner_texts()):
        own = shop_table[shop.labels == cluster]
        size, churn, revenue = f"{len(own):,} rows", f"{own.churn.mean():.0%}", f"{own.revenue.mean():,.0f}"
        for said in (shop.names[cluster], "33%", size, shop.sentences[cluster], f"churn\n{churn}", revenue):
            assert said in text


def test_no_two_sentences_run_together(visit, shop):
    text = visit(shop).inner_text("body")
    assert "with every cluster in it. It is a flat view" in text
    assert not re.search(r"[a-z]\.[A-Z]", text)


def test_every_link_leads_to_its_section(visit, shop):
    tab = visit(shop)
    links = tab.locator("nav a")
    assert links.all_inner_texts() == tab.locator(".heading h2").all_inner_texts()
    for link in links.all():
        link.click()
        assert tab.inner_text(":target h2") == link.inner_text()


def test_the_picture_bears_out_the_reason_for_k(visit, shop):
    tab = visit(shop)
    reason = tab.inner_text("#evidence .reason")
    assert "The most that stayed apart was 3" in reason
    assert not re.search("valley|density|SSE|k-means", reason)
    assert set(tab.locator("#groups .most b").all_inner_texts()) == {"3 groups"}
    assert tab.locator("#groups li").count() == len(shop.sweep.verdict.counts)


def test_stable_slices_of_one_cloud_are_not_called_natural(visit):
    tab = visit(cluster_table(pd.DataFrame({"length": np.random.default_rng(0).normal(50, 5, 3000)})))
    assert set(tab.locator(".scores .pill").all_inner_texts()) == {"stable"}
    assert re.match(
        "Use these clusters as handy segments: .* no natural groups, but the same", tab.inner_text("#trust")
    )
    assert set(tab.locator("#groups b").all_inner_texts()) == {"1 group"}


def test_the_pdf_holds_every_column_and_number(visit, shop, shop_table):
    tab = visit(shop, theme="dark")
    rows = {section: table_lines(tab, section) for section in ("compare", "categories", "typical", "unusual")}
    pages = printed_pages(tab)
    assert all(squeezed(said) in pages[0] for said in [*shop.names, tab.inner_text("#trust"), "churn"])
    assert "Principalcomponent" not in pages[0]

    whole = "".join(pages[1:])
    typical = whole[whole.index("Typicalrows") : whole.index("Unusualrows")]
    assert set(shop.shown_columns) == set(shop_table.columns)
    assert [name for name in shop_table.columns if squeezed(name) not in typical] == []
    for lines in rows.values():
        assert [cell for cells in lines.values() for cell in cells if squeezed(cell) not in whole] == []
    assert squeezed(tab.inner_text("#sse")) in whole


@pytest.mark.parametrize("name", ["shop", "crowded"])
def test_on_paper_nothing_is_cut_off_or_parted_from_its_heading(visit, request, name):
    tab = visit(request.getfixturevalue(name))
    pages = printed_pages(tab)
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 703, "height": 1000})  # A4 within its margins.
    assert max(box["right"] for box in boxes(tab, "main :is(table, td, p, li)")) <= 703
    for section in tab.locator("section:has(> .heading)").all():
        heading = squeezed(section.locator("h2").inner_text())
        lead = squeezed(section.locator(".lead, .note:visible").first.inner_text())
        (sheet,) = [sheet for sheet in pages if heading in sheet and lead in sheet]
        for line in section.locator("tbody tr:visible, li").all()[:1]:
            assert squeezed(line.inner_text()) in sheet


@pytest.mark.parametrize("width", [DESKTOP, 800, PHONE])
def test_no_badge_covers_another(visit, crowded, width):
    badges = boxes(visit(crowded, width), "#map .centre")
    assert len(badges) == 25
    for a, b in combinations(badges, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_neighbours_on_the_map_differ_in_colour(visit, crowded):
    script = """paths => paths.map(path => {
        const pen = document.createElement("canvas").getContext("2d");
        pen.fillStyle = getComputedStyle(path).stroke;
        pen.fillRect(0, 0, 1, 1);
        return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    })"""
    colours = np.array(visit(crowded).eval_on_selector_all(".dots path", script))
    centres = charts.cluster_map(crowded).centres
    nearest = np.linalg.norm(centres[:, None] - centres, axis=2).argsort(axis=1)[:, 1:3]
    assert np.linalg.norm(colours[:, None] - colours[nearest], axis=2).min() > 50


@pytest.mark.parametrize(("width", "act"), [(DESKTOP, "hover"), (DESKTOP, "click"), (PHONE, "tap")])
def test_a_cluster_in_the_list_lights_up_a_map_that_is_in_view(visit, crowded, width, act):
    tab = visit(crowded, width)
    getattr(tab.locator(".legend [data-cluster='24']"), act)()
    assert tab.locator("#map .centre:visible").all_inner_texts() == ["24"]
    (box,) = boxes(tab, "#map")
    assert box["top"] >= 0
    assert box["bottom"] <= tab.viewport_size["height"]


def test_a_row_is_found_by_number_or_id(visit, shop, shop_table):
    tab = visit(shop, PHONE)
    drawn = charts.cluster_map(shop)
    without_dot = np.setdiff1d(np.arange(4000), drawn.rows)[-1]
    for row in (drawn.rows[-1], without_dot):
        for typed in (f"{row + 1:,}", shop_table.customer[row].lower()):
            tab.fill("#query", typed)
            found, cluster = tab.inner_text("#found"), shop.labels[row]
            assert found.startswith(f"Row {row + 1:,} · cluster {cluster}")
            assert shop.names[cluster] in found
            assert shop_table.customer[row] in found
            pin = tab.eval_on_selector("#pin:visible", "pin => [pin.style.left, pin.style.top].map(parseFloat)")
            assert pin == pytest.approx(drawn.locate(shop.scaled[[row]])[0], abs=0.3)
    tab.fill("#query", "C-001")
    assert tab.inner_text("#found").endswith("8 more rows match.")
    tab.fill("#query", "nobody")
    assert tab.inner_text("#found") == "No row matches. The table has 4,000 rows."
    assert tab.locator("#pin").is_hidden()


def test_the_search_knows_a_row_without_a_cluster(visit, penguins):
    tab = visit(penguins)
    row = np.flatnonzero(penguins.labels < 0)[0] + 1
    tab.fill("#query", str(row))
    assert tab.inner_text("#found").startswith(f"Row {row} · in no cluster")


def test_a_dot_shows_the_features_that_define_its_cluster(visit, shop, shop_table):
    tab = visit(shop)
    drawn = charts.cluster_map(shop)
    dot = drawn.dots[:, 0].argmax()
    row = shop_table.iloc[drawn.rows[dot]]
    details = point_at(tab, shop, dot)
    assert f"customer\n{row.customer}" in details
    assert f"income\n{row.income:.0f}" in details
    first = tab.locator("#tip dt").all_inner_texts()[1:5]
    assert {name.split()[-1] for name in first} == {"income", "spend", "food", "drinks"}


def test_one_chart_compares_all_clusters(visit, shop, shop_table):
    tab = visit(shop)
    lines = table_lines(tab, "compare")
    assert set(lines) == set(shop.features)
    assert set(list(lines)[:4]) == {"income", "spend", QUESTION + "food", QUESTION + "drinks"}
    means = shop_table.income.groupby(shop.labels).mean()
    assert lines["income"] == [f"{mean:,.0f}" for mean in [*means, shop_table.income.mean()]]
    shades = [cell.get_attribute("class") for cell in tab.locator("#compare tr:has-text('income') td:visible").all()]
    assert [shades[cluster] for cluster in means.argsort()] == ["s-3", "s0", "s3"]


@pytest.mark.parametrize("section", ["compare", "typical"])
def test_a_scrolled_table_keeps_its_labels(visit, crowded, section):
    tab = visit(crowded, PHONE)
    tab.set_viewport_size({"width": PHONE, "height": 170})  # Low enough for five features to scroll.
    frame = f"#{section} .scroll:visible"
    assert tab.eval_on_selector(frame, "box => (box.scrollTo(9999, 9999), box.scrollLeft * box.scrollTop)") > 0
    (box,) = boxes(tab, frame)
    assert boxes(tab, f"{frame} thead th")[-1]["top"] == pytest.approx(box["top"], abs=2)
    assert boxes(tab, f"{frame} tbody th")[-1]["left"] == pytest.approx(box["left"], abs=2)


def test_a_flag_shows_the_share_that_said_yes_and_small_shares_need_no_mouse(visit, shop, shop_table):
    lines = table_lines(visit(shop, PHONE), "categories")
    for name, yes, decimals in [("member", shop_table.member == 1, 0), ("isles", shop_table.region == "isles", 1)]:
        shares = [*yes.groupby(shop.labels).mean(), yes.mean()]
        assert [float(text.rstrip("%")) for text in lines[name]] == [round(100 * share, decimals) for share in shares]
    assert "0" not in lines


def test_a_flag_that_is_a_feature_is_a_share_too(visit, shop_table):
    result = cluster_table(shop_table, 2, columns="member,income")
    shares = shop_table.member.groupby(result.labels).mean()
    assert table_lines(visit(result), "compare")["member"][:2] == [f"{share:.0%}" for share in shares]


def test_each_cluster_has_a_rule_with_its_score(visit, shop):
    tab = visit(shop)
    assert len(tab.locator("#rules .rule").all_inner_texts()) == 3
    assert set(tab.locator("#rules .measures b").all_inner_texts()) <= {"100%", ">99%"}
    assert "2,000 rows that played no part in making the rules" in tab.inner_text("#rules")


def test_the_theme_follows_the_reader_but_paper_is_light(visit, penguins):
    def ink(tab):
        return int(re.findall(r"\d+", tab.evaluate("getComputedStyle(document.body).color"))[0])

    dark = visit(penguins, theme="dark")
    assert ink(visit(penguins)) < 60 < 200 < ink(dark)
    dark.emulate_media(media="print")
    assert ink(dark) < 60


@pytest.mark.parametrize(
    ("name", "width", "theme"),
    [("shop", DESKTOP, "dark"), ("shop", PHONE, "light"), ("penguins", DESKTOP, "light"), ("penguins", PHONE, "dark")],
)
def test_the_page_passes_an_accessibility_check(visit, request, name, width, theme):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright")
    tab = visit(request.getfixturevalue(name), width, theme)
    tab.fill("#query", "12")
    # Preloading would ask for the page again, which its security policy forbids.
    found = axe.Axe().run(tab, options={"preload": False}).response
    assert [(fault["id"], fault["nodes"][0]["html"]) for fault in found["violations"]] == []
    assert "color-contrast" in [check["id"] for check in found["passes"]]


def test_users_text_stays_text(visit, marked_up):
    tab = visit(marked_up, PHONE)
    for text in [*NAMES, *LEVELS, *marked_up.names]:
        assert text in tab.inner_text("body")
    assert LEVELS[2] in point_at(tab, marked_up, 2, "tap")
    tab.fill("#query", "3")
    assert marked_up.names[marked_up.labels[2]] in tab.inner_text("#found")
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 2)
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE
    assert "@example.org" not in tab.content()


def test_a_notebook_gets_a_table_and_the_working_page(visit, marked_up):
    tab = visit("<meta charset=utf-8>" + marked_up._repr_html_())
    assert marked_up.sentences[0] in tab.inner_text("table")
    frame = tab.frames[1]
    frame.click("nav a[href='#where']")
    assert NAMES[0] in point_at(frame, marked_up, 0)
