"""Formulas. Browsers draw MathML themselves, so no script or font has to be loaded."""

import html
import re

from latex2mathml.converter import convert

# What the `arithmatex` extension makes of $...$ and of $$...$$.
FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def to_mathml(page: str) -> str:
    """Replace each TeX formula in a page's HTML."""

    def formula(match: re.Match[str]) -> str:
        tag, tex = match[1], html.unescape(match[2])
        mathml = convert(tex, display="block" if tag == "div" else "inline")
        return f'<{tag} class="formula">{mathml}</{tag}>'

    return FORMULA.sub(formula, page)
