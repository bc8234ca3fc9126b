"""Checks a page as it stands with axe-core, at a laptop's width and a phone's, in both themes."""

from pathlib import Path

from support import programs

LAPTOP = {"width": 1280, "height": 800}
PHONE = {"width": 360, "height": 740}

_RUN = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    const found = violations.flatMap(({ id, nodes }) => nodes.map((n) => `${id}: ${n.target} ${n.failureSummary}`));
    return document.documentElement.scrollWidth > innerWidth ? [...found, "the page scrolls sideways"] : found;
}"""


async def assert_accessible(page, views=((LAPTOP, "light"), (PHONE, "dark"))):
    """The default views cover each width and each theme once. The page gets its size back afterwards."""
    await page.wait_for_load_state()  # A click may have led here, and the styles may still be on their way.
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(Path(programs.require("axe-core")).read_text())
    size = page.viewport_size
    for viewport, theme in views:
        await page.set_viewport_size(viewport)
        await page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        found = await page.evaluate(_RUN)
        assert not found, f"at {viewport['width']} px, {theme}:\n" + "\n".join(found)
    await page.set_viewport_size(size)
