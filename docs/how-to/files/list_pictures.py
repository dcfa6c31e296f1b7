"""List the pictures with their class numbers, keeping a fifth of them back for testing."""

import random
from pathlib import Path

from PIL import Image

# .jpg, .png and every other kind of picture that Pillow knows, in capitals too.
ENDINGS = Image.registered_extensions()

classes = sorted(folder.name for folder in Path("pictures").iterdir() if folder.is_dir())
lines = []
for number, name in enumerate(classes):
    files = [path for path in sorted(Path("pictures", name).rglob("*")) if path.is_file()]
    pictures = [path for path in files if path.suffix.lower() in ENDINGS and path.name[0] != "."]
    print(f"class {number}, {name}: {len(pictures)} of its {len(files)} files are pictures")
    if not pictures:
        raise SystemExit(f"There is no picture in pictures/{name}.")
    lines += [f"{path.as_posix()} {number}\n" for path in pictures]

random.Random(0).shuffle(lines)
held_back = len(lines) // 5
Path("test.txt").write_text("".join(lines[:held_back]), encoding="utf-8")
Path("train.txt").write_text("".join(lines[held_back:]), encoding="utf-8")
print("test.txt begins:", lines[0])
