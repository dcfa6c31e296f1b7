"""List the pictures with their class numbers, keeping a fifth of them back for testing."""

import random
from pathlib import Path

classes = sorted(folder.name for folder in Path("pictures").iterdir() if folder.is_dir())
lines = [
    f"{path.as_posix()} {number}\n"
    for number, name in enumerate(classes)
    for path in sorted(Path("pictures", name).glob("*.png"))
]
random.Random(0).shuffle(lines)
held_back = len(lines) // 5
Path("test.txt").write_text("".join(lines[:held_back]), encoding="utf-8")
Path("train.txt").write_text("".join(lines[held_back:]), encoding="utf-8")
print(classes)
print("".join(lines[:3]))
