"""Compile minicaffe/proto/*.proto into Python modules and type stubs.

    python tools/generate_protos.py

protoc's own Python output refuses any protobuf runtime older than that protoc. All it holds,
though, is the compiled schema as bytes and three calls. So this script takes those bytes from
protoc and writes the calls that every runtime since 3.20 understands.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "minicaffe" / "proto"

MODULE = """\
# Generated from {name}.proto by tools/generate_protos.py. Do not edit.
# fmt: off
# ruff: noqa
from google.protobuf import descriptor_pool as _descriptor_pool
from google.protobuf.internal import builder as _builder

DESCRIPTOR = _descriptor_pool.Default().AddSerializedFile({schema!r})
_builder.BuildMessageAndEnumDescriptors(DESCRIPTOR, globals())
_builder.BuildTopDescriptorsAndMessages(DESCRIPTOR, "minicaffe.proto.{name}_pb2", globals())
"""

# Caffe2 adds these short names to its generated module, and its users write them.
ALIASES = {"caffe2": "\nCPU = PROTO_CPU\nCUDA = PROTO_CUDA\n"}


def protoc(source: Path, *options: str) -> None:
    """Run protoc, with the plug-in that writes type stubs on its path."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *options]
    command.append(source.relative_to(ROOT).as_posix())
    subprocess.run(command, cwd=ROOT, env={**os.environ, "PATH": path}, check=True)


def module_text(source: Path) -> str:
    """Return what the generated module of one schema should hold."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder) / "schema"
        protoc(source, f"--descriptor_set_out={compiled}")
        schema = FileDescriptorSet.FromString(compiled.read_bytes()).file[0].SerializeToString()
    return MODULE.format(name=source.stem, schema=schema) + ALIASES.get(source.stem, "")


def main() -> None:
    for source in sorted(FOLDER.glob("*.proto")):
        (FOLDER / f"{source.stem}_pb2.py").write_text(module_text(source), encoding="utf-8")
        protoc(source, "--mypy_out=quiet:.")
        with (FOLDER / f"{source.stem}_pb2.pyi").open("a", encoding="utf-8") as stub:
            stub.write(ALIASES.get(source.stem, ""))
        print(f"compiled {source.name}")


if __name__ == "__main__":
    main()
