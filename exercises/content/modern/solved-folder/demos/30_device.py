"""Copy one picture to the device, and look at it through several views."""

import clothes
import driver
import gpu

picture = clothes.load("test")[0][0, 0]
print("The device is", "the emulator." if driver.is_emulated() else "an NVIDIA card.", end="\n\n")

with driver.counting() as counts:
    x = gpu.to_device(picture)
    views = {
        "x": x,
        "transposed": x.permute([1, 0]),
        "right half": x.narrow(1, 14, 14),
        "stretched": x.view((28, 28, 1)).narrow(1, 14, 14).expand((28, 14, 2)),
    }

clothes.show([gpu.to_host(view).reshape(28, -1) for view in views.values()], list(views))
print(f"{'':12}{'shape':14}{'strides':14}starts at")
for name, view in views.items():
    print(f"{name:12}{view.shape!s:14}{view.strides!s:14}byte {view.address - x.address}")
print(f"\nThe picture is {picture.nbytes:,} bytes. All four took {counts.to_device:,} to make.")
