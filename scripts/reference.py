"""Write docs/reference.md from the public numpydoc docstrings. `make docs` runs this."""

import inspect
import re
import textwrap
from pathlib import Path

import taufit as tf
from taufit._base.cached import cached_property

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
INTRODUCTION = """\
# API reference

Every name is in the `taufit` package, imported here as `tf`. `make docs` builds this page from the
docstrings, so edit those. `help(tf.name)` shows the same text, with examples."""
GROUPS = ["Functions", "Estimators", "Results and settings", "Warnings and errors"]
SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
ENTRY = re.compile(r"^(\S.*)((?:\n .*)*)", re.MULTILINE)
LISTS = {"Parameters", "Attributes", "Returns", "Raises", "Warns"}
SIGNATURE_WIDTH = 96


def public_objects():
    """Return the exported functions and classes by name, with those of exported modules."""
    found = {}
    for name in tf.__all__:
        value = getattr(tf, name)
        if inspect.ismodule(value):
            found |= {f"{name}.{inner}": getattr(value, inner) for inner in value.__all__}
        else:
            found[name] = value
    return found


def group(value):
    functions, estimators, results, errors = GROUPS
    if not inspect.isclass(value):
        return functions
    if issubclass(value, Exception):
        return errors
    return estimators if hasattr(value, "get_params") else results


def members(cls):
    """Return the properties and methods that taufit gives a class, less a public base's."""
    found = {}
    for base in cls.__mro__:
        if base is not cls and base.__name__ in tf.__all__:
            break
        for name, member in vars(base).items():
            public = not name.startswith("_") or name == "__call__"
            kinds = (property, cached_property, classmethod)
            ours = base.__module__.startswith("taufit")
            if public and ours and (isinstance(member, kinds) or inspect.isfunction(member)):
                found[name] = getattr(cls, name)
    return dict(sorted(found.items()))


def prose(text):
    """Turn reStructuredText's literals into Markdown's. An indented block is code in both."""
    return re.sub(r" ?::$", ":", text.strip().replace("``", "`"), flags=re.MULTILINE)


def one_line(text):
    return " ".join(prose(text).split())


def entry(head, description):
    name, _, kind = head.partition(" : ")
    label = f"`{name}`" if re.fullmatch(r"[\w*.]+(, [\w*.]+)*", name) else one_line(name)
    label += f" ({one_line(kind)})" if kind else ""
    return f"- {label}: {one_line(description)}" if description else f"- {label}"


def body(value):
    """Return the paragraphs of a docstring, without its examples."""
    opening, *rest = SECTION.split(inspect.getdoc(value))
    paragraphs = [prose(opening)]
    for title, text in zip(rest[::2], rest[1::2], strict=True):
        if title in LISTS:
            paragraphs += [f"**{title}**", "\n".join(entry(*e) for e in ENTRY.findall(text))]
        elif title != "Examples":
            paragraphs += [f"**{title}**", prose(text)]
    return paragraphs


def parameters(value):
    return [p for p in inspect.signature(value).parameters.values() if p.name != "self"]


def signature(name, value):
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters(value)])
    lines = textwrap.wrap(f"{name}{plain}", SIGNATURE_WIDTH, subsequent_indent="    ")
    return "\n".join(["```text", *lines, "```"])


def describe(name, value):
    """Return the paragraphs of a function or class."""
    paragraphs = [f"### {name}"]
    # Results are made by the library, and their docstrings list no parameters.
    if not inspect.isclass(value) or "Parameters" in SECTION.findall(inspect.getdoc(value)):
        paragraphs.append(signature(f"tf.{name}", value))
    paragraphs += body(value)
    own = members(value) if inspect.isclass(value) else {}
    fields = [entry(key, inspect.getdoc(m)) for key, m in own.items() if not callable(m)]
    if fields:
        paragraphs += ["**Properties**", "\n".join(fields)]
    for key, method in own.items():
        if callable(method):
            title = f"{name}.{key}".replace("_" * 2, r"\_\_")
            paragraphs += [f"#### {title}", signature(key, method), *body(method)]
    return paragraphs


def link(name):
    return f"[`{name}`](#{name.lower().replace('.', '')})"


def render():
    """Return the text of the page."""
    index, sections = ["| Kind | Names |", "|---|---|"], []
    for title in GROUPS:
        chosen = {name: v for name, v in sorted(public_objects().items()) if group(v) == title}
        index.append(f"| {title} | {', '.join(map(link, chosen))} |")
        sections.append(f"## {title}")
        for name, value in chosen.items():
            sections += describe(name, value)
    return "\n\n".join([INTRODUCTION, "\n".join(index), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
