"""The book's Sphinx extension. It puts this copy's address on the site and in its notebooks."""

import re
from pathlib import Path
from urllib.parse import urljoin

import nbformat
from sphinx.application import Sphinx
from sphinx.config import Config

from dvcnn_lib.report import address

#: The workflow pushes the site's notebooks to this branch, since Colab reads them from GitHub.
COLAB_BRANCH = "colab-notebooks"

#: The line of a guide, and the line of a set-up cell, that the address goes into.
INSTALL_LINE = "pip install .  # in the project's folder"
PROJECT_LINE = re.compile(r'^project = ""$', re.MULTILINE)

#: The target of a Markdown link to another of the book's sources.
RELATIVE_LINK = re.compile(r"(?<=\]\()[\w./-]+\.(md|ipynb)(?=[#)])")


def add_buttons(app: Sphinx, config: Config) -> None:
    """Give each page a GitHub button, and each chapter a Colab button."""
    if config.dvcnn_address:
        config.html_theme_options.update(
            repository_url=config.dvcnn_address,
            repository_branch=COLAB_BRANCH,
            use_repository_button=True,
            launch_buttons={"colab_url": "https://colab.research.google.com"},
        )


def address_install_lines(app: Sphinx, page: str, source: list[str]) -> None:
    """Make a page's install lines work in any folder. Sphinx passes its text in a list of one."""
    if url := app.config.dvcnn_address:
        source[0] = source[0].replace(INSTALL_LINE, f"pip install git+{url}")


def add_address(notebook: nbformat.NotebookNode, url: str) -> None:
    """Tell the set-up cell what to install, and point links to other pages at GitHub."""
    project = f'project = "dvcnn[pretrained] @ git+{url}"'
    folder = f"{url}/blob/HEAD/notebooks/"
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = PROJECT_LINE.sub(project, cell.source)
        else:
            cell.source = RELATIVE_LINK.sub(lambda link: urljoin(folder, link[0]), cell.source)


def add_captions(notebook: nbformat.NotebookNode) -> None:
    """Put each figure's caption in a cell beneath it. Jupyter and Colab show no cell metadata."""
    cells = []
    for cell in notebook.cells:
        cells.append(cell)
        figure = cell.metadata.get("mystnb", {}).get("figure", {})
        if "caption" in figure:
            cells.append(nbformat.v4.new_markdown_cell(f"**Figure.** {figure['caption']}"))
    notebook.cells = cells


def prepare_downloads(app: Sphinx, error: Exception | None) -> None:
    """Make the notebooks behind the download buttons work away from the book."""
    for file in Path(app.outdir).glob("_sources/notebooks/*.ipynb"):
        notebook = nbformat.read(Path(app.srcdir, "notebooks", file.name), as_version=4)
        add_captions(notebook)
        if url := app.config.dvcnn_address:
            add_address(notebook, url)
        nbformat.write(notebook, file)


def setup(app: Sphinx) -> None:
    """Sphinx calls this, because `_config.yml` names the module."""
    app.add_config_value("dvcnn_address", address.find(), rebuild="env")
    app.connect("config-inited", add_buttons)
    app.connect("source-read", address_install_lines)
    app.connect("build-finished", prepare_downloads)
