"""Brings the catalogs in website/locales in line with the messages in the source, and lists what is left to do."""

import argparse
import re
from pathlib import Path

from babel.messages import Catalog, extract, frontend, pofile

ROOT = Path(__file__).parents[1]
LOCALES = ROOT / "website" / "locales"
HEADER = "# Machine-translated: a language model wrote this catalog."

# What a translation must keep as it is: placeholders, any other use of %, and code.
_KEPT = re.compile(r"%\(\w+\)s|%.?|`[^`]*`")


def source_messages():
    """Without their locations, which change far more often than they do."""
    with (LOCALES / "babel.cfg").open() as file:
        methods, options = frontend.parse_mapping_cfg(file)
    messages = Catalog()
    for _, _, message, _, context in extract.extract_from_dir(ROOT, methods, options):
        messages.add(message, context=context)
    return messages


def read(path):
    with path.open("rb") as file:
        return pofile.read_po(file, path.stem, abort_invalid=True)


def faults(catalog, source):
    for wanted in filter(_is_message, source):
        message = catalog.get(wanted.id, wanted.context)
        if message is None or message.id != wanted.id or not all(_forms(message.string)):
            yield f"missing: {wanted.id}"
        elif message.fuzzy:
            yield f"fuzzy: {wanted.id}"
        elif any(_kept(form) != _kept(_forms(wanted.id)[-1]) for form in _forms(message.string)):
            yield f"other placeholders or code: {wanted.id}"
    unused = [message for message in filter(_is_message, catalog) if source.get(message.id, message.context) is None]
    for message in *unused, *catalog.obsolete.values():
        yield f"obsolete: {message.id}"


def update(path, source):
    """A reworded message keeps its translation, marked fuzzy. The gateway shows English until the mark is removed."""
    catalog = read(path) if path.exists() else _new(path.stem)
    catalog.update(source, update_creation_date=False)
    with path.open("wb") as file:
        pofile.write_po(file, catalog, width=0, sort_output=True, ignore_obsolete=True)


def _new(code):
    return Catalog(
        code,
        header_comment=HEADER,
        project="KiroCrew",
        msgid_bugs_address="none",
        last_translator="a language model",
        language_team="none",
        fuzzy=False,
    )


def _is_message(entry):
    return bool(entry.id)  # The entry with no id is the header.


def _forms(text):
    return [text] if isinstance(text, str) else text


def _kept(text):
    return sorted(_KEPT.findall(text))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", nargs="*", metavar="CODE", help="a language to start, such as fr or pt_BR")
    paths = {*LOCALES.glob("*.po"), *(LOCALES / f"{code}.po" for code in parser.parse_args().new)}
    source = source_messages()
    for path in sorted(paths):
        update(path, source)
        for fault in faults(read(path), source):
            print(f"{path.name}: {fault}")


if __name__ == "__main__":
    main()
