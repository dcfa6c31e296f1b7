"""Compare attention in seven launches with your flash kernel, as the text gets longer."""

import driver
import gpu
import numpy as np

random = np.random.default_rng(33)
rows = []
for length in (64, 128, 256, 512):
    arrays = random.normal(0, 0.5, (3, length, 16))
    q, k, v = map(gpu.to_device, arrays)
    with driver.counting() as plain:
        scores = gpu.matmul(q, k.permute([1, 0]))
        shifted = gpu.elementwise("Sub", scores, gpu.reduce("Max", scores, 1))
        weights = gpu.elementwise("Exp", shifted)
        expected = gpu.matmul(gpu.elementwise("Div", weights, gpu.reduce("Sum", weights, 1)), v)
    q, k, v = (gpu.to_device(array[None]) for array in arrays)
    with driver.counting() as flash:
        y = gpu.attention(q, k, v, False)
    difference = np.abs(gpu.to_host(y)[0] - gpu.to_host(expected)).max()
    print(f"T = {length:3}: the two differ by at most {difference:.0e}.", flush=True)
    rows += [(f"T = {length:3}  plain", plain), (f"{'':9}flash", flash)]

if driver.is_emulated():
    print(f"\n{'':14}{'launches':>10}{'bytes moved':>13}")
    most = max(counts.bytes_moved for _, counts in rows)
    for name, counts in rows:
        bar = "#" * round(40 * counts.bytes_moved / most)
        print(f"{name}{counts.launches:10}{counts.bytes_moved:13,}  {bar}".rstrip())
else:
    print("A card does not count its bytes. MINICAFFE_CUDA=emulate asks for the emulator.")
