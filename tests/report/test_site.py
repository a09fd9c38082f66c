"""The site of a copy with an address and of one without, and the notebooks that they hand out."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dvcnn_lib import InputError, cli
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import address, extension, site

URL = "https://github.com/example/nuclei"
TOKEN = "s3cret-t0ken"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)

#: How each chapter's set-up cell begins.
SET_UP = """\
# Set-up. If dvcnn is not installed, as in Colab, this cell installs it from `project`:
# the path of its folder or wheel, or "git+" and the address of its repository.
import importlib.util
import subprocess
import sys

project = ""
if not importlib.util.find_spec("dvcnn_lib"):
    if not project:
        raise RuntimeError("Set `project` above to dvcnn's folder, wheel or git address.")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", project], check=True)
"""


@pytest.fixture(autouse=True)
def no_given_address(monkeypatch):
    monkeypatch.delenv("DVCNN_REPOSITORY", raising=False)


def git(folder, *arguments):
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True)


def chapter():
    """A set-up cell, an equation, a link, a figure, and a cell that says where the library is."""
    figure = {"image": {"alt": "A pixel."}, "figure": {"caption": "One dark pixel."}}
    picture = new_output("display_data", {"image/png": PIXEL})
    where = (
        "from dvcnn_lib.report import address\nprint(address.__file__, address.find(), sep='\\n')"
    )
    cells = [
        new_markdown_cell("# A chapter\n\nTo see $P$, [install](../book/start.md#install) it."),
        new_code_cell(SET_UP, metadata={"tags": ["remove-cell"]}),
        new_code_cell("pass", metadata={"mystnb": figure}, outputs=[picture]),
        new_code_cell(where),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def copy_project(folder):
    """The real library and settings, with a book of three short pages."""
    for name in "dvcnn_lib", "book/static":
        skipped = shutil.ignore_patterns("shipped", "__pycache__")
        shutil.copytree(ROOT / name, folder / name, ignore=skipped)
    for name in "pyproject.toml", "README.md", "_config.yml", "book/references.bib":
        shutil.copyfile(ROOT / name, folder / name)
    for name in "notebooks", "results":
        (folder / name).mkdir()
    pages = {
        "_toc.yml": "format: jb-book\nroot: notebooks/one\nchapters:\n- glob: book/*",
        "book/start.md": f"# Start\n\n## Install\n\n```bash\n{extension.INSTALL_LINE}\n```",
        "book/commands.md": re.sub(r"\]\(\S+\)", "]", read(ROOT / "book/commands.md")),
        "results/none.txt": "",
    }
    for name, text in pages.items():
        (folder / name).write_text(text, encoding="utf-8")
    nbformat.write(chapter(), folder / "notebooks/one.ipynb")


def build(project):
    """Build with the copy's own library, which Python finds in the working folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DVCNN_REPOSITORY", raising=False)
        patch.chdir(project)
        return site.build(project, project / "runs").parent


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository whose remote is on GitHub, with a token in its URL."""
    folder = tmp_path_factory.mktemp("clone")
    copy_project(folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--message", "A copy")
    git(folder, "remote", "add", "origin", f"https://me:{TOKEN}@github.com/example/nuclei.git")
    return folder


@pytest.fixture(scope="module")
def pushed(clone):
    """The clone's site."""
    return build(clone)


@pytest.fixture(scope="module")
def unpushed(tmp_path_factory):
    """The site of a plain folder, which lies inside someone else's repository."""
    around = tmp_path_factory.mktemp("around")
    git(around, "init")
    git(around, "remote", "add", "origin", URL)
    copy_project(around / "dvcnn")
    return build(around / "dvcnn")


def read(file):
    return file.read_text(encoding="utf-8")


def page(html, name):
    return BeautifulSoup(read(html / f"{name}.html"), "html.parser")


def outward_links(html, name):
    return {link["href"] for link in page(html, name).select("a[href^=http]")}


def run_download(html, folder, clone):
    """Run the site's notebook in a new environment that has the dependencies but not dvcnn.

    Git takes the GitHub address to mean the local clone, and neither it nor pip uses the network.
    """
    venv.create(folder / "env")
    packages = sysconfig.get_path("purelib", "venv", vars={"base": folder / "env"})
    for installed in Path(sysconfig.get_path("purelib")).iterdir():
        if "dvcnn" not in installed.name:
            Path(packages, installed.name).symlink_to(installed)
    shutil.copy(html / "_sources/notebooks/one.ipynb", folder)
    environment = os.environ | {
        "PATH": f"{folder / 'env/bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": "",
        "GIT_ALLOW_PROTOCOL": "file",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{clone.as_uri()}.insteadOf",
        "GIT_CONFIG_VALUE_0": URL,
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this as "build isolation: off"
    }
    options = ["--execute", "--to", "notebook", "--inplace", "one.ipynb"]
    command = [folder / "env/bin/python", "-m", "nbconvert", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("remote", "expected"),
    [
        (f"{URL}\n", URL),
        (f"{URL}.git/", URL),
        ("git@github.com:example/nuclei.git", URL),
        ("ssh://git@ssh.github.com:443/example/nuclei.git", URL),
        (f"https://{TOKEN}@github.com/example/nuclei", URL),
        ("git@github.com:42/my.book.git", "https://github.com/42/my.book"),
        (f"{URL}?token={TOKEN}", None),
        ("https://notgithub.com/example/nuclei", None),
        ("https://example.org/github.com/example/nuclei", None),
        ("/home/me/nuclei", None),
        ("", None),
    ],
)
def test_only_the_owner_and_name_of_a_github_url_are_kept(remote, expected):
    assert address.public(remote) == expected


def test_a_given_address_comes_first(monkeypatch):
    monkeypatch.setenv("DVCNN_REPOSITORY", f"https://{TOKEN}@github.com/example/nuclei")
    assert address.find() == URL
    monkeypatch.setenv("DVCNN_REPOSITORY", f"https://{TOKEN}@example.org/nuclei")
    with pytest.raises(InputError, match="DVCNN_REPOSITORY must be") as error:
        address.find()
    assert TOKEN not in str(error.value)


def test_a_pushed_copy_has_its_buttons_and_install_line(pushed):
    colab = "https://colab.research.google.com/github/example/nuclei"
    notebook = f"{colab}/blob/colab-notebooks/notebooks/one.ipynb"
    assert outward_links(pushed, "notebooks/one") == {URL, notebook}
    assert page(pushed, "book/start").article.pre.text == f"pip install git+{URL}\n"
    assert extension.INSTALL_LINE in read(ROOT / "book/start.md")


def test_the_workflow_pushes_the_branch_that_colab_opens():
    workflow = read(ROOT / ".github/workflows/book.yml")
    assert f"git push --force origin {extension.COLAB_BRANCH}\n" in workflow


def test_no_file_of_the_site_holds_the_remotes_token(pushed):
    files = [file for file in pushed.rglob("*") if file.is_file()]
    assert [file for file in files if TOKEN.encode() in file.read_bytes()] == []


def test_a_copy_without_an_address_links_to_none(unpushed):
    assert outward_links(unpushed, "notebooks/one") == set()
    assert page(unpushed, "book/start").article.pre.text == f"{extension.INSTALL_LINE}\n"


def test_a_download_installs_the_project_which_then_knows_its_address(pushed, clone, tmp_path):
    result = run_download(pushed, tmp_path, clone)
    assert result.returncode == 0, result.stderr
    printed = nbformat.read(tmp_path / "one.ipynb", 4).cells[-1].outputs[0].text
    library, found = printed.splitlines()
    assert Path(library).is_relative_to(tmp_path / "env")
    assert found == URL


def test_a_download_without_an_address_says_what_to_install(unpushed, clone, tmp_path):
    result = run_download(unpushed, tmp_path, clone)
    assert result.returncode == 1
    assert "Set `project` above" in result.stderr.strip().splitlines()[-1]


def test_a_download_has_its_captions_and_working_links(pushed):
    cells = nbformat.read(pushed / "_sources/notebooks/one.ipynb", 4).cells
    assert f"[install]({URL}/blob/HEAD/book/start.md#install)" in cells[0].source
    assert cells[3].source == "**Figure.** One dark pixel."


def test_search_finds_a_numbered_caption_but_not_the_set_up_cell(unpushed):
    assert "Figure 1. One dark pixel." in page(unpushed, "notebooks/one").figcaption.text
    index = read(unpushed / "searchindex.js")
    assert '"dark"' in index
    assert '"importlib"' not in index


def test_equations_are_typeset_by_the_sites_own_files(unpushed):
    scripts = [tag["src"] for tag in page(unpushed, "notebooks/one").select("script[src]")]
    files = [unpushed / "notebooks" / script.split("?")[0] for script in scripts]
    assert "tex-chtml.js" in [file.name for file in files]
    assert [file for file in files if not file.exists()] == []


def test_the_page_of_commands_has_every_option(unpushed, capsys):
    commands = re.search(r"{(.+?)}", cli.parser().format_usage())[1].split(",")
    for command in commands:
        with pytest.raises(SystemExit):
            cli.parser().parse_args([command, "--help"])
        options = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
        listed = page(unpushed, "book/commands").select(f"[id^=dvcnn-{command}-] kbd")
        assert {tag.text for tag in listed if tag.text.startswith("--")} == options


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
class TestEveryChapter:
    def test_begins_with_the_set_up_cell(self, file):
        first = next(cell for cell in nbformat.read(file, 4).cells if cell.cell_type == "code")
        assert first.source.startswith(SET_UP)
        assert "remove-cell" in first.metadata.tags

    def test_is_plain_markdown_that_cites_from_the_bibliography(self, file):
        cells = nbformat.read(file, 4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        myst = r"{[a-z:-]+}`|^```{|^:::|^\(.+\)=$|\[\]\("
        assert re.findall(myst, text, re.MULTILINE) == []
        known = re.findall(r"doi = {(.+)}", read(ROOT / "book/references.bib"))
        assert set(re.findall(r"https://doi\.org/([^)\s]+)", text)) <= set(known)

    def test_has_each_figure_alone_with_a_caption_and_alt_text(self, file):
        for cell in nbformat.read(file, 4).cells:
            shown = [output.data for output in cell.get("outputs", []) if "data" in output]
            if any("image/png" in data or "image/jpeg" in data for data in shown):
                assert len(shown) == 1, cell.source
                assert cell.metadata.mystnb.figure.caption
                assert cell.metadata.mystnb.image.alt
