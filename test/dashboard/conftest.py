import pytest
from support.accessibility import LAPTOP, PHONE


@pytest.fixture(params=["laptop", pytest.param("phone", marks=pytest.mark.slow)])
async def page(request, new_page):
    return await new_page(viewport=LAPTOP if request.param == "laptop" else PHONE)
