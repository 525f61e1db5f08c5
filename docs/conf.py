"""The manual as a site: `make docs`. A broken link or reference fails the build."""

import re

from docutils import nodes
from latex2mathml.converter import convert
from pydantic import BaseModel

project = "adaptive-features"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"
exclude_patterns = ["_site"]
autodoc_typehints = "description"
html_math_renderer = "mathml"  # which browsers set themselves, with no network
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_theme = "furo"
html_title = "adaptive-features"
html_show_copyright = False
smartquotes = False  # which would turn the -- of an option into a dash


def list_parameters(app, what, name, value, options, lines):
    if what == "class" and issubclass(value, BaseModel):
        lines.append("")
        for key, field in value.model_fields.items():
            meaning = field.description.replace("*", r"\*").replace("|", r"\|")
            lines.append(f"* ``{key} = {field.default!r}``: {meaning}")


def shorten_signature(app, what, name, value, options, signature, returns):
    return ("(**parameters)", None) if what == "class" else None


def write_mathml(writer, node):
    if isinstance(node, nodes.math):
        writer.body.append(convert(node.astext()))
    else:
        writer.body.append(f'<div class="formula">{convert(node.astext(), display="block")}</div>')
    raise nodes.SkipNode


def link_pictures(app, page, template, context, tree):
    """On a phone a figure is small, so it links to itself."""
    if "body" in context:
        picture = r'(<img [^>]*src="([^"]+)"[^>]*>)(?!\s*</a>)'
        context["body"] = re.sub(picture, r'<a href="\2">\1</a>', context["body"])


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("html-page-context", link_pictures)
    app.connect("autodoc-process-docstring", list_parameters)
    app.connect("autodoc-process-signature", shorten_signature)
