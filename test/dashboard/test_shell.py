import re

import pytest
from playwright.async_api import expect
from support import apps


async def test_the_sidebar_and_the_title_follow_what_happens(crew, page):
    await crew.sign_in(page)
    await crew.create(title="Tidy the <b>board</b>")
    await crew.ok("POST", "/api/send-message", {"text": "Done"})
    await expect(page.locator("#sidebar")).to_contain_text("Tidy the <b>board</b>")
    await expect(page).to_have_title("(1) New chat · KiroCrew")
    await crew.ok("POST", "/api/notifications/ack-all")
    await expect(page).to_have_title("New chat · KiroCrew")


async def test_a_browser_whose_sign_in_is_revoked_is_told_how_to_sign_in(crew, page, accessible):
    await crew.sign_in(page)
    [browser] = [token for token in await crew.ok("GET", "/api/tokens") if token["kind"] == "browser"]
    await crew.ok("DELETE", f"/api/tokens/{browser['id']}")
    await expect(page.get_by_role("main")).to_contain_text("kirocrew token")
    await accessible()


@pytest.mark.parametrize("path", ["/chat/absent", "/closed/7", "/closed/x"])
async def test_a_missing_chat_is_a_page_that_says_so(crew, path):
    answer = await crew.request("GET", path, headers={"Accept": "text/html"})
    assert answer.status == 404
    assert b"This chat is closed or no longer exists." in answer.body


async def test_static_files_are_compressed_kept_for_good_and_the_owners_only(crew):
    home = await crew.request("GET", "/")
    assert "default-src 'none'" in home.headers["Content-Security-Policy"]
    assert "unsafe" not in home.headers["Content-Security-Policy"]
    url = re.search(r"/static/\w+/scripts/shell.js", home.body.decode())[0]
    script = await crew.request("GET", url)
    assert script.headers["Content-Encoding"] == "gzip"
    assert "immutable" in script.headers["Cache-Control"]
    assert (await crew.request("GET", "/static/old/scripts/shell.js")).headers["Cache-Control"] == "no-store"
    assert (await crew.request("GET", url.replace("scripts/shell.js", "templates/base.html"))).status == 404
    assert (await crew.request("GET", url, token=None)).status == 403


async def test_the_audit_page_shows_details_as_json(crew):
    await apps.install(crew, cron=True)
    assert b"&#34;cron&#34;: true" in (await crew.request("GET", "/settings/audit")).body
