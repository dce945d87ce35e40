"""The settings of the documentation site. `make docs` builds it."""

import taufit

project = "taufit"
copyright = "the taufit developers"
release = taufit.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "sphinx_design",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]

# Pages link to headings as GitHub does, so that they can be read there too.
myst_heading_anchors = 4
myst_enable_extensions = ["colon_fence"]

# In a docstring, `name` links to that object.
default_role = "py:obj"
autodoc_typehints = "none"
autosummary_context = {"constructed": ["Latex", "PreprocessingSolver"]}
# A class's page describes each of its members in full, so it needs no table of them.
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
# Curled quotes would spoil the strings that a docstring lists as choices.
smartquotes = False

html_theme = "pydata_sphinx_theme"
html_title = f"taufit {release}"
html_static_path = ["_static"]
html_css_files = ["taufit.css"]
html_show_sourcelink = False
html_sidebars = {"index": [], "changelog": []}
html_theme_options = {"header_links_before_dropdown": 7, "navbar_align": "left"}

# The copy button leaves out prompts and output.
copybutton_exclude = ".linenos, .gp, .go"


def skip_member(app, what, name, member, skip, options):
    """Leave out what scikit-learn adds to every estimator, which its own manual describes."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_member)
