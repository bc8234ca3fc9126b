import pytest
from support.accessibility import LAPTOP, PHONE


@pytest.fixture(params=["laptop", pytest.param("phone", marks=pytest.mark.slow)])
async def page(request, new_page):
    return await new_page(viewport=LAPTOP if request.param == "laptop" else PHONE)


@pytest.fixture
def visit(page, stopped_crew):
    """Signs in, and opens the chat named `main` or another path."""

    async def open_path(path="/chat/main"):
        await stopped_crew.sign_in(page)
        await page.goto(stopped_crew.url + path)

    return open_path
