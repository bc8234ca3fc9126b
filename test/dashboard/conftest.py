import pytest
from support.accessibility import LAPTOP, PHONE, assert_accessible

VIEWS = {"laptop": (LAPTOP, "light"), "phone": (PHONE, "dark")}


@pytest.fixture(params=VIEWS)
def view(request):
    return VIEWS[request.param]


@pytest.fixture
async def page(view, new_page):
    return await new_page(viewport=view[0], color_scheme=view[1])


@pytest.fixture
def accessible(page, view):
    """Runs axe on the page as this variant of the test sees it."""
    return lambda: assert_accessible(page, [view])


@pytest.fixture
def visit(page, stopped_crew):
    """Signs in, and opens the chat named `main` or another path."""

    async def open_path(path="/chat/main"):
        await stopped_crew.sign_in(page)
        await page.goto(stopped_crew.url + path)

    return open_path
