"""Take pictures of a built site's pages in Chromium: light, dark, and at a phone's width.

python tools/look_at_site.py site build/shots "book/*" index.html
"""

import argparse
from fnmatch import fnmatch
from io import BytesIO
from pathlib import Path

from PIL import Image
from sitegen.browser import chromium, serve

VIEWS = {"light": ("light", 1000), "dark": ("dark", 1000), "phone": ("light", 375)}
COLUMN_HEIGHT = 1900
SHEET_WIDTH = 2000


def sheets(tall: Image.Image) -> list[Image.Image]:
    """Cut a long page into columns, and lay them side by side on as many sheets as it takes."""
    tops = range(0, tall.height, COLUMN_HEIGHT)
    across = SHEET_WIDTH // tall.width
    result = []
    for first in range(0, len(tops), across):
        group = tops[first : first + across]
        size = (len(group) * (tall.width + 8), min(tall.height, COLUMN_HEIGHT))
        result.append(Image.new("RGB", size, "grey"))
        for column, top in enumerate(group):
            result[-1].paste(tall, (column * (tall.width + 8), -top))
            result[-1].paste("grey", ((column + 1) * (tall.width + 8) - 8, 0, size[0], size[1]))
    return result


def main() -> None:
    """Write a few sheets for each page in each view."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("pages", nargs="+", help="patterns of paths within the site")
    parser.add_argument("--views", default="light,dark,phone")
    args = parser.parse_args()
    paths = sorted(path.relative_to(args.site).as_posix() for path in args.site.rglob("*.html"))
    paths = [path for path in paths if any(fnmatch(path, wanted) for wanted in args.pages)]
    args.output.mkdir(parents=True, exist_ok=True)
    with serve(args.site) as address, chromium() as browser:
        for view in args.views.split(","):
            scheme, width = VIEWS[view]
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.emulate_media(color_scheme="dark" if scheme == "dark" else "light")
            for path in paths:
                page.goto(f"{address}/{path}")
                tall = Image.open(BytesIO(page.screenshot(full_page=True)))
                name = path.removesuffix("/index.html").replace("/", "-")
                for number, sheet in enumerate(sheets(tall), 1):
                    sheet.save(args.output / f"{name}-{view}-{number}.png")
                    print(args.output / f"{name}-{view}-{number}.png")


if __name__ == "__main__":
    main()
