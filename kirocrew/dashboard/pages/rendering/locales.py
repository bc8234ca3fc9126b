"""Languages: which there are, which a browser wants, and their catalogs, read straight from the .po files."""

import functools
import io
from gettext import GNUTranslations, NullTranslations

from babel import Locale
from babel.messages import extract, mofile, pofile

from kirocrew.dashboard.pages.assets import WEBSITE
from kirocrew.errors import N_, Code

SOURCE = "en"

# The API's words for these are fixed, and are meant for programs.
_FOR_PEOPLE: dict[Code, str] = {Code.SLOT_NOT_FOUND: N_("This chat is closed or no longer exists.")}


@functools.cache
def available() -> dict[str, str]:
    """Each language's code, and its name in that language."""
    codes = [SOURCE, *sorted(path.stem for path in WEBSITE.glob("locales/*.po"))]
    return {code: Locale.parse(code).display_name or code for code in codes}


def offered(locale: str) -> dict[str, str]:
    """The languages as a page offers them. A model wrote every catalog."""
    marked = translate(locale, N_("%(language)s (machine-translated)"))
    return {code: name if code == SOURCE else marked % {"language": name} for code, name in available().items()}


def choose(chosen: str, accept_language: str) -> str:
    """The language that was chosen, or else the first that the browser accepts. Browsers list the best first."""
    for tag in chosen, *accept_language.split(","):
        wanted = tag.partition(";")[0].strip().replace("-", "_").lower()
        exact = [code for code in available() if code.lower() == wanted]
        related = [code for code in available() if code.partition("_")[0] == wanted.partition("_")[0]]
        if exact or related:
            return (exact or related)[0]
    return SOURCE


@functools.cache
def catalog(locale: str) -> NullTranslations:
    if locale == SOURCE:
        return NullTranslations()
    compiled = io.BytesIO()
    with (WEBSITE / "locales" / f"{locale}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file, locale))
    compiled.seek(0)
    return GNUTranslations(compiled)


def translate(locale: str, message: str) -> str:
    return message and catalog(locale).gettext(message)  # The empty message names the catalog's header.


def error_message(locale: str, code: Code) -> str:
    return translate(locale, _FOR_PEOPLE.get(code, code.message))


def for_scripts(locale: str) -> dict[str, dict[str, str]]:
    """The translations of the scripts' own messages, and of every error code."""
    messages = [] if locale == SOURCE else _script_messages()
    return {
        "messages": {message: translate(locale, message) for message in messages},
        "errors": {code.code: error_message(locale, code) for code in Code},
    }


@functools.cache
def _script_messages() -> list[str]:
    found = extract.extract_from_dir(WEBSITE / "scripts", [("**.js", "javascript")])
    return [message for _, _, message, _, _ in found if isinstance(message, str)]
