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
        # Formulas that stand side by side are kept apart, so that a narrow page can stack them.
        parts = tex.split(r"\qquad") if tag == "div" and r"\begin" not in tex else [tex]
        display = "block" if tag == "div" else "inline"
        mathml = "".join(convert(part, display=display) for part in parts)
        return f'<{tag} class="formula">{mathml}</{tag}>'

    return FORMULA.sub(formula, page)
