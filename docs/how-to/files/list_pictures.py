"""List the pictures with their class numbers, keeping a fifth of them back for testing."""

import random
from pathlib import Path

from PIL import Image


def visible(folder: Path) -> list[Path]:
    """List all that is under a folder, but for hidden things, such as .ipynb_checkpoints."""
    return [path for path in sorted(folder.rglob("*")) if "/." not in path.as_posix()]


def is_picture(path: Path) -> bool:
    """Say whether Pillow can read a whole picture from a file, whatever its name ends in."""
    try:
        with Image.open(path) as picture:
            picture.load()
    except OSError:
        print(f"left out {path.as_posix()}, which is not a whole picture")
        return False
    return True


top = Path("pictures")
classes = [path.name for path in visible(top) if path.is_dir() and path.parent == top]
lines = []
for number, name in enumerate(classes):
    files = [path for path in visible(top / name) if path.is_file()]
    pictures = [path for path in files if is_picture(path)]
    print(f"class {number}, {name}: {len(pictures)} of its {len(files)} files are pictures")
    if not pictures:
        raise SystemExit(f"There is no picture in pictures/{name}.")
    lines += [f"{path.as_posix()} {number}\n" for path in pictures]

random.Random(0).shuffle(lines)
held_back = len(lines) // 5
Path("classes.txt").write_text("\n".join(classes), encoding="utf-8")
Path("test.txt").write_text("".join(lines[:held_back]), encoding="utf-8")
Path("train.txt").write_text("".join(lines[held_back:]), encoding="utf-8")
print("test.txt begins:", lines[0])
