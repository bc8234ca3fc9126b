import catalogs
import pytest
from babel.messages import Catalog
from playwright.async_api import expect
from support import cron, delegation
from support.accessibility import PHONE, assert_accessible

SPANISH = {"Accept-Language": "es-MX,es;q=0.9,en;q=0.8"}
TITLES = {
    "/chats": "Todos los chats",
    "/cron": "Programación",
    "/cron/new": "Nueva tarea",
    "/mates": "Compañeros",
    "/notifications": "Notificaciones",
    "/search": "Buscar",
}
PLURAL = ("%(num)s job", "%(num)s jobs")


def catalog_of(*messages, **options):
    catalog = Catalog("es")
    for message in messages:
        catalog.add(*message, **options)
    return catalog


def test_every_catalog_translates_every_message_and_says_that_a_machine_did():
    source = catalogs.source_messages()
    shipped = {path.stem: catalogs.read(path) for path in catalogs.LOCALES.glob("*.po")}
    assert "es" in shipped
    for code, catalog in shipped.items():
        assert list(catalogs.faults(catalog, source)) == [], f"Run scripts/catalogs.py, and correct {code}.po"
        assert "Machine-translated" in catalog.header_comment


@pytest.mark.parametrize(
    ("message", "catalog", "fault"),
    [
        ("Stop", catalog_of(), "missing"),
        ("Stop", catalog_of(("Stop", "")), "missing"),
        (PLURAL, catalog_of((PLURAL, ("%(num)s tarea", ""))), "missing"),
        ("Stop", catalog_of(("Stop", "Detener"), flags=["fuzzy"]), "fuzzy"),
        ("Stop", catalog_of(("Stop", "Detener"), ("Go", "Ir")), "obsolete"),
        ("Stop %(app)s", catalog_of(("Stop %(app)s", "Detener %(ap)s")), "other placeholders or code"),
        ("All", catalog_of(("All", "El 100 %")), "other placeholders or code"),
        ("Run `logs`", catalog_of(("Run `logs`", "Ejecuta `registros`")), "other placeholders or code"),
        (PLURAL, catalog_of((PLURAL, ("%(num)s tarea", "tareas"))), "other placeholders or code"),
    ],
)
def test_a_fault_in_a_catalog_is_named(message, catalog, fault):
    assert [each.partition(":")[0] for each in catalogs.faults(catalog, catalog_of((message,)))] == [fault]


def test_an_update_keeps_translations_drops_what_is_unused_and_marks_what_was_reworded(tmp_path):
    path = tmp_path / "fr.po"
    catalogs.update(path, catalog_of(("Stop",), ("Go",), ("Close this chat",)))
    path.write_text(path.read_text().replace('msgid "Stop"\nmsgstr ""', 'msgid "Stop"\nmsgstr "Arrêter"'))
    path.write_text(path.read_text().replace('chat"\nmsgstr ""', 'chat"\nmsgstr "Fermer"'))
    source = catalog_of(("Stop",), ("Close that chat",), ("New",))
    catalogs.update(path, source)
    assert list(catalogs.faults(catalogs.read(path), source)) == ["fuzzy: Close that chat", "missing: New"]


async def in_spanish(crew, path):
    return (await crew.request("GET", path, headers=SPANISH)).body.decode()


async def test_pages_come_in_the_language_that_the_browser_asks_for(crew):
    for path, title in TITLES.items():
        page = await in_spanish(crew, path)
        assert '<html lang="es"' in page
        assert f"<title>{title}" in page


async def test_spanish_is_offered_as_machine_translated(crew):
    assert "español (machine-translated)" in (await crew.request("GET", "/settings")).body.decode()
    assert "español (traducción automática)" in await in_spanish(crew, "/settings")


async def test_each_kind_of_schedule_is_in_spanish(crew):
    for when in {"every": 5400}, {"at": "2999-01-31 09:00"}, {"cron": "0 9 * * 1-5"}:
        await cron.add(crew, **when)
    page = " ".join((await in_spanish(crew, "/cron")).split())
    for words in "Cada 90 minutos", "Una vez: <local-time", "Expresión cron <code>0 9 * * 1-5</code>":
        assert words in page


async def test_a_chat_its_notification_and_an_error_are_in_spanish(crew, new_page, script):
    script.then({"stop": "refusal"})
    await delegation.run_plan(crew, "Go")
    await delegation.plan_reaches(crew, "paused")
    for _ in range(2):
        await crew.act("context", body={"content": "The build is green"})
    page = await new_page(locale="es-ES", viewport=PHONE)
    await crew.sign_in(page)

    await page.goto(f"{crew.url}/notifications")
    await expect(page.locator(".notification-body")).to_have_text(
        "Una etapa del plan no terminó. Pulsa Reanudar para continuar. El modelo rechazó esta petición."
    )
    assert (await crew.notifications())[0]["body"].endswith("The model declined this request.")

    await page.goto(f"{crew.url}/chat/main")
    await expect(page.get_by_text("2 entradas de contexto para el agente")).to_be_visible()
    await assert_accessible(page)

    await page.goto(f"{crew.url}/chats/cleanup")
    await expect(page.get_by_role("navigation", name="Inactivos durante").get_by_role("link")).to_have_text(
        ["1 día", "3 días", "7 días", "30 días"]
    )

    await page.goto(f"{crew.url}/cron/new")
    await page.get_by_label("Zona horaria").fill("Atlantis")
    await expect(page.locator("#preview")).to_contain_text("No hay ninguna zona horaria con ese nombre.")
