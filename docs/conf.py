"""How Sphinx builds the manual: `make docs`.

The pages are plain Markdown, so that they also read well on a git host. Three of them grow as the site is
built: index.md gains the navigation, api.md the docstrings, and commands.md each command's help.
"""

import inspect
import re
from collections.abc import Iterator
from importlib import metadata
from pkgutil import resolve_name

import click
from sphinx.application import Sphinx

from beamsim_cli.main import main

project = "beamsim"
release = metadata.version("beamsim")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"beamsim {release}"
html_show_copyright = False
html_copy_source = False
smartquotes = False  # They would turn the two hyphens of an option into a dash.
myst_heading_anchors = 3

default_role = "literal"  # So that backticks in a docstring mean code, as they do in Markdown.
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # The docstrings give shapes and units, which say more than NumPy's types.
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"


def with_navigation(page: str) -> str:
    """Each section of the contents page becomes a group in the sidebar."""
    for section in page.split("\n## ")[1:]:
        caption = section.splitlines()[0]
        links = re.findall(r"^- \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
        entries = "".join(f"{title} <{name}>\n" for title, name in links)
        page += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}```\n"
    return page


def with_docstrings(page: str) -> str:
    """Each list item, which holds a name and perhaps its members, becomes that name's entry."""

    def entry(item: re.Match[str]) -> str:
        module, _, name = item[1].rpartition(".")
        kind = "class" if inspect.isclass(resolve_name(item[1])) else "function"
        directive = f".. auto{kind}:: {module}::{name}"
        if members := item[2]:
            directive += f"\n   :members: {members.replace('`', '')}"
        return f"```{{eval-rst}}\n{directive}\n```\n"

    return re.sub(r"^- `([\w.]+)`(?:: (.+))?$", entry, page, flags=re.MULTILINE)


def command_sections() -> Iterator[str]:
    top = click.Context(main, info_name="beamsim", terminal_width=84, **main.context_settings)
    for name in main.list_commands(top):
        context = click.Context(main.get_command(top, name), info_name=name, parent=top)
        yield f"\n## beamsim {name}\n\n```text\n{context.get_help()}\n```\n"


def expand_page(app: Sphinx, name: str, source: list[str]) -> None:
    if name == "index":
        source[0] = with_navigation(source[0])
    elif name == "api":
        source[0] = with_docstrings(source[0])
    elif name == "commands":
        source[0] += "".join(command_sections())


def hide_internal_constructor(
    app: Sphinx, kind: str, name: str, thing: object, options: object, signature: str | None, returns: object
) -> tuple[str, None] | None:
    """Users are handed most classes. Only one whose example calls it shows its arguments."""
    if kind == "class" and signature and f"{name.rpartition('.')[2]}(" not in (thing.__doc__ or ""):
        return "", None
    return None


def setup(app: Sphinx) -> None:
    app.connect("source-read", expand_page)
    app.connect("autodoc-process-signature", hide_internal_constructor)
