"""Sphinx's settings: `sphinx-build -W docs build/manual`."""

import dataclasses
import importlib.metadata
import inspect
import re

import jmva

project = "jmva"
release = importlib.metadata.version("jmva")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_attr_annotations = False
smartquotes = False
toc_object_entries_show_parents = "hide"

KINDS = {"autofunction": inspect.isfunction, "autoclass": inspect.isclass}


def list_members(app, page, source):
    """Repeat a directive for `jmva.*`, with its options, for each public name of its kind."""

    def repeat(match):
        names = [name for name in jmva.__all__ if KINDS[match[1]](getattr(jmva, name))]
        return "\n".join(match[0].replace("*", name) for name in sorted(names, key=str.lower))

    source[0] = re.sub(r"\.\. (\w+):: jmva\.\*\n(?:   .*\n)*", repeat, source[0])


def add_inherited_attributes(app, what, name, documented, options, lines):
    for base in documented.__mro__[1:] if what == "class" else ():
        if base.__module__.startswith("jmva.") and "Attributes:" in (base.__doc__ or ""):
            section = inspect.getdoc(base).partition("Attributes:")[2].split("\n\n")[0]
            lines += ["", *f"Attributes:{section}".splitlines(), ""]


def name_plain_attributes(app, what, name, documented, options, lines):
    """Those that need no description, such as `mean`, would otherwise not appear."""
    if dataclasses.is_dataclass(documented):
        properties = inspect.getmembers(documented, lambda x: isinstance(x, property))
        plain = [field.name for field in dataclasses.fields(documented)]
        plain += [name for name, attribute in properties if not attribute.__doc__]
        known = {"names", "report", *re.findall(r"(\w+): ", "\n".join(lines))}
        if rest := [f"`{name}`" for name in plain if name[0] != "_" and name not in known]:
            lines[1:1] = ["", f"It has {', '.join(rest)}."]


def escape_formulas(app, what, name, documented, options, lines):
    """Docstrings are plain text with `code`, in which |S| and x* are not markup."""

    def convert(match):
        return rf"``{match[1]}``\ " if match[1] else rf"\{match[0]}"

    prose, title, example = "\n".join(lines).partition("Example:")
    lines[:] = (re.sub(r"`([^`]+)`|[|*]", convert, prose) + title + example).split("\n")


def hide_constructors(app, what, name, documented, options, signature, annotation):
    """A result is made by its function, and the arguments of its class are only its fields."""
    if dataclasses.is_dataclass(documented) and "Args:" not in documented.__doc__:
        return "", None


def setup(app):
    app.connect("source-read", list_members)
    app.connect("autodoc-process-signature", hide_constructors)
    app.connect("autodoc-process-docstring", escape_formulas, priority=100)
    app.connect("autodoc-process-docstring", add_inherited_attributes, priority=50)
    app.connect("autodoc-process-docstring", name_plain_attributes, priority=60)
