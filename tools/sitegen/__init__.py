"""What the site is made with: quoting source, running programs, and writing the reference.

docs/how-to/write-a-page.md shows how a page asks for each of these.
"""

import sys

from sitegen.paths import ROOT

# The site describes this copy of minicaffe, even where another is installed.
sys.path.insert(0, str(ROOT))
