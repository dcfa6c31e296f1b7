"""The pages of the Python interface. mkdocstrings describes each module that has an `__all__`."""

import importlib
import pkgutil

import minicaffe

# Each page's title and modules. A module that is not named goes with its package, or to "other".
PAGES = {
    "building": (
        "Building and running nets",
        "core workspace model_helper brew optimizer gradient_checker observers passes net_drawer "
        "mobile_exporter export",
    ),
    "caffe": ("Caffe's interface", "caffe"),
    "data": ("Tensors, blobs and math", "typemeta tensor blob context math_functions im2col"),
    "execution": ("Operators, nets and gradients", "registry op schema net gradient"),
    "cuda": ("CUDA", "cuda"),
    "other": ("Settings, errors and files", ""),
}
# The GPU's math functions are found by their names, so that nobody keeps a second list of them.
TWINS, TWIN_NAMES = "minicaffe.cuda.math_functions", "^caffe_|_gpu$|^tiled_gemm$"


def modules() -> dict[str, str]:
    """Map each public module to its page, in the order of `PAGES`, a package before its parts."""
    found = pkgutil.walk_packages(minicaffe.__path__, "minicaffe.")
    names = ["minicaffe", *(one.name for one in found if "._" not in one.name)]
    public = [name for name in names if getattr(importlib.import_module(name), "__all__", None)]
    public.append(TWINS)
    placed = {
        name: page
        for page, (_, parts) in PAGES.items()
        for part in parts.split()
        for name in public
        if name.split(".")[1:2] == [part]
    }
    return placed | {name: "other" for name in public if name not in placed}


def page(wanted: str) -> str:
    """Describe the modules of one page."""
    options = {TWINS: f'    options:\n      filters: ["{TWIN_NAMES}"]\n'}
    names = [name for name, page in modules().items() if page == wanted]
    described = (f"::: {name}\n{options.get(name, '')}\n" for name in names)
    return f"# {PAGES[wanted][0]}\n\n{''.join(described)}"
