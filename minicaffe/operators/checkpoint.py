"""Saving and loading blobs. Even a checkpoint is an operator."""

import os
import re
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from minicaffe.db import DBReader, check_writable_type, read_records, write_minidb
from minicaffe.errors import BlobError, FileError, OperatorError, quote, suggest, warn
from minicaffe.formats.files import check_output
from minicaffe.formats.serialization import blob_to_records, records_to_values
from minicaffe.gradient import stops_gradient
from minicaffe.op import Arg, Port, PortableOperator, operator
from minicaffe.tensor import Tensor

COUNTER = "optimizer_iteration"  # the blob in which an optimizer counts its steps
# For each workspace: each step counter, with the name and the parameters of the model that has it.
COUNTERS: WeakKeyDictionary[object, dict[str, tuple[str, set[str]]]] = WeakKeyDictionary()
ARGS = {
    "db": Arg(str, "Required: the file's name."),
    "db_type": Arg("minidb", 'Its format. "lmdb" can be read, but not written.'),
    "absolute_path": Arg(False, "Unless set, the name starts from the workspace's root folder."),
}
SAVE_ARGS = {**ARGS, "chunk_size": Arg(-1, "Elements to a record. Below 1, it is a million.")}
RENAMING = dict.fromkeys(["strip_prefix", "add_prefix", "blob_name_overrides", "options", "dbs"])
SOME = Port("blob", "object", repeated=True)
BLOBS = Port("blob", "object", repeated=True, optional=True)


class FileOperator(PortableOperator):
    def path(self, name: str) -> str:
        """Place a file's name in the workspace's root folder, unless `absolute_path` is set."""
        folder = "" if self.args.get_bool("absolute_path") else self.store.root_folder
        return os.path.join(folder, name)


@operator("Save", inputs=[SOME], outputs=[], args=SAVE_ARGS, fixed=RENAMING, touches_files=True)
class Save(FileOperator):
    """Write the inputs to the minidb `db`, whole or not at all."""

    def setup(self) -> None:
        check_writable_type(self.args.get_str("db_type"))
        self.db = self.args.get_str("db")

    def save(self, name: str) -> None:
        for blob in map(self.store.GetBlob, self.store.Blobs()):
            source = blob.value._path if isinstance(blob.value, DBReader) else None
            if source and os.path.realpath(source) == os.path.realpath(self.path(name)):
                raise FileError(f"{quote(name)} is the data set that {quote(blob.name)} reads.")
        chunk_size = max(self.args.get_int("chunk_size"), 0) or 1_000_000
        blobs = dict.fromkeys(self.input_blobs)
        records = (each for blob in blobs for each in blob_to_records(blob, blob.name, chunk_size))
        write_minidb(self.path(name), records)

    def run(self) -> None:
        self.save(self.db)


@operator(
    "Checkpoint",
    inputs=[Port("iter", "counter"), BLOBS],
    outputs=[],
    args={**SAVE_ARGS, "every": Arg(1, "The number of steps from one save to the next.", least=1)},
    fixed=RENAMING,
    touches_files=True,
)
class Checkpoint(Save):
    """Save all the inputs whenever the first is a multiple of `every`. It fills a %d in `db`.

    Another run's file for that step is renamed, and kept. A name with no %d is replaced each time,
    but not by NaN.
    """

    def setup(self) -> None:
        super().setup()
        has_one_place = re.fullmatch(r"[^%]*%[-+ 0-9.]*[dius][^%]*", self.db.replace("%%", ""))
        if "%" in self.db and not has_one_place:
            raise OperatorError(f"db must have at most one %d, for the step: {quote(self.db)}.")
        # Refuse now what would fail only after hours of training.
        first = self.db % self.args.get_int("every") if "%" in self.db else self.db
        check_output(self.path(first))

    def save(self, name: str) -> None:
        if os.path.isfile(path := self.path(name)) and "%" in self.db:
            names = (f"{path}.earlier_{number}" for number in count(1))
            os.rename(path, aside := next(one for one in names if not os.path.lexists(one)))
            warn(f"An earlier {quote(name)} was in the way, and is now {quote(aside)}.")
        for blob in self.input_blobs if os.path.isfile(path) else ():
            if isinstance(blob.value, Tensor) and np.any((x := blob.fetch()) != x):
                raise FileError(f"{quote(blob.name)} holds NaN, so {quote(name)} stays as it was.")
        super().save(name)

    def run(self) -> None:
        step = np.asarray(self.input(0)).item()
        if step % self.args.get_int("every") == 0:
            self.save(self.db % step if "%" in self.db else self.db)


@operator(
    "Load",
    inputs=[],
    outputs=[BLOBS],
    args={
        **ARGS,
        "load_all": Arg(False, "Whether to load every blob in the file, under its own name."),
        "allow_incomplete": Arg(False, "Whether an output that the file lacks is passed over."),
        "keep_device": Arg(False, "Whether a tensor goes to the device that it was saved from."),
        "source_blob_names": Arg(list[str], "Each output's name in the file.", unless=["load_all"]),
    },
    fixed=RENAMING,
    touches_files=True,
)
class Load(FileOperator):
    """Read the outputs from `db`, or with `load_all` all that it has. A bad file changes no blob.

    A tensor goes where its blob is now, or else to the operator's device.
    """

    def run(self) -> None:
        if not (self.output_blobs or self.args.get_bool("load_all")):
            raise OperatorError("Name the blobs to load as its outputs, or give load_all=1.")
        path = self.path(self.args.get_str("db"))
        records = list(read_records(self.args.get_str("db_type"), path))
        try:
            saved = records_to_values(records)
        except (FileError, BlobError) as error:
            raise FileError(f"{quote(path)} is damaged, or is no checkpoint. {error}") from error
        if not saved:
            raise FileError(f"{quote(path)} holds no blobs.")
        self.match_counters(saved)
        for name, source in self.wanted(path, list(saved)).items():
            (value, device), blob = saved[source], self.store.CreateBlob(name)
            if not isinstance(value, np.ndarray):
                blob.Reset(value)
            elif self.args.get_bool("keep_device"):
                blob.feed(value, device)
            else:
                context = blob.value.context if isinstance(blob.value, Tensor) else self.context
                blob.feed(value, context.option)

    def match_counters(self, saved: dict[str, Any]) -> None:
        """Find each model's step count and state, even if the file has them under other names.

        The first model with an optimizer counts in COUNTER, and a later one's names end in
        "/param". Which was the first may have changed, and in files of minicaffe 0.1 all share one.
        """
        here, copied = {*self.definition.output, *self.store.Blobs()}, set[str]()
        for param, own in [(name, f"/{name}") for name in saved]:
            if COUNTER + own in here and COUNTER + own not in saved:
                saved |= {name + own: saved[name] for name in saved if name + own in here}
                copied |= {name for name in saved if name + own in here}
            elif COUNTER + own in saved and COUNTER + own not in here and {param, COUNTER} <= here:
                saved |= {name: saved[name + own] for name in here if name + own in saved}
        if self.args.get_bool("load_all") and self.lacks_first_model(saved):
            for name in copied:  # The file is a later model's alone, so the first keeps its state.
                del saved[name]

    def lacks_first_model(self, saved: dict[str, Any]) -> bool:
        """Say whether the first model has parameters of its own, and the file has none of them."""
        models = [params for _, params in COUNTERS.get(self.store, {}).values()]
        only_first = models[0].difference(*models[1:]) if models else set()
        return bool(only_first) and only_first.isdisjoint(saved)

    def wanted(self, path: str, saved: list[str]) -> dict[str, str]:
        """Map each blob that is to be loaded to its name in the file."""
        outputs = sources = list(self.definition.output)
        if self.args.has("source_blob_names"):
            sources = self.args.get_strs("source_blob_names")
            if len(sources) != len(outputs):
                raise OperatorError("source_blob_names must have one name for each output.")
        available = set(saved)
        for source in sources:
            if source not in available and not self.args.get_bool("allow_incomplete"):
                raise FileError(
                    f"{quote(path)} has no blob {quote(source)}.{suggest(source, saved)}"
                )
        if self.args.get_bool("load_all"):
            outputs = sources = saved
        pairs = zip(outputs, sources, strict=True)
        return {name: source for name, source in pairs if source in available}


stops_gradient("Load")
