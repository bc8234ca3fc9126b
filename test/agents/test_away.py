"""A note in mid-turn and a kill lose nothing: in the checkout, and in the package as a user installs it."""

import asyncio
import shutil
import sys
import venv
from pathlib import Path

import pytest
from support.away import note_kill_and_resume

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.timeout(600)


async def run(*command, cwd):
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, cwd=cwd, stdout=pipe, stderr=asyncio.subprocess.STDOUT)
    output = (await process.communicate())[0].decode()
    assert process.returncode == 0, output
    return output.strip()


def copy_of_the_source(folder):
    for name in "kirocrew", "website":
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.cfg", "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, folder)
    return folder


def python_with_our_libraries(folder):
    """A new environment that borrows the libraries of this one, but not its KiroCrew."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
    return folder / "bin" / "python"


async def a_wheel(python, source):
    await run(python, "-m", "build", "--wheel", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


async def a_git_url(_, source):
    identity = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "."], ["commit", "--message=Test"]:
        await run("git", *identity, *command, cwd=source)
    return f"git+{source.as_uri()}"


async def test_the_note_and_the_partial_answer_survive_and_the_turn_resumes(real_crew, page):
    await note_kill_and_resume(real_crew, page)


@pytest.mark.parametrize("package", [a_wheel, a_git_url])
async def test_the_installed_package_does_the_same(real_crew, page, tmp_path, package):
    source, python = copy_of_the_source(tmp_path / "source"), python_with_our_libraries(tmp_path / "venv")
    offline = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--ignore-installed", "--no-compile"
    await run(python, "-m", "pip", "install", *offline, await package(python, source), cwd=tmp_path)
    shutil.rmtree(source)
    installed = Path(await run(python, "-c", "import kirocrew; print(*kirocrew.__path__)", cwd=tmp_path))
    assert installed.is_relative_to(tmp_path / "venv")
    assert (installed / "agents" / "qwen_defaults.json").exists()
    real_crew.command = [str(python.with_name("kirocrew"))]
    await note_kill_and_resume(real_crew, page)
